"""Look in the broker for each id that the log shows as waiting, and turn what is seen into events."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from workaudit.collect.recorded.log import LATE, Log
from workaudit.collect.recorded.witness.base import Holding, Witness
from workaudit.record.event import Event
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


class Waiting(NamedTuple):
    work_id: str
    since: datetime
    held_in: list[str] | None
    runs: int
    expires_at: datetime | None
    # When `start_within` last began, or will.
    fresh_at: datetime
    was_absent: bool


def question(witness: Witness, log: Log, lag_seconds: float | None = None) -> Testimony:
    began, testimony = log.cutoff, Testimony()
    shown_by = began - timedelta(seconds=witness.lag_seconds if lag_seconds is None else lag_seconds)
    waiting = [entry for entry in _waiting(log) if entry.since <= shown_by]
    if unplaced := sum(not entry.held_in for entry in waiting):
        testimony.notes.append(f"{unplaced:,} waiting jobs do not say where the broker holds them.")
    queues: defaultdict[tuple[str, ...], list[Waiting]] = defaultdict(list)
    for entry in waiting:
        if entry.held_in:
            queues[tuple(entry.held_in)].append(entry)

    held = dict.fromkeys(queues, Holding())
    doubted = list(queues)
    for look in range(LOOKS):
        time.sleep(PAUSE_SECONDS if look and doubted else 0)
        for places in doubted:
            held[places] = _look(witness, places, queues[places], held[places])
        doubted = [places for places in doubted if len(_unseen(queues[places], held[places])) > held[places].unnamed]
    if doubted:
        # Only what was waiting before the looks, and still is after them, must have been there throughout.
        time.sleep(LATE.total_seconds())
        log.read()
        still = {(entry.work_id, entry.since) for entry in _waiting(log)}
        queues.update(
            {places: [e for e in entries if (e.work_id, e.since) in still] for places, entries in queues.items()}
        )
    for places, entries in queues.items():
        _testify(testimony, entries, held[places], began, f"{printable(places[0])} at {witness.name}")
    return testimony


def _waiting(log: Log) -> list[Waiting]:
    return [Waiting(*row) for row in log.rows("waiting")]


def _unseen(entries: list[Waiting], held: Holding) -> list[Waiting]:
    return [entry for entry in entries if entry.work_id not in held.ids and not entry.was_absent]


def _look(witness: Witness, places: tuple[str, ...], entries: list[Waiting], before: Holding) -> Holding:
    """The most that this look and the earlier ones have shown."""
    ids, unnamed, dead_after = set(before.ids), 0, None
    wanted = {entry.work_id for entry in entries} - ids
    for place in places:
        holding = witness.look(place, wanted)
        ids |= holding.ids
        wanted -= holding.ids
        unnamed, dead_after = unnamed + holding.unnamed, dead_after or holding.dead_after
    return Holding(ids, max(unnamed, before.unnamed), dead_after)


def _testify(testimony: Testimony, entries: list[Waiting], held: Holding, at: datetime, where: str) -> None:
    # Only a message that was seen by name is vouched for. A count could be of others.
    for entry in entries:
        if entry.work_id in held.ids and (entry.was_absent or entry.fresh_at < at - _VOUCH_EVERY):
            testimony.events.append(Event("heartbeat", at, entry.work_id))
    owed = []
    for entry in _unseen(entries, held):
        if held.dead_after and entry.runs >= held.dead_after:
            testimony.events.append(Event("failed", at, entry.work_id))
        elif not (entry.expires_at and entry.expires_at < at + timedelta(minutes=1)):
            owed.append(entry)
        elif not held.unnamed and entry.expires_at < at:
            testimony.events.append(Event("cancelled", at, entry.work_id))
    if not held.unnamed:
        testimony.events += [Event("absent", at, entry.work_id) for entry in owed]
    elif len(owed) > held.unnamed:
        testimony.doubts.append(
            f"At least {len(owed) - held.unnamed:,} jobs are lost: {len(owed):,} are waiting, and {where} holds "
            f"{held.unnamed:,}. They will be named once it is empty."
        )
