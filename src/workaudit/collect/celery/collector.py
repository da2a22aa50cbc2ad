"""Read a Celery app's Redis broker, its result backend, and what record_acceptance logged there."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import pyarrow.parquet as pq

from workaudit.collect.celery.log import Stories
from workaudit.collect.celery.results import Results, key_prefix
from workaudit.collect.celery.stream import read_stream
from workaudit.collect.reading import EPOCH, FINDINGS, Reading, horizon
from workaudit.collect.redis.cut import Contents, Kind, take_cut
from workaudit.collect.redis.server import Attempts, Server, instant
from workaudit.collect.snapshot import Row, SnapshotFolder, file_of
from workaudit.errors import WorkauditError
from workaudit.evidence.schema import ACCEPTED, LEASED, QUEUED, TERMINAL
from workaudit.record.stores.redis import STREAM

DEFAULT_VISIBILITY_TIMEOUT = 3600
UNREADABLE = "Some results are not plain JSON (result_serializer, result_compression), so their outcomes are unknown."


@dataclass(frozen=True)
class App:
    """Where an app keeps its keys, and the settings that the user has stated."""

    broker: Server
    backend: Server | None
    prefix: str
    result_prefix: str
    separator: str
    unacked_key: str
    unacked_index_key: str
    queues: Set[str]
    visibility_timeout: float | None
    shows_running: bool


class Message(msgspec.Struct, array_like=True, gc=False):
    """A task as message.lua describes it."""

    task_id: str | None
    retries: float
    task: str | None
    queue: str | None
    eta: str | None

    def row(self, attempts: Attempts, **columns: Any) -> Row:
        attempt_id = attempts.name(self.task_id, f"{self.retries:g}")
        return {"work_id": self.task_id, "attempt_id": attempt_id, "task": self.task, "queue": self.queue, **columns}


_message = msgspec.json.Decoder(Message).decode


class _Seen(NamedTuple):
    """The cut; and just after it, the ids that have a result, and the log."""

    contents: Contents
    waiting: list[Message]
    delivered: list[tuple[Message, datetime]]
    # By id, for tasks that have no other message.
    passing: dict[str | None, Message]
    with_results: list[str]
    stories: Stories


def read(app: App, folder: SnapshotFolder) -> Reading:
    contents, waiting, delivered, passing, with_results, stories = _cut_broker(app, folder)
    cut, broker, backend = contents.cut, app.broker, app.backend or app.broker
    in_broker = _ids(waiting, delivered)
    lease = timedelta(seconds=app.visibility_timeout or DEFAULT_VISIBILITY_TIMEOUT)

    results = Results(backend, key_prefix(app.result_prefix), with_results, cut.cutoff_at, in_broker, stories)
    with backend.session():
        folder.write_rows(TERMINAL, _settling(passing, chain(stories.terminal(), results.terminal())))
        running = list(results.running(lease))
        results_health = backend.health()
    running += filter(None, (stories.lease(name) for name in stories.by_id.keys() - in_broker))
    running = [row for row in running if row["work_id"] not in passing]
    with broker.session():
        cut.read_at["terminal"] = cut.read_at["accepted"] = broker.now()
    if stories.exists:
        folder.write_rows(ACCEPTED, chain(stories.accepted(), _trusted_results(folder, stories)))
    else:
        seen = in_broker | passing.keys() | {row["work_id"] for row in running}
        live = ({"work_id": name, "accepted_at": cut.cutoff_at} for name in seen if name is not None)
        folder.write_rows(ACCEPTED, chain(live, _trusted_results(folder, stories)))
    attempts = Attempts()
    on_their_way = (message.row(attempts) for message in passing.values())
    queued = chain(_queued(waiting, attempts, stories), on_their_way)
    leased = chain(_leases(delivered, attempts, lease, cut.cutoff_at, stories), running)
    # Wherever its message is just now, a task that kills each worker holds no claim.
    loops = {row["work_id"]: row for row in stories.crash_loops()}
    folder.write_rows(QUEUED, chain((row for row in queued if row["work_id"] not in loops), loops.values()))
    folder.write_rows(LEASED, (row for row in leased if row["work_id"] not in loops))

    # Results expire, so they are the first keys to be evicted.
    kept_seconds = 0 if results_health.has_evicted else results.kept_seconds or 0
    cut.terminal_complete_since = stories.complete_since if stories.exists else horizon(cut.cutoff_at, kept_seconds)
    cut.runs_unseen = not (stories.exists or app.shows_running)
    results_health.report(cut, needs_expiring_keys=not stories.exists)
    notes = {
        "record_acceptance has logged nothing in this broker.": not stories.exists,
        f"No result was found at {backend.name}; check --result-backend.": (
            results.kept_seconds is None and not stories.exists
        ),
        UNREADABLE: results.unreadable,
        "Some messages in the broker are not Celery tasks; name its queues with --queue.": None in in_broker,
    }
    cut.notes += [note for note, applies in notes.items() if applies]
    reveals = set(FINDINGS) if stories.exists else {"DUPLICATE_STATE", "EXPIRED_LEASE"}
    if cut.runs_unseen:
        reveals.discard("EXPIRED_LEASE")
    return Reading(cut, reveals, contents.taken_by)


def _settling(passing: dict[str | None, Message], endings: Iterable[Row]) -> Iterator[Row]:
    """A message that came or went during the cut stands for its task only if that has not ended."""
    for row in endings:
        passing.pop(row["work_id"], None)
        yield row


def _cut_broker(app: App, folder: SnapshotFolder, logged: Set[str] = frozenset()) -> _Seen:
    with app.broker.session():
        known = {*_declared_queues(app), *logged}
        priorities = ["", *(f"{app.separator}{step}" for step in range(1, 10))]
        queues = app.queues or known | {"celery"}
        lists = {app.prefix + queue + priority: queue for queue in queues for priority in priorities}
        contents = take_cut(app.broker, [*lists, app.unacked_key, app.unacked_index_key], "messages")
        if app.backend:
            app.broker.health().report(contents.cut, needs_expiring_keys=False)
    waiting = list(_listed(contents.held, lists))
    held, moving = _deliveries(contents, app)
    delivered = _without_retried(held, waiting)
    in_broker = _ids(waiting, delivered)
    moving += _listed(contents.passing, lists)
    passing = {message.task_id: message for message in moving if message.task_id not in in_broker}
    # Ahead of the log, which then knows each of them. Otherwise a task that began in between would be a stranger.
    with (backend := app.backend or app.broker).session():
        with_results = list(backend.scan(key_prefix(app.result_prefix)))
    stories = Stories(read_stream(app.broker, app.prefix + STREAM, folder), contents.cut.cutoff_at, in_broker)
    # A producer declares a queue once, so after Redis has lost its keys only the log knows the name.
    if not (app.queues or logged or stories.queues <= queues):
        return _cut_broker(app, folder, stories.queues)

    known |= stories.queues | {queue for key, queue in lists.items() if key in contents}
    if unknown := sorted(app.queues - known):
        contents.cut.blind_spot = (
            f"Redis at {app.broker.name} has no queue named {', '.join(unknown)}. "
            "Either it was wiped, or --queue is wrong."
        )
    elif not (known or app.unacked_key in contents):
        contents.cut.blind_spot = (
            f"Redis at {app.broker.name} has no Celery queues. "
            "Either it was wiped, or the database number or --prefix is wrong."
        )
    return _Seen(contents, waiting, delivered, passing, with_results, stories)


def _listed(items: Callable[[str, Kind], list[str]], lists: dict[str, str]) -> Iterator[Message]:
    for key, queue in lists.items():
        for message in map(_message, items(key, "list")):
            message.queue = queue
            yield message


def _ids(waiting: list[Message], delivered: list[tuple[Message, datetime]]) -> set[str | None]:
    return {message.task_id for message in chain(waiting, (message for message, _ in delivered))}


def _declared_queues(app: App) -> Iterator[str]:
    bindings = f"{app.prefix}_kombu.binding."
    for exchange in app.broker.scan(bindings):
        # Remote control and events travel through the broker too, but are not tasks.
        if exchange.endswith(".pidbox") or exchange == "celeryev":
            continue
        for binding in app.broker.client.smembers(bindings + exchange):
            if app.separator not in binding:
                raise WorkauditError("this app sets the broker transport option 'sep'. Give it with --separator.")
            routing_key, _, rest = binding.partition(app.separator * 2)
            yield rest or routing_key.rpartition(app.separator)[2]


def _deliveries(contents: Contents, app: App) -> tuple[list[tuple[Message, datetime]], list[Message]]:
    """Messages that a worker holds, and since when; and those that were passing."""
    times = dict(contents.held(app.unacked_index_key, "zset"))
    # A restored message is delivered again under the same tag, so only its time shows that it has moved.
    moved = dict(contents.passing(app.unacked_index_key, "zset")).keys() - times.keys()
    held, passing = [], [_message(text) for _, text in contents.passing(app.unacked_key, "hash")]
    for tag, text in contents.held(app.unacked_key, "hash"):
        if tag in moved:
            passing.append(_message(text))
        else:
            # With no time in the index, no worker will ever restore the message: its lease ended long ago.
            held.append((_message(text), instant(times.get(tag, 0))))
    return held, passing


def _without_retried(held: list[tuple[Message, datetime]], waiting: list[Message]) -> list[tuple[Message, datetime]]:
    # A retry is published just before the attempt that asked for it is acknowledged.
    retries = (message for message in chain(waiting, (message for message, _ in held)) if message.retries)
    latest = {message.task_id: message.retries for message in sorted(retries, key=lambda message: message.retries)}
    return [(message, since) for message, since in held if message.retries >= latest.get(message.task_id, 0)]


def _queued(waiting: list[Message], attempts: Attempts, stories: Stories) -> Iterator[Row]:
    for message in waiting:
        # A message holds no time but its eta.
        yield message.row(attempts, enqueued_at=stories.entered_at(message.task_id), available_at=_eta(message))


def _eta(message: Message) -> datetime | None:
    try:
        eta = datetime.fromisoformat(message.eta or "")
    except ValueError:
        return None
    return eta.replace(tzinfo=eta.tzinfo or UTC)


def _leases(
    delivered: list[tuple[Message, datetime]], attempts: Attempts, lease: timedelta, cutoff: datetime, stories: Stories
) -> Iterator[Row]:
    running = set()
    for message, delivered_at in delivered:
        # Under acks_late this is the message of a run, whose worker's heartbeat says more than the broker can.
        if message.task_id not in running and (run := stories.lease(message.task_id, delivered_at)):
            running.add(message.task_id)
            yield run
            continue
        # A worker holds a message until its eta, and that wait is no part of the run.
        begins_at = max(min(delivered_at, cutoff), _eta(message) or EPOCH)
        leased_at = begins_at if EPOCH < begins_at <= cutoff else None
        expires_at = max(min(delivered_at, cutoff) + lease, _eta(message) or EPOCH)
        yield message.row(attempts, leased_at=leased_at, lease_expires_at=expires_at)


def _trusted_results(folder: SnapshotFolder, stories: Stories) -> Iterator[Row]:
    """Results as their own acceptance. A chain or chord also fails tasks that it never published."""
    with pq.ParquetFile(file_of(folder.path, TERMINAL)) as terminal:
        for batch in terminal.iter_batches(columns=["work_id", "outcome", "recorded_at"]):
            for row in batch.to_pylist():
                is_trusted = (
                    not stories.exists or row["outcome"] != "completed" or row["recorded_at"] < stories.trust_before
                )
                if is_trusted and row["work_id"] not in stories.by_id:
                    yield {"work_id": row["work_id"], "accepted_at": row["recorded_at"]}
