"""Look in the broker for each id that the log shows as waiting, and turn what is seen into events."""

import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from workaudit.collect.recorded.log import LATE, Log
from workaudit.collect.recorded.witness.base import Holding, Witness
from workaudit.collect.recorded.witness.consumers import Strangers
from workaudit.record.event import Event, now
from workaudit.text import printable

# A message is in no list while it moves, and a count may dip. So a look that leaves something out is repeated.
LOOKS, PAUSE_SECONDS = 3, 0.7
# A sighting restarts the wait that `start_within` limits. It is written no oftener than this.
_VOUCH_EVERY = timedelta(minutes=10)


@dataclass
class Testimony:
    events: list[Event] = field(default_factory=list)
    # Sentences. A doubt keeps the source from being green.
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Entry(NamedTuple):
    """A job whose message should be in the broker: it waits, or runs and has yet to acknowledge it."""

    work_id: str
    since: datetime
    held_in: list[str] | None
    is_running: bool
    runs: int
    expires_at: datetime | None
    runnable_at: datetime
    seen_at: datetime | None
    was_absent: bool

    @property
    def stay(self) -> tuple[str, datetime, bool]:
        return self.work_id, self.since, self.is_running

    @property
    def known_there_at(self) -> datetime:
        return max(self.since, self.seen_at or self.since)


@dataclass
class _Queue:
    places: tuple[str, ...]
    entries: list[Entry]
    held: Holding = field(default_factory=Holding)

    def look(self, witness: Witness) -> None:
        """Keep the most that this look and the earlier ones have shown."""
        wanted, before = {entry.work_id for entry in self.entries if not entry.is_running} - self.held.ids, self.held
        found = witness.look(self.places, wanted, min(entry.since for entry in self.unseen or self.entries))
        most = max(found, before, key=lambda held: held.unnamed)
        self.held = replace(most, ids=before.ids | found.ids, taken={**before.taken, **found.taken})

    @property
    def unseen(self) -> list[Entry]:
        return [e for e in self.entries if not (e.is_running or e.was_absent or e.work_id in self.held.ids)]

    @property
    def running(self) -> int:
        return sum(entry.is_running for entry in self.entries)

    @property
    def room(self) -> int:
        """How many messages of unknown id could be of waiting jobs."""
        return self.held.unnamed - min(self.running, self.held.in_flight)


def question(witness: Witness, log: Log, lag_seconds: float | None = None) -> Testimony:
    began, testimony = log.cutoff, Testimony()
    shown_by = began - timedelta(seconds=witness.lag_seconds if lag_seconds is None else lag_seconds)
    by_places: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in _entries(log):
        if entry.since <= shown_by:
            by_places[tuple(entry.held_in or ())].append(entry)
    if unplaced := sum(not entry.is_running for entry in by_places.pop((), [])):
        testimony.notes.append(f"{unplaced:,} waiting jobs do not say where the broker holds them.")
    queues = [_Queue(places, entries) for places, entries in by_places.items()]
    strangers, doubted = Strangers(witness, log), queues
    for look in range(LOOKS):
        time.sleep(PAUSE_SECONDS if look and doubted else 0)
        for queue in doubted:
            queue.look(witness)
        doubted = [queue for queue in doubted if len(queue.unseen) > queue.room]
    if doubted or strangers.are_new:
        # Only what was there before the looks, and still is after them, must have been there throughout.
        time.sleep(LATE.total_seconds())
        log.read()
        still = {entry.stay for entry in _entries(log)}
        for queue in queues:
            queue.entries = [entry for entry in queue.entries if entry.stay in still]
        # That one has gone is believed only from before the looks.
        if (again := Strangers(witness, log)).names or strangers.are_new:
            strangers = again

    testimony.events += strangers.news()
    settling = witness.settling_seconds if lag_seconds is None else min(lag_seconds, witness.settling_seconds)
    emptied = _emptied(testimony, log, queues, began) if settling else {}
    for queue in queues:
        is_settled = not settling or (now() - emptied.get(queue.places[0], now())).total_seconds() >= settling
        _vouch(testimony, queue, strangers, began)
        _account_for_unseen(testimony, queue, strangers, witness, began, is_settled)
    return testimony


def _entries(log: Log) -> list[Entry]:
    return [Entry(*row) for row in log.rows("in_broker", cutoff=log.cutoff)]


def _emptied(testimony: Testimony, log: Log, queues: list[_Queue], at: datetime) -> dict[str, datetime]:
    """Since when each queue has seemed to hold none of the jobs that wait for it."""
    last = {(event, queue): seen_at for event, queue, seen_at, _ in log.rows("sightings")}
    before = {
        queue: seen_at
        for (event, queue), seen_at in last.items()
        if event == "queue_emptied" and seen_at >= last.get(("queue_filled", queue), seen_at)
    }
    empty = {queue.places[0] for queue in queues if queue.unseen and not queue.room}
    testimony.events += [Event("queue_emptied", at, queue=queue) for queue in empty - before.keys()]
    testimony.events += [Event("queue_filled", at, queue=queue) for queue in before.keys() - empty]
    return {queue: before.get(queue, at) for queue in empty}


def _vouch(testimony: Testimony, queue: _Queue, strangers: Strangers, at: datetime) -> None:
    """Only a message that was seen by name. A count could be of others."""
    place = queue.places[0]
    for entry in (entry for entry in queue.entries if entry.work_id in queue.held.ids):
        is_due = max(entry.runnable_at, entry.known_there_at) < at - _VOUCH_EVERY
        if entry.was_absent or is_due:
            testimony.events.append(Event("heartbeat", at, entry.work_id))
        if strangers.have_left(place) and strangers.at(place, entry.known_there_at):
            testimony.events.append(Event("heartbeat", strangers.listed_at, entry.work_id))


def _account_for_unseen(
    testimony: Testimony, queue: _Queue, strangers: Strangers, witness: Witness, at: datetime, is_settled: bool
) -> None:
    held, place, owed = queue.held, queue.places[0], []
    is_empty = not queue.room and is_settled
    gone = [(entry.since, entry.runnable_at) for entry in queue.unseen if entry.work_id not in held.taken]
    # Where counts must settle, as on SQS, messages also overtake each other.
    hidden = strangers.deduce(place, gone, not witness.settling_seconds) if gone and held.hides_consumers else None
    for entry in queue.unseen:
        taker = held.taken.get(entry.work_id) if not entry.runs else None
        stranger = None if entry.work_id in held.stranded else strangers.at(place, entry.known_there_at) or hidden
        if held.dead_after and entry.runs >= held.dead_after and held.in_flight <= queue.running:
            testimony.events.append(Event("failed", at, entry.work_id))
        elif witness.discards and entry.expires_at and entry.expires_at < at + timedelta(minutes=1):
            testimony.events += [Event("cancelled", at, entry.work_id)] if is_empty and entry.expires_at < at else []
        elif taker or (stranger and is_empty):
            presumed = None if taker else {"presumed": "true"}
            testimony.events.append(
                Event("unrecorded", at, entry.work_id, worker_id=stranger or taker, labels=presumed)
            )
        else:
            owed.append((entry, stranger))
    if is_empty:
        testimony.events += [Event("absent", at, entry.work_id) for entry, _ in owed]
    elif owed and not queue.room:
        testimony.notes.append(f"{printable(place)} seems empty. If it stays so, {len(owed):,} jobs will be MISSING.")
    elif len(owed) > queue.room:
        where = f"{printable(place)} at {witness.name}"
        if stranger := next((stranger for _, stranger in owed if stranger), None):
            doubt = f"The consumer {printable(stranger)} has no recorder, and may have taken jobs from {where}."
        else:
            doubt = (
                f"At least {len(owed) - queue.room:,} jobs are lost: {len(owed):,} are waiting, and {where} holds "
                f"{queue.room:,}. They will be named once it is empty."
            )
        testimony.doubts.append(doubt)
