"""Read RQ's keys. RQ's own API is no use here: listing a registry fails or retries its expired jobs."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Sequence, Set
from typing import Any

from workaudit.collect.options import Options
from workaudit.collect.reading import FINDINGS, Reading, horizon
from workaudit.collect.redis.cut import Kind, take_cut
from workaudit.collect.redis.server import Server
from workaudit.collect.rq.cursor import KnownJobs
from workaudit.collect.rq.jobs import ENDED, ENDED_IN, LISTS, REGISTRIES, Entry, Job, read_jobs
from workaudit.collect.rq.ledgers import Ledgers
from workaudit.collect.snapshot import SnapshotFolder
from workaudit.evidence.schema import ACCEPTED, LEASED, QUEUED, TERMINAL

# Since RQ 2, the started registry lists executions. Before, it listed job ids, which could hold a colon.
_EXECUTION = re.compile(r"(.+):([0-9a-f]{32})")


def read(server: Server, prefix: str, options: Options, folder: SnapshotFolder) -> Reading:
    known = KnownJobs(server, prefix, folder)
    with server.session():
        job_ids, places = _survey(server, prefix)
        # Hashes are read outside the cut, to keep it short: first all of them, then those that have moved on.
        jobs = dict(known.unchanged())
        jobs.update(read_jobs(server, prefix, job_ids - jobs.keys()))
        contents = take_cut(server, [place.key for place in places], "ids")
        entries, passing = _entries(contents.held, places, jobs), _entries(contents.passing, places, jobs)
        moved = {name for name in jobs.keys() | entries.keys() if _has_moved(jobs.get(name), entries.get(name))}
        moved |= passing.keys()
        for name in moved - entries.keys():
            jobs.pop(name, None)
        jobs.update(read_jobs(server, prefix, moved))
        health = server.health()
    for name, mentions in passing.items():
        if name in jobs and (entry := _last_place(jobs[name], entries.get(name, []), mentions)):
            entries.setdefault(name, []).append(entry)
    known.save(jobs, entries)
    cut = contents.cut
    ledgers = Ledgers(cut.cutoff_at, jobs, entries, options)
    cut.terminal_complete_since = horizon(cut.cutoff_at, ledgers.result_ttl)
    folder.write_rows(ACCEPTED, ledgers.accepted())
    folder.write_rows(QUEUED, ledgers.queued())
    folder.write_rows(LEASED, ledgers.leased())
    folder.write_rows(TERMINAL, ledgers.terminal())
    if not (jobs or entries or any(place.queue for place in places)):
        cut.blind_spot = (
            f"Redis at {server.name} has no RQ keys under '{prefix}:'. "
            "Either it was wiped, or the database number or --prefix is wrong."
        )
    health.report(cut, needs_expiring_keys=False)
    return Reading(cut, set(FINDINGS), contents.taken_by)


def prefix_of(keys: Sequence[str]) -> str | None:
    """If these are the keys that the recorder names for a job of RQ's."""
    return keys[0].partition(":queue:")[0] if keys[1:] and keys[1] == f"{keys[0]}:intermediate" else None


def whereabouts(
    server: Server, prefix: str, keys: Sequence[str], ids: Set[str]
) -> tuple[set[str], set[str], dict[str, str]]:
    """For the recorder's witness: which of a queue's jobs can still run, which cannot, and who ended the others."""
    queue = keys[0].removeprefix(f"{prefix}:queue:")
    places = _places(prefix, queue) + [Entry("rate_limited", key) for key in keys if key.endswith(":rate_limited")]
    places = [place for place in places if place.place not in ENDED]
    with server.session():
        contents, jobs, asked = take_cut(server, [place.key for place in places], "ids"), dict[str, Job](), set[str]()
        while unread := (ids | {parent for job in jobs.values() for parent in job.parents}) - asked:
            jobs.update(read_jobs(server, prefix, unread))
            asked |= unread
    entries = _entries(contents.passing, places, jobs) | _entries(contents.held, places, jobs)
    ledgers = Ledgers(contents.cut.cutoff_at, jobs, {name: entries[name] for name in asked & entries.keys()}, Options())
    held = {row["work_id"] for row in (*ledgers.queued(), *ledgers.leased()) if not row.get("stranded")}
    ended = {row["work_id"] for row in ledgers.terminal() if row["outcome"] != "abandoned"}
    stranded = (jobs.keys() | entries.keys()) - held - ended
    return held & set(ids), stranded, {name: jobs[name].worker_name or f"of {queue}" for name in ended & set(ids)}


def _places(prefix: str, queue: str) -> list[Entry]:
    key = f"{prefix}:queue:{queue}"
    registries = (Entry(registry, f"{prefix}:{registry}:{queue}", queue) for registry in REGISTRIES)
    return [Entry("queue", key, queue), Entry("intermediate", f"{key}:intermediate", queue), *registries]


def _survey(server: Server, prefix: str) -> tuple[set[str], list[Entry]]:
    """The ids that have a hash, and each key that can hold ids."""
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
    places = [Entry("scheduler", f"{prefix}:scheduler:scheduled_jobs")]
    places += [Entry("rate_limited", f"{prefix}:rl:{limit}:rate_limited") for limit in sorted(limits)]
    return job_ids, places + [place for queue in sorted(queues) for place in _places(prefix, queue)]


def _entries(
    items: Callable[[str, Kind], list[Any]], places: list[Entry], job_ids: Container[str]
) -> dict[str, list[Entry]]:
    entries: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in places:
        if entry.place in LISTS:
            for name in items(entry.key, "list"):
                entries[name].append(entry)
            continue
        for member, score in items(entry.key, "zset"):
            execution = entry.place == "wip" and member not in job_ids and _EXECUTION.fullmatch(member)
            name, execution_id = execution.groups() if execution else (member, "")
            entries[name].append(Entry(entry.place, entry.key, entry.queue, score, execution_id))
    return dict(entries)


def _last_place(job: Job, held: list[Entry], passing: list[Entry]) -> Entry | None:
    """For a job that moved while a large key was read: the entry that stands for it, if the cut itself has none."""
    if any(entry.place not in ENDED for entry in held):
        return None
    if job.status in ENDED_IN:
        fitting = (entry for entry in passing if entry.place in (ENDED_IN[job.status], "scheduler"))
    else:
        fitting = (entry for entry in passing if entry.place not in ENDED)
    return min(fitting, key=lambda entry: not _fits(job, entry), default=None)


def _has_moved(job: Job | None, entries: list[Entry] | None) -> bool:
    return not (job and entries and len(entries) == 1 and _fits(job, entries[0]))


def _fits(job: Job, entry: Entry) -> bool:
    return job.status == ("queued" if entry.place == "queue" else entry.place)
