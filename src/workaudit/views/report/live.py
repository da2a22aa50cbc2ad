"""The page as a WSGI application. It answers from a copy, so that it does not wait for an audit."""

import hashlib
import tempfile
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment
from wsgiref.util import FileWrapper

import click

from workaudit import passwords
from workaudit.audit import decisions
from workaudit.errors import WorkauditError
from workaudit.views.explain.effects import effect_as_text, read_effect
from workaudit.views.explain.read import UnknownIdError, read_explanation
from workaudit.views.explain.show import as_last_seen, as_plain_text
from workaudit.views.incidents import ORDER, Filter, IncidentCopy
from workaudit.views.report import page
from workaudit.views.report.answers import Answer, notice, of_text
from workaudit.views.report.desk import Desk
from workaudit.views.report.kinds import add_evidence
from workaudit.views.report.read import Report, read_losses, read_report
from workaudit.warehouse import Location, Warehouse, open_warehouse
from workaudit.warehouse.base import Row

# Loss rates read every id in history, so on a large one they are read again less often than the rest.
SHARE_OF_TIME_FOR_LOSSES = 0.002
LOOK_UP_WAIT_SECONDS, DECISION_WAIT_SECONDS, AUDIT_WAIT_SECONDS = 1, 60, 15
MAX_INCIDENTS_OF_AN_ID = 50
MAX_COPY_AGE_SECONDS = 60
_DOWNLOADS = {
    "/incidents.csv": (IncidentCopy.write_csv, "text/csv"),
    "/incidents.txt": (IncidentCopy.write_ids, "text/plain"),
}


class _BusyError(WorkauditError):
    pass


class LivePage:
    def __init__(self, location: Location, max_age_seconds: float, *, may_decide: bool) -> None:
        # DuckDB's lock is the process's, so threads take turns. An audit holds this until it has refreshed the page.
        self.turn = threading.Lock()
        # Set by a decision, which only an audit can show.
        self.wants_audit = threading.Event()
        self._location = location
        self._max_age = timedelta(seconds=max_age_seconds)
        self._desk = Desk(self._record) if may_decide else None
        self._refreshed = threading.Condition()
        self._report: Report | None = None
        self._problems: tuple[str, ...] = ()
        self._losses: list[Row] = []
        self._losses_due = self._copy_due = time.monotonic()

    def refresh(self, warehouse: Warehouse, statuses: Sequence[Row] = ()) -> None:
        if (start := time.monotonic()) >= self._losses_due:
            self._losses = read_losses(warehouse)
            self._losses_due = start + (time.monotonic() - start) / SHARE_OF_TIME_FOR_LOSSES
        recent = self._report if start < self._copy_due else None
        report = read_report(warehouse, self._losses, recent, statuses)
        if not recent or recent.incidents is not report.incidents:
            self._copy_due = start + MAX_COPY_AGE_SECONDS
        # A source that was never read has no cutoff to date it by.
        known = {row["source"]: row["since"] for row in self._report.sources} if self._report else {}
        for row in report.sources:
            row["since"] = row["since"] or known.get(row["source"], report.read_at)
        with self._refreshed:
            self._report = report
            self._refreshed.notify_all()

    def set_problems(self, problems: Iterable[str], late: Collection[str] = ()) -> None:
        """What is wrong with the watcher itself, and the sources that it waits for. Then nothing is green."""
        trusted = [row["source"] for row in self._report.sources if not row["doubts"]] if self._report else []
        silent = (f"{name} does not answer, so what is shown of it may be old" for name in trusted if name in late)
        self._problems = tuple(map(passwords.hidden, (*problems, *silent)))

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            status, body, kind, headers = self._answer(environ)
        except (WorkauditError, OSError) as error:
            code, said = _status_of(error), passwords.hidden(str(error))
            status, body, kind, headers = of_text(code, said, "text/plain") if _is_json(environ) else notice(code, said)
        size = body.seek(0, 2)
        body.seek(size if environ["REQUEST_METHOD"] == "HEAD" else 0)
        usual = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(size),
            "Cache-Control": "no-store",  # A stored copy could be green.
            "X-Content-Type-Options": "nosniff",
        }
        start_response(f"{status.value} {status.phrase}", [*usual.items(), *headers])
        return FileWrapper(body, 2**16)

    def _answer(self, environ: WSGIEnvironment) -> Answer:
        path, asked = environ.get("PATH_INFO") or "/", dict(parse_qsl(environ.get("QUERY_STRING", "")))
        if any("\0" in value for value in asked.values()):
            raise WorkauditError("No id or name holds a NUL character.")
        named = {name: asked.get(name) for name in Filter.__annotations__ if name != "work_ids"}
        wanted = Filter(**named, work_ids=[asked["id"]] if "id" in asked and path != "/" else ())
        if path == "/":
            return self._page(wanted, environ.get("HTTP_IF_NONE_MATCH"))
        if path == "/explain":
            return self._explain(wanted)
        if path in _DOWNLOADS:
            return self._download(path, wanted)
        if path == "/decide" and self._desk:
            user = environ["REMOTE_USER"]
            if environ["REQUEST_METHOD"] != "POST":
                return self._desk.form(self._copy(), wanted, user, asked.get("back", ""))
            body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)).decode(errors="replace")
            return (
                self._desk.take_command(self._copy(), body, user)
                if _is_json(environ)
                else self._desk.take_form(body, user)
            )
        return notice(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _copy(self) -> IncidentCopy:
        if self._report is None or self._report.incidents is None:
            raise _BusyError("The first audit has not ended yet.")
        return self._report.incidents

    def _page(self, wanted: Filter, known_version: str | None) -> Answer:
        report, problems = self._report, self._problems
        until = report and page.trusted_until(report, self._max_age)
        shown = report and report.read_at, problems, until and until < datetime.now(UTC), wanted
        version = f'"{hashlib.sha256(ascii(shown).encode()).hexdigest()[:16]}"'
        if version == known_version:
            return of_text(HTTPStatus.NOT_MODIFIED, "", ETag=version)
        if report is None:
            report, problems = Report(), ("Waiting for the first audit", *problems)
        live = page.Live(self._max_age, problems, version, wanted, may_decide=self._desk is not None)
        return of_text(HTTPStatus.OK, page.render(report, live), ETag=version)

    def _explain(self, wanted: Filter) -> Answer:
        if not wanted.work_ids:
            raise WorkauditError("Type an id to look up.")
        [work_id], place = wanted.work_ids, (wanted.namespace, wanted.source)
        try:
            with self._warehouse(LOOK_UP_WAIT_SECONDS, read_only=True) as warehouse:
                text = _explained(warehouse, work_id, *place)
        except _BusyError:
            copy = self._copy()
            rows = copy.matching(
                Filter(wanted.source, wanted.namespace, work_ids=(work_id, work_id.strip())), closed_too=True
            )
            found = copy.query(
                f"from {rows} order by closed_at desc nulls first, {ORDER} limit {MAX_INCIDENTS_OF_AN_ID}"
            )
            add_evidence(copy, found)
            return of_text(HTTPStatus.OK, page.render_answer(work_id, as_last_seen(work_id, found)), Refresh="3")
        return of_text(HTTPStatus.OK, page.render_answer(work_id, text))

    def _download(self, path: str, wanted: Filter) -> Answer:
        write, kind = _DOWNLOADS[path]
        with ExitStack() as on_failure:
            write(self._copy(), wanted, body := on_failure.enter_context(tempfile.TemporaryFile()))
            on_failure.pop_all()
        return Answer(HTTPStatus.OK, body, kind, [("Content-Disposition", f"attachment; filename={path[1:]}")])

    def _record(self, chosen: str, decision: decisions.Decision, all_or_none: bool) -> tuple[decisions.Decided, bool]:
        with self._warehouse(DECISION_WAIT_SECONDS, read_only=False) as warehouse:
            decided, before = decisions.record(warehouse, chosen, decision, all_or_none=all_or_none), self._report
            self._copy_due = time.monotonic()
        self.wants_audit.set()
        with self._refreshed:
            return decided, self._refreshed.wait_for(lambda: self._report is not before, AUDIT_WAIT_SECONDS)

    @contextmanager
    def _warehouse(self, seconds: float, *, read_only: bool) -> Iterator[Warehouse]:
        if not self.turn.acquire(timeout=seconds):
            raise _BusyError("An audit has the warehouse, so nothing was changed. Try again in a moment.")
        with ExitStack() as stack:
            stack.callback(self.turn.release)
            try:
                warehouse = stack.enter_context(open_warehouse(self._location, read_only=read_only))
            except WorkauditError as error:
                raise _BusyError(str(error)) from None
            yield warehouse


def _explained(warehouse: Warehouse, work_id: str, namespace: str | None, source: str | None) -> str:
    try:
        return as_plain_text(read_explanation(warehouse, work_id, namespace, source))
    except UnknownIdError:
        if effect := read_effect(warehouse, work_id, namespace, source):
            return click.unstyle(effect_as_text(effect))
        if work_id == work_id.strip():
            raise
    return _explained(warehouse, work_id.strip(), namespace, source)  # An id that is pasted often brings a space along.


def _is_json(environ: WSGIEnvironment) -> bool:
    return str(environ.get("CONTENT_TYPE")).startswith("application/json")


def _status_of(error: Exception) -> HTTPStatus:
    if isinstance(error, UnknownIdError):
        return HTTPStatus.NOT_FOUND
    if isinstance(error, decisions.ConflictError):
        return HTTPStatus.CONFLICT
    return HTTPStatus.SERVICE_UNAVAILABLE if isinstance(error, _BusyError | OSError) else HTTPStatus.BAD_REQUEST
