"""Traces and transcripts as an event log, in which each call that a model asked for is work."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import duckdb

from workaudit.errors import WorkauditError
from workaudit.evidence import cells
from workaudit.evidence.calls import traces
from workaudit.evidence.calls.requests import Request
from workaudit.evidence.calls.transcripts import is_unique
from workaudit.record.event import Event, name
from workaudit.text import named_sql

_SQL = dict(named_sql(files(__package__).joinpath("work.sql").read_text())[1])
# A transcript has no times. Its events must have the same ones at each audit, or a call would seem to end again.
UNTIMED = datetime(2000, 1, 1, tzinfo=UTC)
_TICK = timedelta(milliseconds=1)
# An answer may show first in the messages and then in its own span, and is one answer.
_FIRST = "answer"
_EVENTS = {
    **dict.fromkeys(("completed", "unknown", "replayed"), "completed"),
    **dict.fromkeys(("error", "timeout", "no_effect", "refused"), "failed"),
    **dict.fromkeys(("held", "deferred"), "paused"),
    "running": "started",
}


def events_in(db: duckdb.DuckDBPyConnection, paths: Sequence[Path], *, is_live: bool = False) -> Iterator[Event]:
    cells.prepare(db)
    if problems := traces.read(db, dict(enumerate(paths)), [], is_live=is_live):
        raise problems[0]
    requests, others = traces.pair(db), db.execute(_SQL["others"]).fetchall()
    if not (requests or others):
        raise WorkauditError("the traces hold no tool call")
    standings = {call_id: rest for call_id, *rest in db.execute(_SQL["standings"]).fetchall()}
    callers = dict(db.execute(_SQL["callers"]).fetchall())
    ids = {step.call_id: _work_id(request) for request in requests for step in request.executions}

    for request in requests:
        first = request.first
        caller = ids.get(callers.get(first.call_id.partition("#")[0], ""))
        steps = [("accepted", first.started_at, None), *_executions(request)]
        if standing := standings.get(first.call_id):
            event, at = standing
            steps.append((event, at + _TICK * (event not in ("started", "paused")), _FIRST))
        yield from _events(_work_id(request), first.tool_name, caller or first.conversation_id or first.trace_id, steps)

    for call_id, tool_name, conversation_id, started_at, status in others:
        # The last thing in a chat may wait for a tool or for a person, and nothing says for how long.
        event = "paused" if status == "running" else _EVENTS.get(status, status)
        start = started_at or UNTIMED
        end = start + _TICK * {"paused": 1, "unanswered": 2}.get(event, 3)
        yield from _events(call_id, tool_name, conversation_id, [("accepted", start, None), (event, end, _FIRST)])

    # The log reaches as far as its last span of any kind, or the last change to a transcript.
    [(last, has_chats)] = db.execute(_SQL["last_time"]).fetchall()
    changed = datetime.fromtimestamp(max(path.stat().st_mtime for path in paths), UTC)
    yield Event("heartbeat", last.replace(tzinfo=UTC) + _TICK if last and not has_chats else changed, worker_id="-")


def _work_id(request: Request) -> str:
    """Where it can be, it is the same for a reply and for its tool's span, since either may rotate away first."""
    first = request.first
    if first.request_id and is_unique(first.request_id):
        return f"{first.conversation_id or first.trace_id}/{first.request_id}"
    return first.call_id


def _executions(request: Request) -> Iterator[tuple[str, datetime, str | None]]:
    has_completed = False
    for step in request.executions:
        event = _EVENTS.get(step.status, step.status)
        if has_completed and step.status in ("replayed", "no_effect", "refused"):
            continue
        if has_completed:
            yield "started", step.started_at, step.call_id
        is_first = event == "completed" and not has_completed
        yield event, step.ended_at or step.started_at, _FIRST if is_first else step.call_id
        has_completed = has_completed or is_first


def _events(
    work_id: str, task: str | None, parent_id: str | None, steps: Sequence[tuple[str, datetime, str | None]]
) -> Iterator[Event]:
    for event, at, attempt_id in steps:
        yield Event(
            event, at.replace(tzinfo=UTC), name(work_id), name(task), None, attempt_id, parent_id=name(parent_id)
        )
