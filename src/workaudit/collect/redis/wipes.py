"""What shows whether Redis was emptied between two cuts. The audit compares it with what the cut before stated."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import redis

from workaudit.collect.reading import EPOCH, Reader, Reading
from workaudit.collect.redis.server import Server
from workaudit.collect.snapshot import SnapshotFolder
from workaudit.record.stores.redis import STREAM

# Given a client, times at which things that are still there were last written.
Traces = Callable[[Any], Iterator[datetime]]


def with_generation(read: Reader, server: Server, traces: Traces) -> Reader:
    def reader(folder: SnapshotFolder) -> Reading:
        reading = read(folder)
        with server.session():
            generation, kept_since = _own_account(server)
            # A FLUSHDB may have been of another database, such as a cache. Only what is left of the queue can tell.
            if generation and not kept_since:
                kept_since = min((*_untouched(server.client), *traces(server.client)), default=None)
        reading.cut.generation, reading.cut.kept_since = generation, kept_since
        return reading

    return reader


def _own_account(server: Server) -> tuple[str | None, datetime | None]:
    """The generation, and since when the server itself shows that it has kept its keys."""
    try:
        info = server.client.info("server", "persistence", "replication", "commandstats")
    except redis.ResponseError:
        info = {}
    if "run_id" not in info:
        return None, None
    flushes = sum(info.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("flushall", "flushdb"))
    began, kept_since = f"run {info['run_id']}", None
    if info.get("role") == "slave":
        # A primary that comes back empty begins a stream of changes that continues no earlier one.
        began, kept_since = f"stream {info.get('master_replid')}", EPOCH if info.get("master_replid2") else None
    elif _has_loaded(info):
        kept_since = EPOCH
    elif not info.get("aof_enabled") and "server_time_usec" in info:
        # Both are from one reply, or a second could pass between them.
        kept_since = EPOCH + timedelta(seconds=info["server_time_usec"] // 10**6 - info["uptime_in_seconds"] + 1)
    return f"{began}, {flushes} flushes", None if flushes else kept_since


def _has_loaded(info: dict[str, Any]) -> bool:
    found_aof = info.get("aof_base_size") and not info.get("aof_rewrites")
    return bool(found_aof or info.get("rdb_last_load_keys_loaded") or info.get("rdb_last_load_keys_expired"))


def _untouched(client: Any) -> Iterator[datetime]:
    """Any key will do, since a flush takes all or none. Under an LFU policy Redis keeps no such times."""
    asked = client.pipeline(transaction=False)
    for key in client.scan(count=500)[1]:
        asked.object("idletime", key)
    *idle, time = asked.time().execute(raise_on_error=False)
    # Its clock for this counts whole seconds, and is not always up to date.
    yield from (EPOCH + timedelta(seconds=time[0] - seconds + 2) for seconds in idle if isinstance(seconds, int))


def of_celery(prefix: str, client: Any) -> Iterator[datetime]:
    for entry, _ in client.xrange(prefix + STREAM, count=1):
        yield EPOCH + timedelta(milliseconds=int(entry.partition("-")[0]) + 1)


def of_rq(prefix: str, client: Any) -> Iterator[datetime]:
    """The first job in each place. A worker writes its job back after a wipe, so a job's latest time is what counts."""
    now, _ = client.time()
    firsts = client.pipeline(transaction=False).zrange(f"{prefix}:scheduler:scheduled_jobs", 0, 0)
    for key in client.smembers(f"{prefix}:queues"):
        queue = key.removeprefix(f"{prefix}:queue:")
        firsts.lrange(key, 0, 0).zrange(f"{prefix}:scheduled:{queue}", 0, 0)
        for registry in ("finished", "failed"):
            firsts.zrangebyscore(f"{prefix}:{registry}:{queue}", now + 1, "+inf", 0, 1)
    jobs = client.pipeline(transaction=False)
    for name in (name for names in firsts.execute() for name in names):
        jobs.hmget(f"{prefix}:job:{name}", "created_at", "enqueued_at", "started_at", "ended_at")
    for times in jobs.execute():
        if times[0]:
            yield max(datetime.fromisoformat(time).replace(tzinfo=UTC) for time in times if time)
