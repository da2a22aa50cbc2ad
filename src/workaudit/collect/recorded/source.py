"""A recorder's log as a source: read it, add what the broker shows, and trim it once it has been audited."""

import time
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from workaudit.collect.recorded.log import LATE, NOTICE, Log, log_of, reaching
from workaudit.collect.recorded.witness.compare import Testimony, question
from workaudit.collect.recorded.witness.kinds import witness_at
from workaudit.errors import WorkauditError
from workaudit.record import unwritten
from workaudit.record.event import Event, as_lines, dropped, now, outage
from workaudit.record.stores import store_at
from workaudit.text import printable

KEEP_SECONDS = 86400
# With no broker to ask, a job that has vanished shows only by not starting.
UNWITNESSED_START_SECONDS = 300
# How long past its lease a worker that is seen to live may be silent, as while a task holds the interpreter lock.
SILENCE = timedelta(minutes=1)
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)
_NO_WITNESS = "No `broker:` is given, so a job that vanishes from its queue shows only once it is overdue to start."


@dataclass(frozen=True)
class Recorded:
    # One Parquet file, under the event log's own column names.
    path: Path
    # It holds the rows between these two bookmarks. With no `since`, it holds them all.
    since: str | None
    bookmark: str
    cutoff: datetime
    late_seconds: float
    blind_spot: str | None
    note: str | None
    arrivals: tuple[datetime, datetime] | None
    # It goes on from `since`, raises no doubt, and has nothing but the heartbeats of workers.
    is_quiet: bool

    def follows(self, bookmark: str | None) -> bool:
        """Whether it holds every row that came after that reading. A row may be handed over twice."""
        return not self.since or bool(bookmark and self.since <= bookmark <= self.bookmark)


def read(
    location: str | Path,
    broker: str | None,
    scratch: Path,
    *,
    broker_lag: float | None = None,
    since: str | None = None,
) -> Recorded:
    with log_of(store_at(location), since) as log:
        _note_a_restart(log)
        testimony = Testimony(notes=[_NO_WITNESS])
        if broker:
            try:
                testimony = question(witness_at(broker), log, broker_lag)
            except WorkauditError as error:
                testimony = Testimony(doubts=[f"The broker was not heard: {error}"])
        testimony.events += [
            Event("accepted", due_at, work_id, task) for work_id, task, due_at in log.never_published()
        ]
        _append(log, testimony)
        bookmark, path = log.remember(), scratch / f"recorded-{since or 'whole'}.parquet"
        log.hand_over(path, testimony.events + _signs_of_life(log, testimony) + _unwitnessed(log))
        _doubt_coverage(log, testimony, has_broker=bool(broker))
        is_quiet = bool(log.since) and not (testimony.doubts or log.has_news())
    doubts, notes = " ".join(testimony.doubts), " ".join(testimony.notes)
    late = LATE.total_seconds()
    return Recorded(path, log.since, bookmark, log.cutoff, late, doubts or None, notes or None, log.arrivals, is_quiet)


def trim(location: str | Path, before: datetime, owed: Collection[str] = (), since: str | None = None) -> None:
    """Remove what arrived before a time at least two hours past, except for ids that are open or `owed`."""
    with log_of(store_at(location), since) as log, reaching(log.store, "trim"):
        for lines in log.kept_by_a_trim(before, owed):
            log.store.append(lines)
        log.store.append(as_lines([Event("store_trimmed", now(), available_at=before)]))
        log.store.delete_before(before)


def load_unwritten(log: BinaryIO, location: str) -> int:
    """Return how many events an application's log held. Loading them twice does no harm."""
    batches: list[bytes] = []
    for number, line in enumerate(log, 1):
        try:
            batches += unwritten.found_in(line)
        except WorkauditError as error:
            raise WorkauditError(f"{printable(log.name)}:{number}: {error}. Nothing was loaded.") from None
    with closing(store_at(location)) as store, reaching(store, "write to"):
        for lines in batches:
            store.append(lines)
    return sum(lines.count(b"\n") for lines in batches)


def _note_a_restart(log: Log) -> None:
    """Whoever published while the store was down may be gone, with its buffer and any word of it."""
    with reaching(log.store, "read"):
        started_at = log.store.started_at()
    if not (started_at and log.rows("unreported_outage", started_at=started_at)):
        return
    # Those that are left are about to write what they hold.
    time.sleep(LATE.total_seconds())
    log.read()
    for (since,) in log.rows("unreported_outage", started_at=started_at):
        event = outage(since.astimezone(UTC), started_at)
        event.attempt_id = "restart"
        with reaching(log.store, "write to"):
            log.store.append(as_lines([event]))
        log.read()


def _append(log: Log, testimony: Testimony) -> None:
    """What was seen goes into the store too, so that a finding outlasts the moment when the queue was empty."""
    if testimony.events:
        try:
            with reaching(log.store, "write to"):
                log.store.append(as_lines(testimony.events))
        except WorkauditError as error:
            testimony.doubts.append(f"What the broker showed will be forgotten: {error}")


def _signs_of_life(log: Log, testimony: Testimony) -> list[Event]:
    """A worker whose lock or connection is still there keeps its leases. After a while it may be frozen."""
    silent = dict[str, datetime](log.rows("silent_workers", cutoff=log.cutoff))
    with reaching(log.store, "read"):
        alive = log.store.alive_among(silent) if silent else set()
    if frozen := sorted(worker for worker in alive if silent[worker] < log.cutoff - SILENCE):
        testimony.doubts.append(
            f"The worker {_some(frozen)} is alive but sends no heartbeat. "
            "A task may hold the interpreter lock, or the process is stopped or cannot write."
        )
    # Dated alike at each audit, so that one which is killed seems to have seen no row that is then gone.
    until = log.cutoff + timedelta(seconds=1)
    return [Event("heartbeat", silent[worker], worker_id=worker, lease_expires_at=until) for worker in alive]


def _unwitnessed(log: Log) -> list[Event]:
    """A job that an unrecorded consumer seemed to take may have been purged, so its notice leaves an incident."""
    events = []
    for name, last in log.rows("presumed_taken", since=log.cutoff - NOTICE):
        event = dropped(f"unrecorded:{name}/{last.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}", last + NOTICE)
        # No other job's loss is put in doubt by it.
        event.available_at = _NEVER
        events.append(event)
    return events


def _doubt_coverage(log: Log, testimony: Testimony, has_broker: bool) -> None:
    ((has_publishes, _, has_rows),) = log.rows("coverage")
    if not has_rows:
        testimony.doubts.append(f"No recorder has written to {printable(log.store.name)}.")
    if producers := log.unrecorded_producers:
        names = (f"{task or 'jobs'}{f' on {host}' if host else ''}" for task, host in producers)
        # A store may be meant for runs alone.
        (testimony.doubts if has_publishes or has_broker else testimony.notes).append(
            f"The producer of {_some(names)} has no recorder, so a loss before the start of a run cannot be seen."
        )
    if consumers := [name for (name,) in log.rows("unrecorded_consumers", since=log.cutoff - NOTICE)]:
        testimony.doubts.append(
            f"The consumer {_some(consumers)} has no recorder. Jobs have left the broker with no run recorded, "
            "and whether it finished them cannot be seen."
        )


def _some(names: Iterable[str]) -> str:
    shown = [printable(name) for name in names]
    return ", ".join(shown[:3]) + (f" and {len(shown) - 3:,} more" if shown[3:] else "")
