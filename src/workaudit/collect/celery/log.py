"""What record_acceptance has logged, as rows for the ledgers of a cut of the broker."""

from collections.abc import Iterable, Iterator, Set
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from workaudit.collect.recorded.log import Events, scratch_database
from workaudit.collect.snapshot import Row

_CRASH_LOOP_RUNS = 5
_STORIES = """
    with runs as (
        select
            work_id,
            list(distinct {'at': occurred_at, 'attempt_id': attempt_id}) filter (event = 'completed') as completions,
            max({'at': occurred_at, 'event': event, 'attempt': attempt_id, 'worker': worker_id}) as latest,
            max(lease_expires_at) as lease_expires_at,
            count(distinct attempt_id) filter (event = 'started')
            - count(distinct occurred_at) filter (event not in ('started', 'completed')) as unended_runs
        from events where event in ('started', 'retried') or is_ending(event)
        group by work_id
    )
    select
        work_id, task, queue, accepted_at, entered_at, state = 'waiting', completions, latest.event, latest.at,
        latest.attempt, latest.worker, greatest(lease_expires_at, alive_until), coalesce(unended_runs, 0)
    from ids left join runs using (work_id) left join workers on latest.worker = workers.worker_id
"""
# Nothing can be published while the broker is down, so an outage of this log hides nothing.
_DROPS = "select work_id, occurred_at from events where event = 'events_dropped' and work_id not like 'outage:%'"


class Story(NamedTuple):
    work_id: str
    task: str | None
    queue: str | None
    accepted_at: datetime | None
    entered_at: datetime | None
    is_waiting: bool
    completions: list[dict[str, Any]] | None
    # Its latest start, retry or ending.
    event: str | None
    happened_at: datetime | None
    attempt_id: str | None
    worker_id: str | None
    lease_expires_at: datetime | None
    unended_runs: int


class Stories:
    """The log is read after the cut, so its tasks may have moved on since."""

    def __init__(self, entries: Iterable[tuple[datetime, bytes]], cutoff: datetime, in_broker: Set[str | None]) -> None:
        self._cutoff, self._in_broker = cutoff, in_broker
        with scratch_database() as db:
            log = Events(db)
            log.add(entries)
            log.summarise()
            self.by_id = {row[0]: Story(*row) for row in db.sql(_STORIES).fetchall()}
            self._drops, self._unpublished = db.sql(_DROPS).fetchall(), log.never_published()
            ((first_at, queues),) = db.sql("select min(occurred_at), list(distinct queue) from events").fetchall()
        self.queues: set[str] = set(filter(None, queues or ()))
        self.exists = first_at is not None
        since = min(first_at or cutoff, cutoff)
        self.complete_since: datetime = max([since, *(at for _, at in self._drops)])
        # Work may be older than the log, whose oldest entries go as new ones come.
        self.trust_before = since + max(timedelta(hours=1), (cutoff - since) / 2)

    def has_run(self, work_id: str | None) -> bool:
        return bool(work_id in self.by_id and self.by_id[work_id].event)

    def accepted(self) -> Iterator[Row]:
        for story in self.by_id.values():
            on_trust = story.happened_at if story.happened_at and story.happened_at < self.trust_before else None
            if at := story.accepted_at or (on_trust and min(on_trust, self._cutoff)):
                yield {"work_id": story.work_id, "accepted_at": at, "task": story.task, "queue": story.queue}
        for work_id, task, due_at in self._unpublished:
            yield {"work_id": work_id, "accepted_at": due_at, "task": task}
        # A drop is an id of its own, from just before the log is complete again: UNVERIFIABLE until it is resolved.
        for work_id, at in self._drops:
            yield {"work_id": work_id, "accepted_at": at - timedelta(seconds=1), "task": "recorder"}

    def entered_at(self, work_id: str | None) -> datetime | None:
        story = self.by_id.get(work_id or "")
        return min(story.entered_at, self._cutoff) if story and story.entered_at else None

    def crash_loops(self) -> Iterator[Row]:
        for story in self.by_id.values():
            if story.unended_runs >= _CRASH_LOOP_RUNS and story.event == "started" and not story.completions:
                cause = f"a crash loop: started {story.unended_runs} times, and never ended"
                yield {"work_id": story.work_id, "task": story.task, "queue": story.queue, "stranded": cause}

    def terminal(self) -> Iterator[Row]:
        for story in self.by_id.values():
            is_out = story.work_id not in self._in_broker
            for completion in story.completions or ():
                if is_out or completion["at"] <= self._cutoff:
                    yield self._ending(story, "completed", completion["at"], completion["attempt_id"])
            if is_out and not story.completions and story.event in ("failed", "cancelled", "abandoned"):
                assert story.happened_at
                if not (story.is_waiting and story.entered_at and story.entered_at <= self._cutoff):
                    yield self._ending(story, story.event, story.happened_at, story.attempt_id)

    def lease(self, work_id: str | None, delivered_at: datetime | None = None) -> Row | None:
        """The run that was under way at the cutoff, unless the broker has delivered the task again since."""
        story = self.by_id.get(work_id or "")
        if not (story and story.happened_at) or (delivered_at and delivered_at > story.happened_at):
            return None
        if story.event == "started":
            expires_at = story.lease_expires_at
        elif story.event == "retried" and story.happened_at > self._cutoff:
            expires_at = story.happened_at
        else:
            return None
        return {
            "work_id": work_id,
            "attempt_id": story.attempt_id,
            "worker_id": story.worker_id,
            "leased_at": min(story.happened_at, self._cutoff),
            "lease_expires_at": expires_at,
            "task": story.task,
        }

    def _ending(self, story: Story, outcome: str, at: datetime, attempt_id: object) -> Row:
        return {
            "work_id": story.work_id,
            "attempt_id": attempt_id,
            "outcome": outcome,
            "recorded_at": min(at, self._cutoff),
            "authorized_by": "celery" if outcome == "cancelled" else None,
            "task": story.task,
        }
