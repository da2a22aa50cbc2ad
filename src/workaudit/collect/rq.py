"""Read RQ's keys. RQ's own API is no use here: listing a registry fails or retries its expired jobs."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from workaudit.collect.reading import FINDINGS, HINTS, Reading, horizon
from workaudit.collect.redis_server import Attempts, Contents, Server, instant
from workaudit.collect.snapshot import Row, SnapshotFolder
from workaudit.evidence.schema import ACCEPTED, LEASED, QUEUED, TERMINAL

DEFAULT_RESULT_TTL = 500
WAITING = ("scheduled", "deferred", "ready")
# A registry's or a status's name: its outcome.
OUTCOMES = {"finished": "completed", "failed": "failed", "stopped": "failed", "canceled": "cancelled"}
ENDED = ("finished", "failed", "canceled")
REGISTRIES = (*WAITING, "wip", *ENDED)
OPEN_STATUSES = {"created", "queued", "started", "deferred", "scheduled", "rate_limited", "ready_to_enqueue"}


class Job(NamedTuple):
    """The fields of a job's hash that are read. None of them holds arguments, results or tracebacks."""

    status: str
    created_at: str
    enqueued_at: str
    started_at: str
    ended_at: str
    worker_name: str
    result_ttl: str
    failure_ttl: str
    repeats_left: str


class Entry(NamedTuple):
    """One mention of a job id in a list or a registry."""

    place: str
    key: str
    score: str = ""
    execution_id: str = ""


def read(server: Server, prefix: str, retention_seconds: float | None, folder: SnapshotFolder) -> Reading:
    job_prefix = f"{prefix}:job:"
    with server.session():
        job_ids, places = _survey(server, prefix)
        # Hashes are read outside the cut, to keep it short: first all of them, then those that have moved on.
        jobs = {name: Job(*row) for name, row in server.hashes(job_prefix, job_ids, Job._fields)}
        contents = server.cut(list(places), "ids")
        entries = _entries(contents, places)
        moved = [name for name in jobs.keys() | entries.keys() if _has_moved(jobs.get(name), entries.get(name))]
        for name in moved:
            if name not in entries:
                del jobs[name]
        jobs.update((name, Job(*row)) for name, row in server.hashes(job_prefix, moved, Job._fields))
    cut = contents.cut
    state = _State(cut.cutoff_at, jobs, entries)
    retention = state.default_result_ttl() if retention_seconds is None else retention_seconds
    cut.terminal_complete_since = horizon(cut.cutoff_at, retention)
    if state.unknown_statuses:
        cut.notes.append(f"{len(state.unknown_statuses):,} job(s) have a status that is not one of RQ's.")
    folder.write_rows(ACCEPTED, state.accepted())
    folder.write_rows(QUEUED, state.queued())
    folder.write_rows(LEASED, state.leased())
    folder.write_rows(TERMINAL, state.terminal())
    folder.write_rows(HINTS, state.hints(retention))
    nothing = f"Redis at {server.name} has no RQ keys under '{prefix}:'. Check the database number and --prefix."
    return Reading(cut, set(FINDINGS), nothing_found=None if places or jobs else nothing, cut_by=contents.taken_by)


def _survey(server: Server, prefix: str) -> tuple[set[str], dict[str, str]]:
    """The ids that have a hash, and for each key that can hold ids, the kind of place it is."""
    job_ids, queues, limits = set(), set(), set()
    for key in server.scan(f"{prefix}:"):
        kind, _, name = key.partition(":")
        if kind == "job":
            job_ids.add(name)
        elif kind in REGISTRIES or (kind == "queue" and ":intermediate:first_seen:" not in name):
            queues.add(name.removesuffix(":intermediate"))
        elif kind == "rl" and name.endswith(":rate_limited"):
            limits.add(name.removesuffix(":rate_limited"))
    # An empty list has no key, and may be filled before the cut.
    queues |= {key.removeprefix(f"{prefix}:queue:") for key in server.client.smembers(f"{prefix}:queues")}
    limits |= server.client.smembers(f"{prefix}:rl-keys")
    places = {f"{prefix}:rl:{limit}:rate_limited": "rate_limited" for limit in limits}
    for queue in sorted(queues):
        places[f"{prefix}:queue:{queue}"] = "queue"
        places[f"{prefix}:queue:{queue}:intermediate"] = "intermediate"
        places.update({f"{prefix}:{registry}:{queue}": registry for registry in REGISTRIES})
    return job_ids, places


def _entries(contents: Contents, places: dict[str, str]) -> dict[str, list[Entry]]:
    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    for key, place in places.items():
        if place in ("queue", "intermediate"):
            entry = Entry(place, key)
            for name in contents.items(key):
                entries[name].append(entry)
        else:
            for member, score in contents.scores(key):
                name, _, execution_id = member.partition(":") if place == "wip" else (member, "", "")
                entries[name].append(Entry(place, key, score, execution_id))
    return dict(entries)


def _has_moved(job: Job | None, entries: list[Entry] | None) -> bool:
    if not job or not entries or len(entries) > 1:
        return True
    return job.status != ("queued" if entries[0].place == "queue" else entries[0].place)


class _State:
    """RQ's jobs and entries as ledger rows."""

    def __init__(self, cutoff: datetime, jobs: dict[str, Job], entries: dict[str, list[Entry]]) -> None:
        self.cutoff, self.jobs, self.entries = cutoff, jobs, entries
        known = OPEN_STATUSES | OUTCOMES.keys()
        self.unknown_statuses = {name: job.status or "" for name, job in jobs.items() if job.status not in known}

    def accepted(self) -> Iterator[Row]:
        for name, job in self.jobs.items():
            yield {
                "work_id": name,
                "accepted_at": self._past(job.created_at),
                "acknowledged": job.status != "created",
            }
        # A registry keeps an id for a while after its hash has expired, and a cancelled id for ever.
        for name, entry in self._each(ENDED):
            if name not in self.jobs and (entry.place == "canceled" or instant(entry.score) <= self.cutoff):
                yield {"work_id": name, "accepted_at": min(instant(entry.score), self.cutoff)}

    def queued(self) -> Iterator[Row]:
        attempts = Attempts()
        for name, entry in self._each(("queue", "intermediate", "rate_limited", *WAITING)):
            # A worker takes its lease just before it clears the hand-off list.
            is_handed_over = entry.place == "intermediate" and any(e.place == "wip" for e in self.entries[name])
            if is_handed_over or name not in self.jobs:
                continue
            row = {"work_id": name, "attempt_id": attempts.name(name, entry.key)}
            if entry.place in ("queue", "intermediate"):
                yield {**row, "enqueued_at": self._past(self.jobs[name].enqueued_at)}
            else:
                # Waiting on another job or on a rate limit is not starving.
                yield {
                    **row,
                    "available_at": instant(entry.score) if entry.place == "scheduled" else self.cutoff,
                }

    def leased(self) -> Iterator[Row]:
        for name, entry in self._each(("wip",)):
            job = self.jobs.get(name)
            yield {
                "work_id": name,
                "attempt_id": entry.execution_id,
                "worker_id": (job and job.worker_name) or None,
                "leased_at": self._past(job.started_at) if job else None,
                "lease_expires_at": instant(entry.score),
            }

    def terminal(self) -> Iterator[Row]:
        for name, entry in self._each(ENDED):
            row = self._ending(name, entry.place)
            yield {**row, "reopened_at": self.cutoff} if self._is_superseded(name, entry) else row
        # Clean-up can drop an id from its registry before the hash expires.
        for name, job in self.jobs.items():
            if job.status in OUTCOMES and name not in self.entries:
                yield self._ending(name, job.status)
        for name, status in self.unknown_statuses.items():
            yield {"work_id": name, "attempt_id": f"status {status}", "recorded_at": self.cutoff}

    def hints(self, default_ttl: float) -> Iterator[Row]:
        for name, job in self.jobs.items():
            if job.result_ttl or job.failure_ttl or name not in self.entries:
                kept = min(_lifetime(job.result_ttl or default_ttl), _lifetime(job.failure_ttl or -1))
                yield {"work_id": name, "retention_seconds": kept, "is_unpruned": True}
        for name, entries in self.entries.items():
            if name not in self.jobs and entries[0].place not in ("wip", *ENDED):
                yield {"work_id": name, "is_unpruned": True, "stranded_in": entries[0].key}

    def default_result_ttl(self) -> float:
        """The workers' --results-ttl, which is stored nowhere but shows in when successes will be pruned."""
        kept = (
            _lifetime(entry.score) - ended.timestamp()
            for name, entry in self._each(("finished",))
            if (job := self.jobs.get(name)) and not job.result_ttl and (ended := self._past(job.ended_at))
            if job.status == "finished"
        )
        return max(0, min(kept, default=DEFAULT_RESULT_TTL))

    def _each(self, places: tuple[str, ...]) -> Iterator[tuple[str, Entry]]:
        return ((name, e) for name, entries in self.entries.items() for e in entries if e.place in places)

    def _past(self, text: str) -> datetime | None:
        """A time from a worker's clock, which may run ahead. What the cut saw had happened by the cutoff."""
        try:
            return min(datetime.fromisoformat(text), self.cutoff)
        except (TypeError, ValueError):
            return None

    def _ending(self, name: str, status: str) -> Row:
        job = self.jobs.get(name)
        return {
            "work_id": name,
            "outcome": OUTCOMES[status],
            "recorded_at": (job and self._past(job.ended_at)) or self.cutoff,
            # RQ does not record who asked, only that it was done through the library.
            "authorized_by": "rq" if status == "canceled" else None,
        }

    def _is_superseded(self, name: str, entry: Entry) -> bool:
        """A repeating job has gone round again, or a cancellation came too late to stop the job."""
        if len(self.entries[name]) == 1:
            return False
        job = self.jobs.get(name)
        past_runs = {"finished"} if job and job.repeats_left else set()
        if entry.place != "canceled":
            return entry.place in past_runs
        went_on = {other.place for other in self.entries[name]} - past_runs - {"canceled"}
        return bool(went_on and (not job or job.started_at))


def _lifetime(ttl: str | float) -> float:
    return float(ttl) if float(ttl) >= 0 else float("inf")
