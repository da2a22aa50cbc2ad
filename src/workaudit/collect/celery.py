"""Read a Celery app's Redis broker, its result backend, and what the publish hook recorded."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from workaudit.collect.celery_hook import SETTINGS_KEY, TASK_PREFIX
from workaudit.collect.celery_results import Results
from workaudit.collect.reading import FINDINGS, HINTS, Reading, horizon
from workaudit.collect.redis_server import Attempts, Contents, Server, instant
from workaudit.collect.snapshot import Row, SnapshotFolder, file_of
from workaudit.errors import WorkauditError
from workaudit.evidence.schema import ACCEPTED, LEASED, QUEUED, TERMINAL

DEFAULT_VISIBILITY_TIMEOUT = 3600
HIDES_RUNNING = (
    "Celery keeps no record of a running task unless task_acks_late or task_track_started is on, "
    "so an absent task is UNVERIFIABLE."
)
DROPS_RESULTS = "Some tasks store no result in Redis (task_ignore_result, result_backend), so once run they are UNVERIFIABLE."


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
    broker = app.broker
    with broker.session():
        hook: dict[str, str] = broker.client.hgetall(app.prefix + SETTINGS_KEY)
        if hook.get("backend") == "elsewhere" and not app.backend:
            raise WorkauditError(
                "this app's result_backend is not its broker. Give it with --result-backend."
            )
        queues = set(app.queues or _declared_queues(app))
        lists = [
            app.prefix + q + (f"{app.separator}{step}" if step else "") for q in queues for step in range(10)
        ]
        contents = broker.cut([*lists, f"{app.prefix}unacked", f"{app.prefix}unacked_index"], "messages")
    cut = contents.cut
    waiting = [Message(*task) for key in lists for task in contents.items(key)]
    delivered = _delivered(contents, app.prefix, waiting)
    in_broker = {message.task_id for message in chain(waiting, delivered)}
    lease = timedelta(
        seconds=app.visibility_timeout or float(hook.get("visibility_timeout", DEFAULT_VISIBILITY_TIMEOUT))
    )

    backend = app.backend or broker
    results = Results(backend, app.result_prefix, cut.cutoff_at, in_broker, hook.get("result_expires"))
    with backend.session():
        folder.write_rows(TERMINAL, results.terminal())
        running = list(results.running(lease))
    attempts = Attempts()
    folder.write_rows(
        QUEUED, ({"work_id": m.task_id, "attempt_id": attempts.name(m.task_id, m.retries)} for m in waiting)
    )
    folder.write_rows(LEASED, chain(_leases(delivered, attempts, lease, cut.cutoff_at), running))

    records = _HookRecords(app, cut.cutoff_at)
    with broker.session():
        cut.read_at["terminal"] = broker.now()
        if hook:
            # Results that outlast their acceptance, or are older than the hook, are taken on trust.
            trust_before = max(
                instant(hook["since"]), cut.cutoff_at - timedelta(seconds=float(hook["keep"]) / 2)
            )
            folder.write_rows(ACCEPTED, chain(records.accepted(), _trusted_results(folder, trust_before)))
            folder.write_rows(HINTS, records.hints())
        else:
            seen = in_broker | {row["work_id"] for row in running}
            live = ({"work_id": name, "accepted_at": cut.cutoff_at} for name in seen if name is not None)
            folder.write_rows(ACCEPTED, chain(live, _trusted_results(folder, None)))
            cut.notes.append("No publish hook has recorded acceptance in this broker.")
        cut.read_at["accepted"] = broker.now()

    cut.terminal_complete_since = horizon(cut.cutoff_at, results.kept_seconds or 0)
    # The hook knows each task's own setting, which may differ from the app's.
    hides_running = (
        records.any_hidden
        if records.any_seen
        else not (app.shows_running or hook.get("shows_running") == "1")
    )
    for applies, note in (
        (hides_running, HIDES_RUNNING),
        (records.any_without_result, DROPS_RESULTS),
        (results.kept_seconds is None, f"No result was found at {backend.name}; check --result-backend."),
        (results.unreadable, "Some results are not JSON (result_serializer), so their outcomes are unknown."),
        (
            None in in_broker,
            "Some messages in the broker are not Celery tasks; name its queues with --queue.",
        ),
    ):
        if applies:
            cut.notes.append(note)
    reveals = set(FINDINGS) if hook else {"DUPLICATE_STATE", "EXPIRED_LEASE"}
    if hides_running:
        reveals.discard("EXPIRED_LEASE")
    nothing = f"Redis at {broker.name} has no Celery queues. Check the database number and --prefix."
    is_found = bool(waiting or delivered or hook or (queues and not app.queues) or folder.rows["terminal"])
    return Reading(cut, reveals, hides_running, None if is_found else nothing, contents.taken_by)


def _declared_queues(app: App) -> Iterator[str]:
    bindings = f"{app.prefix}_kombu.binding."
    for exchange in set(app.broker.scan(bindings)):
        # Remote control and events travel through the broker too, but are not tasks.
        if exchange.endswith(".pidbox") or exchange == "celeryev":
            continue
        for binding in app.broker.client.smembers(bindings + exchange):
            if app.separator not in binding:
                raise WorkauditError(
                    "this app sets the broker transport option 'sep'. Give it with --separator."
                )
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
    latest = {
        m.task_id: m.retries for m in sorted(chain(waiting, held), key=lambda m: m.retries) if m.retries
    }
    return [message for message in held if message.retries >= latest.get(message.task_id, 0)]


def _leases(
    delivered: list[Message], attempts: Attempts, lease: timedelta, cutoff: datetime
) -> Iterator[Row]:
    for task_id, retries, delivered_at in delivered:
        leased_at = min(delivered_at or cutoff, cutoff)
        yield {
            "work_id": task_id,
            "attempt_id": attempts.name(task_id, retries),
            "leased_at": leased_at,
            "lease_expires_at": leased_at + lease,
        }


def _trusted_results(folder: SnapshotFolder, before: datetime | None) -> Iterator[Row]:
    """Results as their own acceptance. A chain or chord also fails and revokes tasks that it never published."""
    with pq.ParquetFile(file_of(folder.path, TERMINAL)) as terminal:
        for batch in terminal.iter_batches(columns=["work_id", "outcome", "recorded_at"]):
            for row in batch.to_pylist():
                if before is None or row["outcome"] != "completed" or row["recorded_at"] < before:
                    yield {"work_id": row["work_id"], "accepted_at": row["recorded_at"]}


class _HookRecords:
    def __init__(self, app: App, cutoff: datetime) -> None:
        self.app, self.cutoff = app, cutoff
        self.any_seen = self.any_hidden = self.any_without_result = False

    def accepted(self) -> Iterator[Row]:
        for name, (accepted_at, published_at) in self._read("accepted_at", "published_at"):
            yield {
                "work_id": name,
                "accepted_at": instant(accepted_at or published_at),
                "acknowledged": bool(published_at) and instant(published_at) <= self.cutoff,
            }

    def hints(self) -> Iterator[Row]:
        for name, (keeps_result, shows_running) in self._read("keeps_result", "shows_running"):
            is_hidden = shows_running == "0" and not self.app.shows_running
            self.any_seen = True
            self.any_hidden |= is_hidden
            self.any_without_result |= keeps_result == "0"
            yield {
                "work_id": name,
                "runs_unseen": is_hidden,
                "retention_seconds": 0 if keeps_result == "0" else None,
            }

    def _read(self, *fields: str) -> Iterator[tuple[str, list[Any]]]:
        prefix = self.app.prefix + TASK_PREFIX
        return self.app.broker.hashes(prefix, self.app.broker.scan(prefix), fields)
