"""What RQ stores on one job: its hash and results, and each mention of its id in a list or a registry."""

import json
import zlib
from base64 import b64decode
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from workaudit.collect.reading import EPOCH
from workaudit.collect.redis.server import Server
from workaudit.collect.snapshot import in_batches

JOBS_PER_CALL = 500
LISTS = ("queue", "intermediate")
ENDED = ("finished", "failed", "canceled")
REGISTRIES = ("scheduled", "deferred", "ready", "wip", *ENDED)
# A status of a job that has ended: the registry that lists it.
ENDED_IN = {"finished": "finished", "failed": "failed", "stopped": "failed", "canceled": "canceled"}
OPEN_STATUSES = {"queued", "started", "deferred", "scheduled", "rate_limited", "ready_to_enqueue"}
# How RQ words a failure that is its worker's, and not the job's.
GAVE_UP = (
    b"Moved to FailedJobRegistry",
    b"Work-horse terminated unexpectedly",
    b"Job was stuck in intermediate queue",
)


class Entry(NamedTuple):
    # A name in LISTS or REGISTRIES, `rate_limited`, or `scheduler` for rq-scheduler's set.
    place: str
    key: str
    queue: str | None = None
    score: float = 0
    execution_id: str = ""


class Job(msgspec.Struct, array_like=True, gc=False):
    """A field that is not set is empty."""

    status: str
    origin: str
    created_at: str
    enqueued_at: str
    started_at: str
    ended_at: str
    worker_name: str
    result_ttl: str
    failure_ttl: str
    repeats_left: str
    dependency_ids: str
    allow_dependency_failures: str
    task: str
    # Its meta names an interval or a cron string, as rq-scheduler's does.
    has_schedule: bool
    # Ids in the job's stream of results, which begin with the server's time.
    success_ids: str
    failure_id: str
    was_abandoned: bool

    @property
    def stamp(self) -> list[str]:
        """RQ changes one of these whenever it saves a job anew, enqueues it, runs it or ends it."""
        return [self.status, self.created_at, self.enqueued_at, self.ended_at]

    @property
    def parents(self) -> list[str]:
        return list(json.loads(self.dependency_ids or "[]"))

    def successes(self, cutoff: datetime) -> list[str]:
        """Results are read outside the cut, so those of its millisecond or later are left out."""
        last = cutoff - timedelta(milliseconds=1)
        return [name for name in self.success_ids.split() if result_time(name) <= last]


def result_time(result_id: str) -> datetime:
    return EPOCH + timedelta(milliseconds=int(result_id.partition("-")[0]))


def read_jobs(server: Server, prefix: str, ids: Iterable[str]) -> Iterator[tuple[str, Job]]:
    for batch in in_batches(ids, JOBS_PER_CALL):
        while batch:
            rows = server.run("rq_jobs", prefix, json.dumps(batch, ensure_ascii=False), server.budget)
            yield from ((name, _job(row)) for name, row in zip(batch, rows, strict=False) if row)
            batch = batch[len(rows) :]


def _job(row: list[Any]) -> Job:
    """A failure's words may quote the job's arguments, so they are not kept."""
    *fields, in_result, in_hash = row
    packed = b64decode(in_result) if fields[-1] else bytes.fromhex(in_hash)
    fields.append(bool(packed) and zlib.decompress(packed).startswith(GAVE_UP))
    return Job(*fields)
