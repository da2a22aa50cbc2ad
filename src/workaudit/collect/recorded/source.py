"""A recorder's log as a source: read it, add what the broker shows, and trim it once it has been audited."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from workaudit.collect.recorded.log import LATE, SQL, Log, log_of, reaching
from workaudit.collect.recorded.witness.compare import Testimony, question
from workaudit.collect.recorded.witness.kinds import witness_at
from workaudit.errors import WorkauditError
from workaudit.record import presence
from workaudit.record.event import Event, as_lines, now
from workaudit.record.stores import store_at
from workaudit.text import printable

KEEP_SECONDS = 86400
_NO_WITNESS = "No `broker:` is given, so a job that vanishes from its queue shows only once it is overdue to start."


@dataclass(frozen=True)
class Recorded:
    # One Parquet file, under the event log's own column names.
    path: Path
    cutoff: datetime
    late_seconds: float
    blind_spot: str | None
    note: str | None
    first_arrival: datetime | None


def read(location: str | Path, broker: str | None, scratch: Path, *, broker_lag: float | None = None) -> Recorded:
    with log_of(store_at(location)) as log:
        testimony = Testimony(notes=[_NO_WITNESS])
        if broker:
            try:
                testimony = question(witness_at(broker), log, broker_lag)
            except WorkauditError as error:
                testimony = Testimony(doubts=[f"The broker was not heard: {error}"])
        due = log.never_published()
        testimony.events += [Event("accepted", due_at, work_id, task) for work_id, task, due_at in due]
        _doubt_silent_workers(log, testimony)
        _append(log, testimony)
        path = scratch / "recorded.parquet"
        log.db.sql(SQL["log"]).write_parquet(str(path))
        ((first_arrival,),) = log.rows("first_arrival")
    doubts, notes = " ".join(testimony.doubts), " ".join(testimony.notes)
    return Recorded(
        path,
        log.cutoff,
        LATE.total_seconds(),
        doubts or None,
        notes or None,
        first_arrival and first_arrival.astimezone(UTC),
    )


def trim(location: str | Path, before: datetime, owed: Collection[str] = ()) -> None:
    """Remove the ids that were over by `before`, other than those that are `owed` an answer."""
    with log_of(store_at(location)) as log:
        kept = log.db.execute(SQL["kept"], {"before": before, "owed": list(owed)})
        with reaching(log.store, "trim"):
            while lines := kept.fetchmany(2000):
                log.store.append("".join(f"{line}\n" for (line,) in lines).encode())
            log.store.append(as_lines([Event("heartbeat", now(), worker_id="workaudit-trim", available_at=before)]))
            log.store.delete_before(before)


def _doubt_silent_workers(log: Log, testimony: Testimony) -> None:
    """One that is alive may be busy or frozen, so its jobs are neither lost nor well."""
    if not presence.folder_of(log.store):
        return
    silent = [worker_id for (worker_id,) in log.rows("silent_workers", cutoff=log.cutoff)]
    if alive := sorted(presence.alive_among(log.store, silent)):
        until = now() + timedelta(seconds=1)
        testimony.events += [Event("heartbeat", log.cutoff, worker_id=one, lease_expires_at=until) for one in alive]
        others = f", like {len(alive) - 1:,} more," if alive[1:] else ""
        testimony.doubts.append(
            f"The worker {printable(alive[0])}{others} is alive but sends no heartbeat. "
            "A task may hold the interpreter lock, or the process is stopped or cannot write."
        )


def _append(log: Log, testimony: Testimony) -> None:
    """What was seen goes into the store too, so that a finding outlasts the moment when the queue was empty."""
    if not testimony.events:
        return
    lines = as_lines(testimony.events)
    log.add([(now(), lines)])
    try:
        with reaching(log.store, "write to"):
            log.store.append(lines)
    except WorkauditError as error:
        testimony.doubts.append(f"What the broker showed will be forgotten: {error}")
