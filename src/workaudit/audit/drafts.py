"""A config from a survey of one file or table: for `workaudit init` to write, or to audit at once."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from workaudit.audit.traced import holds_traces
from workaudit.config import Config, Rows, presets, spellings
from workaudit.config.document import Document
from workaudit.config.fields import QUESTION
from workaudit.config.reading import validated
from workaudit.errors import WorkauditError
from workaudit.evidence.mapped.survey import NAMES, Survey, survey
from workaudit.evidence.snapshots import undated
from workaudit.record.stores.folder import MARKER
from workaudit.text import printable

_SHOWN_WORDS = 8
_SETTINGS = {
    "lease: 1h": "how long a running job may be silent",
    "late: 5m": "how late a row may arrive",
    "max_age: 1h": "when the source is stale; `off` for an old export",
    "timezone: UTC": "of times that state none",
}


def source_name(origin: Path) -> str:
    """The same from day to day, so that each export continues the history of the last."""
    fixed = Path(re.split(r"[*?\[]", str(origin))[0]).resolve()
    stem = undated(fixed.parent / (fixed.name.partition(".")[0] or fixed.name)).name
    return re.sub(r"[^\w.@-]+", "_", stem).strip("_.@-")[:80] or "jobs"


def without_doubt(origin: Path, name: str | None) -> tuple[Config, str]:
    """A config for these files, and how it reads them. Raise the questions, if there are any."""
    if (origin / MARKER).exists():
        stated = {"sources": {name or source_name(origin): {"events": str(origin.absolute())}}}
        return validated(stated, Document(origin.absolute())), printable(f"{origin} is a recorder's log.")
    rows = Rows.model_construct(kind="jobs", origin=origin, header=[], columns={})
    if holds_traces(rows):
        stated = {"sources": {name or source_name(origin): {"traces": str(origin.absolute())}}}
        reading = f"Reading {origin} as traces or transcripts. Each tool call that a model asked for is work."
        return validated(stated, Document(origin.absolute().parent / source_name(origin))), printable(reading)
    found = survey(rows)
    if questions := found.questions():
        lines = [f"{origin} looks like {NAMES[found.kind]}, but:", *(f"  {question}" for question in questions)]
        if not all(found.matched.doubts.values()):
            lines.append(f"Its headings are {', '.join(found.matched.headings[:60])}.")
        raise WorkauditError("\n".join([*map(printable, lines), "Run `workaudit init` on it, and answer there."]))
    place = origin.absolute()
    # The job is known by its document, which is the same for dated files and for a glob's matches.
    document = Document(place.parent / source_name(origin) if place.exists() else place)
    source = {found.kind: str(place), "preset": found.preset}
    config = validated({"sources": {name or source_name(origin): source}}, document)
    return config, "\n".join(map(printable, _described(origin, found)))


def _described(origin: Path, found: Survey) -> Iterator[str]:
    preset = f", with the preset {found.preset}" if found.preset else ""
    yield f"Reading {origin} as {NAMES[found.kind]}{preset}. `workaudit init` writes this down, to be changed."
    pairs = (name if name == some[0] else f"{name} = {some[0]}" for name, some in found.matched.columns.items())
    yield f"  columns: {', '.join(pairs)}"
    if unused := found.matched.unused:
        yield f"  not read: {', '.join(unused[:60])}"
    if found.words:
        yield f"  values: {'; '.join(f'{meaning} = {_counted(words)}' for meaning, words in found.words.items())}"


def _counted(words: dict[str, int]) -> str:
    shown = [f"{word or '(empty)'} ({rows:,})" for word, rows in words.items()]
    return ", ".join(shown[:_SHOWN_WORDS] + ["..."] * (len(shown) > _SHOWN_WORDS))


def as_yaml(name: str, stated: dict[str, Any], found: Survey, named: Collection[str] = ()) -> str:
    """`stated` says where the rows are. Each question is a "?", which the audit refuses until it is answered.

    What a preset maps is only a comment, but for the columns that the user has `named`.
    """
    lines = ["# Run `workaudit audit` in this folder. Paths start from this file.", "sources:", f"  {_yaml(name)}:"]
    stated = stated | ({"preset": found.preset} if found.preset else {})
    lines += (f"    {key}: {_yaml(value)}" for key, value in stated.items())
    lines += (
        f"    {line}" for line in (*_columns(found, named), *_values(found), *_settings(found, "table" in stated))
    )
    return "\n".join(lines) + "\n"


def _columns(found: Survey, named: Collection[str]) -> Iterator[str]:
    is_settled = found.preset and not (found.matched.doubts or named)
    yield "# " * bool(is_settled) + "columns:  # ours: yours. A list makes a composite work_id."
    for name in spellings.columns(found.kind):
        if (some := found.matched.doubts.get(name)) is not None:
            way_out = "" if name in spellings.required(found.kind) else " Or null, to read none."
            yield f'  {name}: "{QUESTION}"' + _comment(f"{' or '.join(some) or 'Which heading is it'}?{way_out}")
        elif name == spellings.WORD_COLUMN[found.kind] and presets.rules(found.preset) and name not in named:
            yield _comment(f"The preset tells the {name} from several columns.")
        elif some := found.matched.columns.get(name):
            line = f"{name}: {_yaml(some[0] if len(some) == 1 else some)}"
            yield _comment(line) if found.preset and name not in named else f"  {line}"
    if unused := found.matched.unused:
        yield _comment(f"Not read: {', '.join(unused)}")


def _values(found: Survey) -> Iterator[str]:
    unplaced = found.words.get(None)
    if found.words:
        yield "values:" if unplaced else "# values:"
    for meaning, words in found.words.items():
        if meaning:
            yield _comment(f"{meaning}: understood without being listed: {_counted(words)}")
    if unplaced:
        yield _comment(f"Move each word to a line of its meaning: {', '.join(spellings.words(found.kind))}.")
        yield f'  "{QUESTION}": {_yaml(list(unplaced))}'


def _settings(found: Survey, is_table: bool) -> Iterator[str]:
    if is_table:
        is_copy = "loaded_at" in found.matched.columns
        yield f"live: {_yaml(not is_copy)}" + _comment("true if the table is complete up to now, as no synced copy is")
    if found.kind == "jobs":
        yield "# accepted: {from: orders.csv}" + _comment("what was promised, to show a job that never got a row")
    yield from (f"# {setting}{_comment(why)}" for setting, why in _SETTINGS.items())


def _comment(text: str) -> str:
    return f"  # {printable(text)}"


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, Variable) or (re.fullmatch(r"\w[\w./-]*", value) and value.lower() != "null"):
        return value
    return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"').replace("${", "$${")) + '"'


class Variable(str):
    """`${NAME}`, which is to be expanded. In any other text, that is escaped."""
