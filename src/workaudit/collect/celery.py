"""Read a Celery app's Redis broker, its result backend, and what the publish hook recorded."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

import pyarrow.parquet as pq

from workaudit.collect.celery_hook import SETTINGS_KEY, TASK_PREFIX
from workaudit.collect.celery_results import Results, ending
from workaudit.collect.reading import FINDINGS, HINTS, Reading, horizon
from workaudit.collect.redis_server import Attempts, Contents, Server, instant
from workaudit.collect.snapshot import Row, SnapshotFolder, file_of, in_batches
from workaudit.errors import WorkauditError
from workaudit.evidence.schema import ACCEPTED, LEASED, QUEUED, TERMINAL

DEFAULT_VISIBILITY_TIMEOUT = 3600
HIDES_RUNNING = (
    "Celery keeps no record of a running task unless task_acks_late or task_track_started is on, "
    "so an absent task is UNVERIFIABLE."
)
DROPS_RESULTS = (
    "Some tasks store no result in Redis (task_ignore_result, result_backend), so once run they are UNVERIFIABLE."
)


@dataclass(frozen=True)
class App:
    """Where an app keeps its keys, and the settings that the user has stated."""

    broker: Server
    backend: Server | None = None
    prefix: str = ""
    result_prefix: str = ""
    separator: str = "\x06\x16"
    queues: tuple[str, ...] = ()
    visibility_timeout: float | None = None
    shows_running: bool = False


class Message(NamedTuple):
    task_id: str | None
    retries: int
    # None while it waits in a list.
    delivered_at: datetime | None = None


def read(app: App, folder: SnapshotFolder) -> Reading:
    hook, queues, lists, contents = _cut_broker(app)
    cut, broker, backend = contents.cut, app.broker, app.backend or app.broker
    waiting = [Message(*task) for key in lists for task in contents.items(key)]
    delivered = _delivered(contents, app.prefix, waiting)
    in_broker = {message.task_id for message in chain(waiting, delivered)}
    lease = timedelta(
        seconds=app.visibility_timeout or float(hook.get("visibility_timeout", DEFAULT_VISIBILITY_TIMEOUT))
    )

    records = _HookRecords(app, hook, cut.cutoff_at)
    results = Results(backend, app.result_prefix, cut.cutoff_at, in_broker, hook.get("result_expires"))
    with backend.session():
        folder.write_rows(TERMINAL, chain(results.terminal(), records.hidden_endings(results.unfinished)))
        running = list(results.running(lease))
    attempts = Attempts()
    queued = ({"work_id": m.task_id, "attempt_id": attempts.name(m.task_id, m.retries)} for m in waiting)
    folder.write_rows(QUEUED, queued)
    folder.write_rows(LEASED, chain(_leases(delivered, attempts, lease, cut.cutoff_at), running))

    with broker.session():
        cut.read_at["terminal"] = broker.now()
        if hook:
            records.write(folder)
        else:
            seen = in_broker | {row["work_id"] for row in running}
            live = ({"work_id": name, "accepted_at": cut.cutoff_at} for name in seen if name is not None)
            folder.write_rows(ACCEPTED, chain(live, _trusted_results(folder, None)))
        cut.read_at["accepted"] = broker.now()

    cut.terminal_complete_since = horizon(cut.cutoff_at, results.kept_seconds or 0)
    notes = {
        "No publish hook has recorded acceptance in this broker.": not hook,
        HIDES_RUNNING: records.hides_running,
        DROPS_RESULTS: records.drops_results,
        f"No result was found at {backend.name}; check --result-backend.": results.kept_seconds is None,
        "Some results are not JSON (result_serializer), so their outcomes are unknown.": results.unreadable,
        "Some messages in the broker are not Celery tasks; name its queues with --queue.": None in in_broker,
    }
    cut.notes += [note for note, applies in notes.items() if applies]
    reveals = set(FINDINGS) if hook else {"DUPLICATE_STATE", "EXPIRED_LEASE"}
    if records.hides_running:
        reveals.discard("EXPIRED_LEASE")
    nothing = f"Redis at {broker.name} has no Celery queues. Check the database number and --prefix."
    is_found = in_broker or hook or queues
    return Reading(cut, reveals, records.hides_running, None if is_found else nothing, contents.taken_by)


def _cut_broker(app: App) -> tuple[dict[str, str], set[str], list[str], Contents]:
    """The hook's settings, the queues declared, the lists read, and the cut."""
    with app.broker.session():
        hook: dict[str, str] = app.broker.client.hgetall(app.prefix + SETTINGS_KEY)
        if hook.get("backend") == "elsewhere" and not app.backend:
            raise WorkauditError("this app's result_backend is not its broker. Give it with --result-backend.")
        queues = set(_declared_queues(app))
        if unknown := sorted(set(app.queues) - queues):
            raise WorkauditError(f"the broker has no queue named {', '.join(unknown)}")
        priorities = ["", *(f"{app.separator}{step}" for step in range(1, 10))]
        lists = [app.prefix + queue + priority for queue in set(app.queues) or queues for priority in priorities]
        unacked = [f"{app.prefix}unacked", f"{app.prefix}unacked_index"]
        return hook, queues, lists, app.broker.cut([*lists, *unacked], "messages")


def _declared_queues(app: App) -> Iterator[str]:
    bindings = f"{app.prefix}_kombu.binding."
    for exchange in set(app.broker.scan(bindings)):
        # Remote control and events travel through the broker too, but are not tasks.
        if exchange.endswith(".pidbox") or exchange == "celeryev":
            continue
        for binding in app.broker.client.smembers(bindings + exchange):
            if app.separator not in binding:
                raise WorkauditError("this app sets the broker transport option 'sep'. Give it with --separator.")
            routing_key, _, rest = binding.partition(app.separator * 2)
            yield rest or routing_key.rpartition(app.separator)[2]


def _delivered(contents: Contents, prefix: str, waiting: list[Message]) -> list[Message]:
    """Messages that a worker holds. A tag found only in the index is left over from one that was restored."""
    times = dict(contents.scores(f"{prefix}unacked_index"))
    # With no time in the index, no worker will ever restore the message: its lease ended long ago.
    held = [
        Message(task_id, retries, instant(times.get(tag, 0)))
        for tag, (task_id, retries) in dict(contents.fields(f"{prefix}unacked")).items()
    ]
    # A retry is published just before the attempt that asked for it is acknowledged.
    latest = {m.task_id: m.retries for m in sorted(chain(waiting, held), key=lambda m: m.retries) if m.retries}
    return [message for message in held if message.retries >= latest.get(message.task_id, 0)]


def _leases(delivered: list[Message], attempts: Attempts, lease: timedelta, cutoff: datetime) -> Iterator[Row]:
    for task_id, retries, delivered_at in delivered:
        leased_at = min(delivered_at or cutoff, cutoff)
        yield {
            "work_id": task_id,
            "attempt_id": attempts.name(task_id, retries),
            "leased_at": leased_at,
            "lease_expires_at": leased_at + lease,
        }


def _trusted_results(folder: SnapshotFolder, before: datetime | None) -> Iterator[Row]:
    """Results as their own acceptance. A chain or chord also fails tasks that it never published."""
    with pq.ParquetFile(file_of(folder.path, TERMINAL)) as terminal:
        for batch in terminal.iter_batches(columns=["work_id", "outcome", "recorded_at"]):
            for row in batch.to_pylist():
                if before is None or row["outcome"] != "completed" or row["recorded_at"] < before:
                    yield {"work_id": row["work_id"], "accepted_at": row["recorded_at"]}


class _HookRecords:
    def __init__(self, app: App, settings: dict[str, str], cutoff: datetime) -> None:
        self.app, self.settings, self.cutoff = app, settings, cutoff
        self._prefix = app.prefix + TASK_PREFIX
        self._runs_unseen: set[bool] = set()
        self.drops_results = False

    @property
    def hides_running(self) -> bool:
        """A task's own setting may differ from its app's, so those of the tasks seen come first."""
        if self._runs_unseen:
            return any(self._runs_unseen)
        return not (self.app.shows_running or self.settings.get("shows_running") == "1")

    def write(self, folder: SnapshotFolder) -> None:
        broker, fields = self.app.broker, ("accepted_at", "published_at", "keeps_result", "shows_running")
        # Results that outlast their acceptance, or are older than the hook, are taken on trust.
        half_kept = timedelta(seconds=float(self.settings["keep"]) / 2)
        trust_before = max(instant(self.settings["since"]), self.cutoff - half_kept)
        with folder.writing(ACCEPTED) as add_accepted, folder.writing(HINTS) as add_hints:
            for batch in in_batches(broker.hashes(self._prefix, broker.scan(self._prefix), fields)):
                add_accepted([self._acceptance(name, *row[:2]) for name, row in batch])
                add_hints([self._hint(name, *row[2:]) for name, row in batch])
            for rows in in_batches(_trusted_results(folder, trust_before)):
                add_accepted(rows)

    def hidden_endings(self, unfinished: dict[str, str]) -> Iterator[Row]:
        """Endings that a late RETRY overwrote. Their tasks are taken out of `unfinished`."""
        with self.app.broker.session():
            for name, (status,) in self.app.broker.hashes(self._prefix, list(unfinished), ["ended"]):
                del unfinished[name]
                yield ending(name, status, self.cutoff)

    def _acceptance(self, name: str, accepted_at: str, published_at: str) -> Row:
        return {
            "work_id": name,
            "accepted_at": instant(accepted_at or published_at),
            "acknowledged": bool(published_at) and instant(published_at) <= self.cutoff,
        }

    def _hint(self, name: str, keeps_result: str, shows_running: str) -> Row:
        runs_unseen, drops_result = shows_running == "0" and not self.app.shows_running, keeps_result == "0"
        self._runs_unseen.add(runs_unseen)
        self.drops_results |= drops_result
        return {"work_id": name, "runs_unseen": runs_unseen, "retention_seconds": 0 if drops_result else None}
