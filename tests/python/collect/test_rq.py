"""RQ's features and mishaps, each brought about through RQ itself."""

import time
import zlib
from datetime import UTC, datetime, timedelta

from rq import Queue, RateLimit, Repeat, Retry, SimpleWorker
from rq.job import Dependency
from rq_scheduler import Scheduler

from live_queues.base import wait_for
from live_queues.on_rq import LiveRQ

TWO_CUTS = ("--max-skew", 0.1)


def drain(queue):
    worker = SimpleWorker([queue], connection=queue.connection)
    while queue.count:
        worker.execute_job(queue.fetch_job(queue.pop_job_id()), queue)


def corners(redis, collect):
    queue, idle = Queue(connection=redis), Queue("idle:été", connection=redis)

    def add(name, to=queue, call="os.getcwd", **options):
        return to.enqueue(call, job_id=name, **options)

    add("repeats", repeat=Repeat(times=1, interval=600))
    add("repeated", repeat=Repeat(times=2))
    add("repeat-cancelled", repeat=Repeat(times=1, interval=600))
    add("forgotten", result_ttl=0)
    add("retried", call="os.absent", retry=Retry(2))
    for name in ("dropped-from-registry", "evicted", "cancelled-once-finished", "odd-status"):
        add(name)
    too_late = add("cancelled-too-late")
    add("waits-on-another", depends_on=add("waits", idle))
    for name in ("holds-slot", "rate-limited"):
        add(name, idle, rate_limit=RateLimit(key="api", concurrency=1))
    for name in ("data-expired", "erased", "twice", "cancelled-then-enqueued"):
        add(name, idle)
    for name in ("redriven-then-lost", "redriven-by-id", "redriven-by-id-and-waits"):
        add(name, Queue(connection=redis, is_async=False), "os.absent")
    queue.create_job("os.getcwd", job_id="only-created", status="created").save()
    idle.fetch_job("cancelled-then-enqueued").cancel()
    collect("--once")

    add("redriven-by-id")
    drain(queue)
    add("redriven-by-id-and-waits", idle)
    add("cancelled-then-enqueued", idle)
    for name in ("dropped-from-registry", "odd-status"):
        redis.zrem(queue.finished_job_registry.key, name)
    for name in ("repeat-cancelled", "cancelled-once-finished"):
        queue.fetch_job(name).cancel()
    queue.canceled_job_registry.add(too_late)
    queue.failed_job_registry.requeue("redriven-then-lost")
    queue.remove("redriven-then-lost")
    add("evicted-unseen", Queue(connection=redis, is_async=False))
    redis.delete("rq:job:data-expired", "rq:job:evicted", "rq:job:evicted-unseen")
    idle.fetch_job("erased").delete()
    redis.rpush(idle.key, "twice")
    redis.hset("rq:job:odd-status", "status", "paused")
    redis.delete("rq:results:odd-status")
    before = {key: redis.dump(key) for key in redis.scan_iter()}
    collect()
    assert {key: redis.dump(key) for key in redis.scan_iter()} == before
    return {
        "forgotten": "UNVERIFIABLE left_the_evidence",
        "odd-status": "UNVERIFIABLE unrecognised_outcome",
        "data-expired": "MISSING stranded",
        "erased": "MISSING vanished",
        "redriven-then-lost": "MISSING stranded",
        "twice": "DUPLICATE_STATE two_queue_entries",
    }


def ran_twice(redis, collect):
    """Both runs end between two cuts."""
    queue = Queue(connection=redis)
    queue.enqueue_job(queue.enqueue("os.getcwd", job_id="twice"))
    drain(queue)
    collect()
    return {"twice": "DUPLICATE_STATE finished_twice"}


def reused_ids(redis, collect):
    queue = Queue(connection=redis)
    for _ in range(3):
        queue.enqueue("os.getcwd", job_id="refresh")
        collect("--remember", 0)
        drain(queue)
        collect("--remember", 0, "--once")
    return {}


def dead_parents(redis, collect):
    queue, idle = Queue(connection=redis), Queue("idle", connection=redis)

    def child(name, *parents, **options):
        return idle.enqueue("os.getcwd", job_id=name, depends_on=Dependency(list(parents), **options))

    failed, finished = queue.enqueue("os.absent"), queue.enqueue("os.getcwd")
    cancelled, waits = idle.enqueue("os.getcwd"), idle.enqueue("os.getcwd")
    expired = queue.enqueue("os.absent")
    child("grandchild", child("of-failed", failed))
    child("of-cancelled", cancelled, waits)
    child("of-expired", expired)
    child("allows-failure", failed, waits, allow_failure=True)
    child("grandchild-in-waiting", child("of-finished-and-waiting", finished, waits))
    cancelled.cancel()
    drain(queue)
    redis.delete(expired.key, finished.key)
    collect()
    return dict.fromkeys(["of-failed", "grandchild", "of-cancelled", "of-expired"], "MISSING stranded")


def dead_workers(redis, collect, url):
    with LiveRQ(url) as live:
        live.start_worker("several-queues")
        horse_killed = live.submit("fatal")
        live.wait_until(horse_killed, "failed")
        live.kill_workers()
        worker_killed = live.queue.enqueue("time.sleep", 600).id
        live.start_worker("short-lease")
        live.wait_until(worker_killed, "running")
    live.queue.started_job_registry.cleanup(time.time() + 3600)
    wait_for(lambda: not redis.info("clients")["blocked_clients"])
    never_started = live.submit()
    Queue.lmove(redis, live.queue.key, None)
    collect()
    return {horse_killed: "MISSING abandoned", worker_killed: "MISSING abandoned", never_started: "MISSING stranded"}


def rq_scheduler(redis, collect):
    queue = Queue(connection=redis)
    scheduler, now = Scheduler(queue=queue, connection=redis), datetime.now(UTC)
    scheduler.enqueue_in(timedelta(hours=1), "os.getcwd")
    scheduler.cron("0 0 1 1 *", "os.getcwd")
    due = [
        scheduler.schedule(now, "os.getcwd", interval=600),
        scheduler.schedule(now, "os.absent", interval=600),
        scheduler.schedule(now, "os.getcwd", interval=600, repeat=3),
    ]
    scheduler.schedule(now, "os.getcwd", interval=600, id="data-expired")
    collect("--once")
    for runs in (1, 2):
        for job in due * runs:
            job.refresh()
            scheduler.enqueue_job(job)
        collect()
        drain(queue)
        collect()
    redis.delete("rq:job:data-expired")
    collect()
    return {"data-expired": "MISSING stranded"}


def rq_1(redis, collect):
    """The keys that RQ 1.16 leaves, which cannot be installed beside a later version."""
    job = {"origin": "default", "created_at": "2026-01-01T00:00:00.000000Z"}
    redis.hset("rq:job:user:7", mapping={**job, "status": "started"})
    redis.zadd("rq:wip:default", {"user:7": time.time() + 600})
    words = zlib.compress(b"Moved to FailedJobRegistry, due to AbandonedJobError, at 2026-01-01 00:01:30")
    redis.hset("rq:job:user:8", mapping={**job, "status": "failed", "exc_info": words})
    redis.zadd("rq:failed:default", {"user:8": time.time() + 600})
    # As RQ 2.6 leaves a job that succeeded, when it cleans up a lease that was left behind.
    redis.hset("rq:job:user:9", mapping={**job, "status": "failed", "exc_info": words})
    for registry in ("finished", "failed"):
        redis.zadd(f"rq:{registry}:default", {"user:9": time.time() + 600})
    collect()
    return {"user:8": "MISSING abandoned", "user:9": "DUPLICATE_STATE two_outcomes"}


def emptied(redis, collect):
    queue = Queue(connection=redis)
    queue.enqueue("os.getcwd", job_id="waits")
    collect("--once")
    queue.empty()
    collect()
    return {"waits": "MISSING vanished"}


def test_each_story_is_judged_as_promised(redis, redis_url, evidence):
    expected = {}
    for story in (corners, ran_twice, reused_ids, dead_parents, dead_workers, rq_scheduler, rq_1, emptied):

        def collect(*options, source=story.__name__):
            return evidence.collect("rq", redis_url, "--source", source, *TWO_CUTS, *options)

        expected[story.__name__] = story(redis, collect, *[redis_url] * (story is dead_workers))
        redis.flushall()

    audit = evidence.audit()
    assert {source: audit.reasons(source) for source in expected} == expected
    for source, findings in expected.items():
        cuts = audit.confirmed(source)
        assert {name for cut in cuts for name in cut} == cuts[-1].keys() == findings.keys()
    assert "whose status is failed" in audit.incidents("dead_parents")["of-failed"]["detail"]
    assert not evidence.holds("SECRET")


def test_a_task_is_named_without_its_arguments(redis, redis_url, evidence):
    queue = Queue("mail", connection=redis)
    queue.enqueue("shop.send", "SECRET(", to="SECRET")
    queue.enqueue("shop.send", description="SECRET order (7)")
    evidence.collect("rq", redis_url, "--once")
    assert [(row["task"], row["queue"]) for row in evidence.rows("queued")] == [("shop.send", "mail"), (None, "mail")]
