"""RQ's jobs and entries as ledger rows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from workaudit.collect.options import Options
from workaudit.collect.reading import FOREVER_SECONDS
from workaudit.collect.redis.server import Attempts, instant
from workaudit.collect.rq.jobs import ENDED, ENDED_IN, LISTS, OPEN_STATUSES, Entry, Job, result_time
from workaudit.collect.snapshot import Row

DEFAULT_RESULT_TTL = 500
OUTCOMES = {"finished": "completed", "failed": "failed", "canceled": "cancelled"}


class Ledgers:
    def __init__(
        self, cutoff: datetime, jobs: dict[str, Job], entries: dict[str, list[Entry]], options: Options
    ) -> None:
        self.cutoff, self.jobs, self.entries = cutoff, jobs, entries
        self._reuse_after_seconds = options.reuse_after_seconds
        self._open: defaultdict[str, list[Entry]] = defaultdict(list)
        self._ended: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        for name, mentions in entries.items():
            for entry in mentions:
                if entry.place in ENDED:
                    self._ended[name][entry.place] = entry
                else:
                    self._open[name].append(entry)
        self.result_ttl = self._workers_result_ttl() if options.retention is None else options.retention

    def accepted(self) -> Iterator[Row]:
        for name, job in self.jobs.items():
            was_enqueued = name in self.entries or job.status not in ("created", "")
            yield self._row(name, accepted_at=self._past(job.created_at), acknowledged=was_enqueued)
        # A registry keeps an id after its hash has expired or been evicted, and a cancelled id for ever.
        for name, ended in self._ended.items():
            if name not in self.jobs:
                yield self._row(name, accepted_at=min(map(self._ended_by, ended.values())))

    def queued(self) -> Iterator[Row]:
        attempts, orphans = Attempts(), self._orphans()
        for name in self._open:
            job = self.jobs.get(name)
            for entry in self._live(name):
                if entry.place == "wip":
                    continue
                row = self._row(name, attempt_id=attempts.name(name, entry.key))
                if not job:
                    row["stranded"] = f"{entry.key} lists it, but its data expired (ttl) or was deleted or evicted."
                elif entry.place == "intermediate":
                    row["stranded"] = "A worker took it from its queue and never started it."
                elif entry.place == "deferred":
                    row["stranded"] = orphans.get(name)
                # Waiting on another job or on a rate limit has no time, so it is not starving.
                if job and entry.place in LISTS:
                    row["enqueued_at"] = self._past(job.enqueued_at)
                elif entry.place in ("scheduled", "scheduler"):
                    row["available_at"] = instant(entry.score)
                yield row
        for name, job in self.jobs.items():
            if name not in self._open and job.status in OPEN_STATUSES:
                yield self._row(name, stranded=f"Its status is {job.status}, but no queue or registry holds it.")

    def leased(self) -> Iterator[Row]:
        for name in self._open:
            job = self.jobs.get(name)
            for entry in self._live(name):
                if entry.place == "wip":
                    yield self._row(
                        name,
                        attempt_id=entry.execution_id or None,
                        worker_id=(job and job.worker_name) or None,
                        leased_at=self._past(job.started_at) if job else None,
                        lease_expires_at=instant(entry.score),
                    )

    def terminal(self) -> Iterator[Row]:
        for name, job in self.jobs.items():
            if name in self._ended or name not in self._open or job.success_ids:
                yield from self._endings(name, job)
        for name, ended in self._ended.items():
            if name not in self.jobs:
                # With the hash gone, a failure or cancellation beside a success is taken to have come first.
                place = min(ended, key=ENDED.index)
                yield self._ending(name, place, self._ended_by(ended[place]))

    def _endings(self, name: str, job: Job) -> Iterator[Row]:
        ended = self._ended.get(name, {})
        is_open = name in self._open
        # RQ leaves an id in a registry when its job goes on, and can drop it before the hash expires.
        latest = ENDED_IN.get(job.status) if not is_open or ENDED_IN.get(job.status) in ended else None
        goes_on = self._is_recurring(name, job) and (is_open or latest != "finished")
        has_finished = "finished" in ended or latest == "finished"
        if latest == "canceled" and job.started_at and (is_open or (has_finished and not goes_on)):
            latest = None  # Too late to stop it.
        if latest == "failed" and goes_on and is_open:
            latest = None

        successes = job.successes(self.cutoff)
        if has_finished:
            at = result_time(successes[-1]) if successes else self._ended_at(job, ended.get("finished"))
            yield self._success(name, job, at, None, goes_on)
        if not self._is_recurring(name, job):
            # Cancelling a finished job takes it off the finished registry.
            for result in successes[:-1] if has_finished or job.status == "canceled" else successes:
                yield self._success(name, job, result_time(result), f"result {result}", goes_on=False)
        if latest == "failed":
            at = result_time(job.failure_id) if job.failure_id else self._ended_at(job, ended.get(latest))
            row = self._ending(name, latest, min(at, self.cutoff))
            # RQ 2.6 also gives up a job that has succeeded, if its lease was left behind. That is a second outcome.
            has_succeeded = (has_finished or bool(successes)) and not self._is_recurring(name, job)
            yield {**row, "outcome": "abandoned"} if job.was_abandoned and not has_succeeded else row
        elif latest == "canceled":
            yield self._ending(name, latest, self._ended_by(ended[latest]) if latest in ended else self.cutoff)
        elif not is_open and job.status not in (*ENDED_IN, *OPEN_STATUSES, "created", ""):
            yield self._row(name, outcome=f"rq:{job.status}", recorded_at=self._ended_at(job, None))

    def _success(self, name: str, job: Job, at: datetime, attempt: str | None, goes_on: bool) -> Row:
        created_at = self._past(job.created_at) or at
        is_reused = (created_at - at).total_seconds() > self._reuse_after_seconds
        reopened_at = created_at if is_reused else at if goes_on else None
        return {**self._ending(name, "finished", at), "attempt_id": attempt, "reopened_at": reopened_at}

    def _ending(self, name: str, place: str, at: datetime) -> Row:
        # RQ does not record who asked, only that it was done through the library.
        who = "rq" if place == "canceled" else None
        return self._row(name, outcome=OUTCOMES[place], recorded_at=at, authorized_by=who)

    def _row(self, name: str, **columns: Any) -> dict[str, Any]:
        columns["work_id"] = name
        if job := self.jobs.get(name):
            columns["task"], columns["queue"] = job.task or None, job.origin or None
            if job.result_ttl or job.failure_ttl:
                kept = min(_lifetime(job.result_ttl or self.result_ttl), _lifetime(job.failure_ttl or -1))
                columns["retention_seconds"] = min(kept, FOREVER_SECONDS)
        else:
            columns["queue"] = self.entries[name][0].queue
        return columns

    def _live(self, name: str) -> list[Entry]:
        """The open entries that are separate claims."""
        entries = self._open[name]
        if len(entries) == 1:
            return entries
        leases = [entry for entry in entries if entry.place == "wip"]
        if self._is_scheduled(name, self.jobs.get(name)):
            # rq-scheduler gives all of a job's runs one id. The one furthest along stands for them.
            return leases[:1] or [entry for entry in entries if entry.place != "scheduler"][:1]
        # A worker takes its lease just before it clears the hand-off list.
        return [entry for entry in entries if not (leases and entry.place == "intermediate")]

    def _is_scheduled(self, name: str, job: Job | None) -> bool:
        """After its last run, only the meta and the result_ttl that rq-scheduler set are left to show it."""
        if job and job.has_schedule and job.result_ttl:
            return True
        return name in self._open and any(entry.place == "scheduler" for entry in self._open[name])

    def _is_recurring(self, name: str, job: Job) -> bool:
        return bool(job.repeats_left) or self._is_scheduled(name, job)

    def _orphans(self) -> dict[str, str]:
        """Deferred jobs that nothing will release, each with the cause."""
        causes: dict[str, str] = {}
        children: defaultdict[str, list[str]] = defaultdict(list)
        for name, entries in self._open.items():
            if (job := self.jobs.get(name)) and all(entry.place == "deferred" for entry in entries):
                for parent in job.parents:
                    children[parent].append(name)
                if cause := self._never_released(job):
                    causes[name] = cause
        blocked = list(causes)
        for parent in blocked:
            for child in children[parent]:
                if child not in causes:
                    causes[child] = f"It waits for job {parent}, which can never run."
                    blocked.append(child)
        return causes

    def _never_released(self, job: Job) -> str | None:
        """RQ looks at a job's children only as it ends, and then passes over any other parent that is gone."""
        can_end = not job.parents
        for name in job.parents:
            parent = self.jobs.get(name)
            if not parent:
                continue
            if name in self._open or parent.status not in ENDED_IN:
                can_end = True
            elif parent.status != "finished" and (parent.status, job.allow_dependency_failures) != ("failed", "1"):
                return (
                    f"It waits for job {name}, whose status is {parent.status}. Requeue that job, or cancel this one."
                )
        if can_end:
            return None
        return f"It waits for job {job.parents[0]}, which is gone or ended without releasing it. Enqueue or cancel it."

    def _workers_result_ttl(self) -> float:
        """The workers' --results-ttl, which is stored nowhere but shows in when successes will be pruned."""
        kept = (
            _lifetime(ended["finished"].score) - ended_at.timestamp()
            for name, ended in self._ended.items()
            if "finished" in ended and (job := self.jobs.get(name)) and job.status == "finished"
            if not job.result_ttl and (ended_at := self._past(job.ended_at))
        )
        # In whole seconds, or every row that states it would differ from cut to cut.
        least = max(0, min(kept, default=DEFAULT_RESULT_TTL))
        return least if math.isinf(least) else math.floor(least)

    def _ended_at(self, job: Job, entry: Entry | None) -> datetime:
        return self._past(job.ended_at or job.started_at) or (self._ended_by(entry) if entry else self.cutoff)

    def _ended_by(self, entry: Entry) -> datetime:
        """A score is when the entry expires, or for a cancellation when it was made."""
        return min(instant(entry.score), self.cutoff)

    def _past(self, text: str) -> datetime | None:
        """A time from a worker's clock, which may run ahead. What the cut saw had happened by the cutoff."""
        try:
            return min(datetime.fromisoformat(text), self.cutoff)
        except (TypeError, ValueError):
            return None


def _lifetime(ttl: str | float) -> float:
    return float(ttl) if float(ttl) >= 0 else float("inf")
