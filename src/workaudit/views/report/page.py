"""Render a report as one HTML page that loads nothing, for a file or for the live server."""

import base64
import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from workaudit.text import printable, utc
from workaudit.views import export, incidents, words
from workaudit.views.report import banner
from workaudit.views.report.kinds import Listing, read_listing
from workaudit.views.report.read import Report
from workaudit.warehouse.base import Row

MAX_TEXT = 2000


@dataclass(frozen=True)
class Live:
    """What only a served page has."""

    max_age: timedelta
    problems: Sequence[str]
    version: str
    wanted: incidents.Filter
    may_decide: bool


def write_page(report: Report, path: Path) -> None:
    """Whoever has the old page open or serves it never sees half of the new one."""
    page = render(report)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".report-", dir=path.parent) as scratch:
        draft = Path(scratch, "page")
        draft.write_bytes(page.encode())
        draft.replace(path)


def render(report: Report, live: Live | None = None) -> str:
    wanted = live.wanted if live else incidents.Filter()
    return _TEMPLATES.get_template("page.html").render(
        report=report,
        wanted={name: value for name, value in vars(wanted).items() if value},
        found=read_listing(report.incidents, wanted, report.sources) if report.incidents else Listing(),
        live=live,
        lines=banner.lines(report, live.problems if live else ()),
        now=datetime.now(UTC),
        trusted_until=trusted_until(report, live.max_age if live else None),
    )


def render_answer(title: str, text: str, back: str = "") -> str:
    answer = _TEMPLATES.get_template("answer.html")
    return answer.render(title=title, text=text, back=back, live=True, now=datetime.now(UTC))


def render_form(**shown: object) -> str:
    return _TEMPLATES.get_template("decide.html").render(live=True, **shown)


def trusted_until(report: Report, max_age: timedelta | None) -> datetime | None:
    """When the next audit is overdue, or a source that the page shows as fresh goes stale."""
    ends = [row["stale_at"] for row in report.sources if row["stale_at"] and not row["is_stale"]]
    return min(ends if max_age is None else [*ends, report.read_at + max_age], default=None)


def _as_text(value: object) -> object:
    """Every value passes here. Escaping alone would let an id reverse the text around it, or hide in it."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, int | Decimal):
        return f"{value:,f}".rstrip("0").rstrip(".") if value % 1 else f"{int(value):,}"
    text = "" if value is None else str(value)
    return printable(text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}…")


def _exact(row: Row, *names: str) -> Row:
    """Values for the filter and for a download, with times as an export has them."""
    return {
        name: str(value).removesuffix(":00") if isinstance(value := row[name], datetime) else value for name in names
    }


_SCRIPT = "".join(
    files(__package__).joinpath("templates", name).read_text(encoding="utf-8") for name in ("filter.js", "fresh.js")
)
_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"utc": utc, "counted": words.counted, "exact": _exact}
_TEMPLATES.globals |= {
    "words": words,
    "tone": banner.tone,
    "script": Markup(_SCRIPT),
    # The browser runs this script and no other.
    "script_hash": base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    "rules": {
        "columns": incidents.COLUMNS,
        "searched": incidents.SEARCHED,
        "longest": MAX_TEXT,
        "noTask": words.NO_TASK,
        "misread": export.MISREAD,
        "shownAsItIs": export.SHOWN_AS_IT_IS,
    },
}
