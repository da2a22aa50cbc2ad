"""Which consumers have no recorder. A job that one of them takes leaves the broker just as a lost one does."""

from collections.abc import Sequence
from datetime import datetime

from workaudit.collect.recorded.log import LATE, NOTICE, Log
from workaudit.collect.recorded.witness.base import ANY_QUEUE, Witness, someone_at
from workaudit.record.event import Event, now


class Strangers:
    """By queue, from what the broker lists now and what earlier audits have seen."""

    def __init__(self, witness: Witness, log: Log) -> None:
        self._log, self.names = log, _unrecorded(witness, log)
        # They may have taken any job that was published by now.
        self.listed_at = now()
        self._last = {(event, queue): (at, name) for event, queue, at, name in log.rows("sightings")}

    def _earlier(self, queue: str) -> tuple[str | None, datetime | None]:
        """The last that were seen, and when they were first found to have gone."""
        came, name = self._last.get(("consumer_unrecorded", queue), (None, None))
        went, _ = self._last.get(("consumers_recorded", queue), (None, None))
        return name, went if came and went and went > came else None

    @property
    def are_new(self) -> bool:
        return any(event.event == "consumer_unrecorded" for event in self.news())

    def news(self) -> list[Event]:
        at = self.listed_at
        before = {queue: self._earlier(queue) for event, queue in self._last if event == "consumer_unrecorded"}
        present = {queue: name for queue, (name, went) in before.items() if not went}
        events = [Event("consumers_recorded", at, queue=queue) for queue in present.keys() - self.names.keys()]
        changed = self.names.items() - present.items()
        return events + [Event("consumer_unrecorded", at, queue=queue, worker_id=name) for queue, name in changed]

    def at(self, queue: str, known_there_at: datetime) -> str | None:
        """Who may have taken a job since it was last known to be in the queue."""
        for scope in (queue, ANY_QUEUE):
            name, went = self._earlier(scope)
            if name := self.names.get(scope) or (name if not went or known_there_at < went else None):
                return name
        return None

    def deduce(self, place: str, gone: Sequence[tuple[datetime, datetime]], is_ordered: bool) -> str | None:
        """A consumer that the broker hides, given when each job that is `gone` was published and could first run.

        One purge cannot take a job, spare the next, and take a later one too. Once seen, it is expected for a while.
        """
        name, log = someone_at(place), self._log
        after, before = min(due for _, due in gone) + LATE, max(since for since, _ in gone) - LATE
        spared = log.rows("spared", place=place, after=after, before=before, is_ordered=is_ordered)
        return name if spared or (name,) in log.rows("unrecorded_consumers", since=log.cutoff - NOTICE) else None

    def have_left(self, queue: str) -> bool:
        return not self.names.keys() & {queue, ANY_QUEUE}


def _unrecorded(witness: Witness, log: Log) -> dict[str, str]:
    has_run = dict[str, bool](log.rows("places"))
    ((_, has_run[ANY_QUEUE], _),) = log.rows("coverage")
    serving = log.rows("serving", cutoff=log.cutoff)
    names = {}
    for queue, (hosts, nodes, are_named) in witness.consumers(has_run.keys() - {ANY_QUEUE}).items():
        known = [ours for ours, queues in serving if are_named or (queues and queue in (ANY_QUEUE, *queues))]
        recorded = [node for ours in known for node in ours]
        # A library whose workers do not say that they serve is known to be recorded once one has run a job.
        if (are_named or len(hosts) > len(recorded)) and (known or not has_run[queue]):
            names[queue] = ", ".join(sorted({*(nodes or hosts)} - {*recorded}))
    return {queue: name for queue, name in names.items() if name}
