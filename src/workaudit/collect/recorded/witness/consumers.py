"""Which consumers have no recorder. A job that one of them takes leaves the broker just as a lost one does."""

from datetime import datetime

from workaudit.collect.recorded.log import Log
from workaudit.collect.recorded.witness.base import ANY_QUEUE, Witness
from workaudit.record.event import Event, now


class Strangers:
    """By queue, from what the broker lists now and what earlier audits have seen."""

    def __init__(self, witness: Witness, log: Log) -> None:
        self.names = _unrecorded(witness, log)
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

    def have_left(self, queue: str) -> bool:
        return not self.names.keys() & {queue, ANY_QUEUE}


def _unrecorded(witness: Witness, log: Log) -> dict[str, str]:
    has_run = dict[str, bool](log.rows("places"))
    ((_, has_run[ANY_QUEUE], _),) = log.rows("coverage")
    serving = log.rows("serving", cutoff=log.cutoff)
    names = {}
    for queue, consumers in witness.consumers(has_run.keys() - {ANY_QUEUE}).items():
        known = [(node, is_alive) for node, queues, is_alive in serving if queue in (ANY_QUEUE, *(queues or ()))]
        alive = [node for node, is_alive in known if is_alive]
        # Only Celery's workers say that they serve. Any other library's are known once one has run a job.
        if len(consumers.hosts) > len(alive) and (known or not has_run[queue]):
            names[queue] = ", ".join(sorted(consumers.nodes - set(alive) if consumers.nodes else set(consumers.hosts)))
    return {queue: name for queue, name in names.items() if name}
