"""Ways in which users of these queues have reported losing work, or running it twice. Each is brought about live."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pgqueuer
import procrastinate
import psycopg
import pytest
from pgqueuer.types import QueueExecutionMode
from rq import Queue, SimpleWorker
from rq.intermediate_queue import IntermediateQueue
from rq.registry import ScheduledJobRegistry
from rq.scheduler import RQScheduler

from live_queues.base import wait_for
from live_queues.on_celery import LiveCelery
from live_queues.on_pgqueuer import LivePgQueuer
from live_queues.on_procrastinate import LiveProcrastinate
from workaudit.record.stores.redis import STREAM

pytestmark = pytest.mark.slow


def rq_stories(redis, url, collect, monkeypatch):
    queue, idle, past = Queue(connection=redis), Queue("idle", connection=redis), datetime(2026, 1, 1, tzinfo=UTC)
    worker = SimpleWorker([queue], connection=redis)

    def run(job_id):
        worker.execute_job(queue.fetch_job(job_id), queue)

    # A worker on several queues pops an id, and its connection breaks before the reply comes.
    idle.enqueue("os.getcwd", job_id="popped")
    idle.pop_job_id()
    # No worker runs a scheduler.
    idle.enqueue_at(past, "os.getcwd", job_id="past-due")

    # A scheduler outlasts its lock, and a second takes the same due jobs.
    queue.enqueue_at(past, "os.getcwd", job_id="two-schedulers")
    with monkeypatch.context() as patched:
        patched.setattr(ScheduledJobRegistry, "get_jobs_to_schedule", lambda *_: ["two-schedulers"])
        for _ in range(2):
            scheduler = RQScheduler([queue], connection=redis)
            scheduler.prepare_registries([queue.name])
            scheduler.enqueue_scheduled_jobs()
    while queue.count:
        run(queue.pop_job_id())

    # Another worker's maintenance fails a job that is just being handed over, before its run or after it. It ran once.
    # But the second is left as failed, where someone may requeue it.
    for name in ("failed-then-ran", "ran-then-failed"):
        queue.enqueue("os.getcwd", job_id=name)
        Queue.lmove(redis, queue.key, None)
        if name == "ran-then-failed":
            run(name)
        with monkeypatch.context() as patched:
            patched.setattr(IntermediateQueue, "get_job_ids", lambda _, name=name: [name])
            patched.setattr(IntermediateQueue, "should_be_cleaned_up", lambda *_: True)
            for _ in range(2):
                queue.intermediate_queue.cleanup(worker, queue)
        assert name in queue.failed_job_registry
        if name == "failed-then-ran":
            run(name)
    collect("rq", url)
    findings = {
        "popped": "MISSING stranded",
        "ran-then-failed": "DUPLICATE_STATE two_outcomes",
        "two-schedulers": "DUPLICATE_STATE finished_twice",
    }
    return findings, {"past-due": "starved"}


def celery_stories(redis, url, collect):
    def events(work_id):
        lines = (line for _, fields in redis.xrange(STREAM) for line in fields[b"events"].splitlines())
        return [json.loads(line)["event"] for line in lines if work_id.encode() in line]

    with LiveCelery(url, task_reject_on_worker_lost=True, worker_lost_wait=0.1, result_compression="gzip") as live:
        # A worker that is shutting down pops a message, and never notes that it holds it.
        popped = live.submit()
        redis.rpop("celery")
        # A restart puts back a message that has already run, and both copies ask for the same retry.
        restored = live.submit("flaky")
        redis.lpush("celery", redis.lindex("celery", 0).replace(b'"delivery_tag": "', b'"delivery_tag": "2'))
        live.start_worker()
        wait_for(lambda: events(restored).count("completed") == 2)
        live.wait_until_logged(live.app.send_task("work", ("ok", "SECRET"), ignore_result=True).id, "completed")
        wait_for(lambda: not redis.hlen("unacked"))

        # Both outlast the visibility timeout, and nothing has gone wrong yet.
        live.wait_until(live.submit("slow"), "running")
        live.submit(delay=600)
        wait_for(lambda: redis.hlen("unacked") == 2)
        looping = live.submit("fatal")
        wait_for(lambda: events(looping).count("started") >= 6)
        collect("celery", url, "--visibility-timeout", 0.05)
    findings = {popped: "MISSING no_claim", restored: "DUPLICATE_STATE finished_twice", looping: "MISSING stranded"}
    return findings, {}


def procrastinate_stories(url, collect):
    with LiveProcrastinate(url) as live:

        def defer(behaviour, **locks):
            return str(live.app.configure_task("work", **locks).defer(behaviour=behaviour, payload="SECRET"))

        # The job that retries stalled jobs stalls, holding the lock that its next run needs.
        live.start_worker()
        live.wait_until(stalled := defer("slow", lock="a", queueing_lock="a"), "running")
        next_run = defer("ok", lock="a", queueing_lock="a")
        live.kill_workers()

        # A worker that is told to stop finishes its jobs, and sends no heartbeat meanwhile.
        live.start_worker()
        live.wait_until(draining := defer("slow"), "running")
        live.signal_workers(signal.SIGTERM)
        collect("procrastinate", url, "--lease-seconds", 0.001)
        assert live.state(draining) == "running"
    return {**dict.fromkeys([stalled, draining], "EXPIRED_LEASE lease_expired"), next_run: "MISSING stranded"}, {}


def refused_retry(url, collect, evidence):
    """A job fails while its next run waits. The queueing lock refuses its retry, and its worker lives on."""
    app, ids = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url, min_size=1)), []

    @app.task(name="sync", retry=1, lock="sync", queueing_lock="sync")
    async def sync():
        ids.append(await sync.defer_async())
        raise RuntimeError

    def is_refused():
        collect("procrastinate", url, "--lease-seconds", 600, "--source", "refused retry")
        return len(ids) == 2 and any(row["stranded"] for row in evidence.rows("queued"))

    async def story():
        async with app.open_async():
            await app.connector.execute_query_async("delete from procrastinate_jobs")
            ids.append(await sync.defer_async())
            worker = asyncio.create_task(app.run_worker_async(install_signal_handlers=False))
            await asyncio.to_thread(wait_for, is_refused)
            worker.cancel()
            await asyncio.wait([worker])

    asyncio.run(story())
    return dict.fromkeys(map(str, ids), "MISSING stranded"), {}


def pgqueuer_stories(url, collect):
    async def work(entrypoint, behave):
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as connection:
            manager = pgqueuer.QueueManager(pgqueuer.Queries(pgqueuer.PsycopgDriver(connection)))
            manager.entrypoint(entrypoint)(behave)
            await manager.run(
                timedelta(seconds=0.05), mode=QueueExecutionMode.drain, heartbeat_timeout=timedelta(hours=1)
            )

    def stay_silent():
        live.sql.execute("update pgqueuer set heartbeat = heartbeat - interval '2 hours'")

    def log_of(job_id):
        rows = live.sql.execute("select status, traceback from pgqueuer_log where job_id = %s order by id", [job_id])
        return rows.fetchall()

    async def succeed(job):
        runs.append(str(job.id))

    async def block_the_loop(job):
        """No heartbeat goes out, so a second worker takes the job while this one is still at it."""
        stay_silent()
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, work("blocking", succeed)).result()
        await succeed(job)

    with LivePgQueuer(url) as live:
        runs = []
        blocking = str(live.call(lambda queries: queries.enqueue("blocking", None))[0])
        asyncio.run(work("blocking", block_the_loop))

        live.start_worker()
        live.wait_until(recovered := live.submit("slow"), "running")
        live.kill_workers()
        stay_silent()
        asyncio.run(work("work", succeed))
        # A run that was killed and one that finished too leave the same log, so neither can be called clear.
        assert runs == [blocking, blocking, recovered]
        assert log_of(blocking) == log_of(recovered)

        # No worker comes back for a job that was picked when its container was killed.
        live.start_worker()
        live.wait_until(stuck := live.submit("slow"), "running")
        live.kill_workers()
    collect("pgqueuer", url, "--lease-seconds", 0.001)
    twice = dict.fromkeys([blocking, recovered], "DUPLICATE_STATE finished_twice")
    return {**twice, stuck: "EXPIRED_LEASE lease_expired"}, {}


def test_each_report_gets_its_answer(redis, redis_url, postgres_url, evidence, monkeypatch):
    def collect(kind, *arguments):
        evidence.collect(kind, "--source", kind, "--max-skew", 0.1, *arguments)

    expected = {
        "rq": rq_stories(redis, redis_url, collect, monkeypatch),
        "celery": celery_stories(redis, redis_url, collect),
        "procrastinate": procrastinate_stories(postgres_url, collect),
        "refused retry": refused_retry(postgres_url, collect, evidence),
        "pgqueuer": pgqueuer_stories(postgres_url, collect),
    }
    audit = evidence.audit()
    assert {source: (audit.reasons(source), audit.attention(source)) for source in expected} == expected
    for incident in audit.incidents("procrastinate").values():
        assert "is shutting down" in f"{incident['next_step']} {incident['detail']}"
