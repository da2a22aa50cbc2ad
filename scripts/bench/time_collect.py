"""Collectors beside psql's \\copy of the same queries, and beside RQ's own API; and what a later run costs."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import psycopg
from rq.utils import utcformat

import local_servers
from bench.measure import WORKAUDIT, Comparison, Timing, bytes_stored, timed
from live_queues.base import LiveQueue
from live_queues.on_celery import LiveCelery
from live_queues.on_pgqueuer import LivePgQueuer
from live_queues.on_procrastinate import LiveProcrastinate
from live_queues.on_rq import LiveRQ
from workaudit.collect.postgres import queries
from workaudit.record.event import Event, as_lines, now
from workaudit.record.stores.redis import STREAM

# Nine jobs in ten have finished, and the rest wait.
FILL: dict[type[LiveQueue], str] = {
    LivePgQueuer: """
        insert into pgqueuer (id, priority, status, entrypoint, payload)
        select n, 0, 'queued', 'work', 'payload' from generate_series(10, {jobs}, 10) as n;
        insert into pgqueuer_log (job_id, status, priority, entrypoint)
        select n, status, 0, 'work'
        from generate_series(1, {jobs}) as n, unnest('{{queued,picked,successful}}'::pgqueuer_status[]) as status
        where n % 10 > 0 or status = 'queued'
    """,
    LiveProcrastinate: """
        insert into procrastinate_jobs (id, queue_name, task_name, status)
        select n, 'default', 'work', case when n % 10 > 0 then 'succeeded' else 'todo' end::procrastinate_job_status
        from generate_series(1, {jobs}) as n;
        insert into procrastinate_events (job_id, type)
        select n, type
        from generate_series(1, {jobs}) as n,
            unnest('{{deferred,started,succeeded}}'::procrastinate_job_event_type[]) as type
        where n % 10 > 0 or type = 'deferred'
    """,
}
FETCH_THROUGH_RQ = """
import sys
from redis import Redis
from rq import Queue
from rq.job import Job
queue = Queue(connection=Redis.from_url(sys.argv[1]))
ids = queue.get_job_ids() + queue.finished_job_registry.get_job_ids()
print(sum(len(Job.fetch_many(ids[i : i + 1000], queue.connection)) for i in range(0, len(ids), 1000)))
"""


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    yield from _postgres(folder, 1_000_000 if large else 1_000)
    yield from _rq(folder, 100_000 if large else 1_000)
    yield from _celery(folder, 100_000 if large else 1_000)


def _postgres(folder: Path, jobs: int) -> Iterator[Comparison]:
    for library, fill in FILL.items():
        with local_servers.postgres("fsync=off", "autovacuum=off") as port:
            url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
            with library(url), psycopg.connect(url, autocommit=True) as connection:
                # Without triggers and foreign-key checks, which would take most of the benchmark's time.
                connection.execute("set session_replication_role = replica")
                connection.execute(fill.format(jobs=jobs))
                connection.execute("vacuum (freeze, analyze)")
                connection.execute("checkpoint")
            script = folder / "copy.sql"
            ledgers = queries.pgqueuer("pgqueuer", 30, True) if library is LivePgQueuer else queries.procrastinate(30)
            script.write_text("".join(_copy(query, folder / f"{name}.csv") for name, query in ledgers.items()))
            psql = timed(local_servers.program("psql", "postgresql"), url, "-X", "-vON_ERROR_STOP=1", "-f", script)
            ours = timed(WORKAUDIT, "collect", library.kind, url, "--out", folder / "evidence")
            assert f"{jobs:,} accepted" in ours.output
            yield Comparison(f"collect {library.kind}, {jobs:,} jobs", ours, "psql `\\copy`", psql)


def _copy(query: str, file: Path) -> str:
    one_line = " ".join(line.partition("--")[0] for line in query.splitlines())
    return f"\\copy ({one_line}) to '{file}' csv\n"


def _rq(folder: Path, jobs: int) -> Iterator[Comparison]:
    """Half of them have finished."""
    with local_servers.redis() as port, LiveRQ(f"redis://127.0.0.1:{port}/0") as live:
        live.fill(jobs)
        redis, queue = live.redis, live.queue

        def finish(names: list[str]) -> None:
            pipeline = redis.pipeline(transaction=False)
            for name in names:
                pipeline.hset(f"rq:job:{name}", mapping={"status": "finished", "ended_at": utcformat(now())})
                pipeline.zadd(queue.finished_job_registry.key, {name: "+inf"})
                pipeline.lrem(queue.key, 1, name)
            pipeline.execute()

        finish(queue.job_ids[: jobs // 2])
        theirs = timed(sys.executable, "-c", FETCH_THROUGH_RQ, live.url)
        assert int(theirs.output) == jobs
        yield _on_redis(live, folder, jobs, "first cut", "--once", peer=theirs)
        finish(random.Random(1).sample(queue.job_ids, jobs // 100))
        yield _on_redis(live, folder, jobs, "two more cuts after 1% changed", peer=theirs)


def _celery(folder: Path, tasks: int) -> Iterator[Comparison]:
    """Half of them have finished."""
    with local_servers.redis() as port, LiveCelery(f"redis://127.0.0.1:{port}/0", 3600) as live:
        live.fill(tasks)

        def finish(count: int) -> None:
            pipeline = live.redis.pipeline(transaction=False)
            for message in live.redis.rpop("celery", count):
                name = json.loads(message)["headers"]["id"]
                pipeline.set(f"celery-task-meta-{name}", json.dumps({"status": "SUCCESS"}))
                for event in ("started", "completed"):
                    pipeline.xadd(STREAM, {"events": as_lines([Event(event, now(), name, "work", attempt_id="1")])})
            pipeline.execute()

        finish(tasks // 2)
        yield _on_redis(live, folder, tasks, "first cut", "--once")
        finish(tasks // 100)
        yield _on_redis(live, folder, tasks, "two more cuts after 1% changed")


def _on_redis(
    live: LiveRQ | LiveCelery, folder: Path, jobs: int, which: str, *options: str, peer: Timing | None = None
) -> Comparison:
    before = bytes_stored(folder)
    live.redis.config_resetstat()
    with live.timing_commands() as milliseconds:
        ours = timed(WORKAUDIT, "collect", live.kind, live.url, "--out", folder / "evidence", *options)
    assert f"{jobs:,} accepted" in ours.output
    commands, stored = live.redis.info("stats")["total_commands_processed"], bytes_stored(folder) - before
    cost = f"{commands:,} commands, none over {max(milliseconds, default=1):.0f} ms, {stored / 1e6:.2f} MB"
    peer_name = "RQ's `Job.fetch_many`" if peer else ""
    return Comparison(f"collect {live.kind}, {jobs:,} jobs, {which}: {cost}", ours, peer_name, peer)
