"""Pair each call that a traced model asked for with the spans that carried it out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import duckdb

from workaudit.evidence.calls.transcripts import is_unique

# A span is compared with this many of the latest requests that have its id, and as many that are still open.
_RECENT = 200
UNFINISHED = ("running", "unanswered", "held", "deferred")


class Step(NamedTuple):
    """A row of the view `steps`: a request, or a span that is an execution."""

    is_request: bool
    call_id: str
    tool_name: str
    request_id: str | None
    arguments_hash: int | None
    trace_id: str
    conversation_id: str | None
    started_at: datetime
    ended_at: datetime | None
    status: str


@dataclass
class Request:
    """It begins with an execution where no reply of the model was traced."""

    first: Step
    executions: list[Step] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return all(step.status in UNFINISHED for step in self.executions)


def paired(db: duckdb.DuckDBPyConnection) -> list[Request]:
    requests: list[Request] = []
    by_id: dict[tuple[str, str, str | None], list[Request]] = defaultdict(list)
    still_open: dict[tuple[str, str], list[Request]] = defaultdict(list)
    for step in map(Step._make, db.execute("from steps order by started_at, is_request desc, call_id").fetchall()):
        named = [by_id[place, step.tool_name, step.request_id] for place in _places(step)]
        waiting = [still_open[place, step.tool_name] for place in _places(step)]
        if step.is_request:
            match = next((request for request in named[0][-_RECENT:] if _is_copy(request.first, step)), None)
        else:
            for listed in waiting:
                listed[-_RECENT:] = [request for request in listed[-_RECENT:] if request.is_open]
            lists = named + waiting if step.request_id else waiting
            fits = [(fit, request) for listed in lists for request in listed[-_RECENT:] if (fit := _fit(request, step))]
            match = max(fits, key=lambda pair: pair[0])[1] if fits else None
        if match is None:
            requests.append(match := Request(step))
            for listed in named + waiting:
                listed.append(match)
        if not step.is_request:
            match.executions.append(step)
    return requests


def _places(step: Step) -> Iterator[str]:
    """A resumed run is a new trace. Where it names no conversation, only a provider's id can tie the two."""
    yield step.trace_id
    if step.conversation_id:
        yield f"conversation {step.conversation_id}"
    elif step.request_id and is_unique(step.request_id):
        yield f"request {step.request_id}"


def _is_copy(earlier: Step, step: Step) -> bool:
    """Two instrumentations may each record one reply."""
    return (
        earlier.ended_at is not None
        and step.started_at < earlier.ended_at
        and (earlier.trace_id, earlier.request_id) == (step.trace_id, step.request_id)
        and earlier.arguments_hash == step.arguments_hash
        and earlier.call_id.partition("#")[0] != step.call_id.partition("#")[0]
    )


def _fit(request: Request, step: Step) -> tuple[int, datetime, bool] | None:
    """Models may use an id again, so of equal fits the latest is best."""
    first = request.first
    if first.request_id and step.request_id:
        is_same = first.request_id == step.request_id
        likeness = 3 * (is_same and (first.is_request or request.is_open or is_unique(step.request_id)))
    elif not request.is_open:
        likeness = 0
    elif first.arguments_hash == step.arguments_hash:
        likeness = 2
    else:
        likeness = first.is_request and (first.trace_id == step.trace_id or step.arguments_hash is None)
    return (likeness, first.started_at, request.is_open) if likeness else None
