"""/decide: a form that shows what is chosen, and takes the decision on exactly that. The server has said who asks."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.parse import parse_qs, parse_qsl, urlencode

import msgspec

from workaudit.audit.decisions import ConflictError, Decided, Decision
from workaudit.errors import WorkauditError
from workaudit.views.incidents import ORDER, Filter, IncidentCopy
from workaudit.views.report import answers, page

MAX_OPEN_FORMS = 32
MAX_SHOWN = 6
SPANS = {"1 hour": 1, "4 hours": 4, "1 day": 24, "3 days": 72, "7 days": 168, "30 days": 720}
# Takes a subquery of incidents, the decision, and whether all or none must be decided. Also says if the page shows it.
Record = Callable[[str, Decision, bool], tuple[Decided, bool]]


class Desk:
    def __init__(self, record: Record) -> None:
        self._record = record
        # Each keeps its copy alive, so that later audits add nothing to what a person was shown.
        self._forms: dict[str, tuple[IncidentCopy, str]] = {}
        self._lock = threading.Lock()

    def form(self, copy: IncidentCopy, wanted: Filter, user: str, back: str) -> answers.Answer:
        chosen = copy.chosen(wanted, is_resolving=True)
        groups = copy.query(f"""
            select source, verdict, task, acknowledged_by, count(*) as total from {chosen}
            group by all order by total desc, source, verdict, task, acknowledged_by""")
        first = copy.query(f"select source, namespace, work_id from {chosen} order by {ORDER} limit {MAX_SHOWN}")
        with self._lock:
            self._forms[key := secrets.token_urlsafe()] = copy, chosen
            if len(self._forms) > MAX_OPEN_FORMS:
                del self._forms[next(iter(self._forms))]
        html = page.render_form(key=key, user=user, groups=groups, first=first, spans=SPANS, back=_query(back))
        # Another site could show the form in a frame, under a button of its own.
        return answers.of_text(HTTPStatus.OK, html, **{"X-Frame-Options": "DENY"})

    def take_form(self, body: str, user: str) -> answers.Answer:
        fields = dict(parse_qsl(body))
        action, span, back = fields.get("action"), fields.get("for"), _query(fields.get("back", ""))
        if (form := self._forms.get(fields.get("form", ""))) is None:
            return answers.notice(
                HTTPStatus.CONFLICT, "This form is too old, so nothing was changed. Choose again.", back
            )
        if action not in ("acknowledge", "hand over", "resolve") or span not in SPANS:
            raise WorkauditError("The form is incomplete. Nothing was changed.")
        if action != "hand over" and fields.get("to", "").strip():  # Enter presses the first button.
            raise WorkauditError("You named somebody, but did not press Hand over. Nothing was changed.")
        until = None if action == "resolve" else datetime.now(UTC) + timedelta(hours=SPANS[span])
        to = fields.get("to", "").strip() if action == "hand over" else None
        decision = Decision(user, fields.get("why", "").strip(), until, to, parse_qs(body).get("replace", ()))
        try:
            decided, is_shown = self._record(form[1], decision, False)
        except ConflictError as error:
            return answers.notice(HTTPStatus.CONFLICT, f"Not decided\n{_indented(str(error).splitlines())}", back)
        if is_shown and not decided.left:
            return answers.of_text(HTTPStatus.SEE_OTHER, "", Location=f"./{back}")
        title = "Decided, though not on all" if decided.left else "Decided. The next audit will show it"
        return answers.notice(HTTPStatus.OK, f"{title}\n{_indented([*decided.left, *decided.done])}", back)

    def take_command(self, copy: IncidentCopy, body: str, user: str) -> answers.Answer:
        try:
            wanted, decision = msgspec.json.decode(body, type=tuple[Filter, Decision])
        except msgspec.DecodeError as error:
            raise WorkauditError(f"This is no decision: {error}") from None
        if not (wanted.work_ids or wanted.source) or (decision.until and not decision.until.tzinfo):
            raise WorkauditError("A decision needs ids or a source, and its time needs a zone.")
        chosen = copy.chosen(wanted, is_resolving=decision.until is None)
        decided, _ = self._record(chosen, replace(decision, by=user), bool(wanted.work_ids))
        return answers.of_text(HTTPStatus.OK, msgspec.json.encode(decided).decode(), "application/json")


def _query(back: str) -> str:
    """The filter to return to, and never another address."""
    return f"?{urlencode(pairs)}" if (pairs := parse_qsl(back.removeprefix("?"))) else ""


def _indented(lines: list[str]) -> str:
    # The advice is for the command. The form has a box for it.
    return "\n".join(f"  {line.partition(' To overrule that, add --replace ')[0]}" for line in lines)
