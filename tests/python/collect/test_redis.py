import pickle
import subprocess
import sys
from contextlib import closing

import pytest
from celery import signals
from redis import Redis
from rq import Queue, RateLimit, Repeat, SimpleWorker

from bench.measure import WORKAUDIT
from live_queues.base import wait_for
from live_queues.on_celery import LiveCelery
from workaudit.collect.celery_hook import record_acceptance

TWO_CUTS = ("--max-skew", 0.1)


@pytest.fixture
def redis(redis_url):
    with closing(Redis.from_url(redis_url)) as client:
        yield client


def test_rq_corners_are_judged_as_promised(redis, redis_url, evidence):
    queue, idle = Queue(connection=redis), Queue("idle:été", connection=redis)

    def add(name, to=queue, **options):
        return to.enqueue("os.getcwd", job_id=name, **options)

    add("repeats", repeat=Repeat(times=1, interval=600))
    add("repeat-cancelled", repeat=Repeat(times=1, interval=600))
    add("forgotten", result_ttl=0)
    add("dropped-from-registry")
    too_late = add("cancelled-too-late")
    add("waits-on-another", depends_on=add("waits", idle))
    for name in ("holds-slot", "rate-limited"):
        add(name, idle, rate_limit=RateLimit(key="api", concurrency=1))
    for name in ("data-expired", "erased", "twice", "handed-off", "odd-status"):
        add(name, idle)
    Queue(connection=redis, is_async=False).enqueue("os.absent", job_id="redriven-then-lost")
    queue.create_job("os.getcwd", job_id="only-created", status="created").save()
    evidence.collect("rq", redis_url, "--source", "rq", "--once")

    worker = SimpleWorker([queue], connection=redis)
    while queue.count:
        worker.execute_job(queue.fetch_job(queue.pop_job_id()), queue)
    redis.zrem(queue.finished_job_registry.key, "dropped-from-registry")
    queue.fetch_job("repeat-cancelled").cancel()
    queue.canceled_job_registry.add(too_late)
    queue.failed_job_registry.requeue("redriven-then-lost")
    queue.remove("redriven-then-lost")
    redis.delete("rq:job:data-expired")
    idle.fetch_job("erased").delete()
    redis.rpush(idle.key, "twice")
    redis.lrem(idle.key, 1, "handed-off")
    redis.rpush(idle.intermediate_queue_key, "handed-off")
    redis.hset("rq:job:odd-status", "status", "paused")
    before = {key: redis.dump(key) for key in redis.scan_iter()}
    assert "blocked Redis for at most" in evidence.collect("rq", redis_url, "--source", "rq", *TWO_CUTS)
    assert {key: redis.dump(key) for key in redis.scan_iter()} == before
    redis.flushall()
    assert "has no RQ keys" in evidence.collect("rq", redis_url, "--source", "rq", *TWO_CUTS)

    cuts = evidence.audit().confirmed("rq")
    assert cuts[0] == {}
    assert cuts[2] == {
        "forgotten": "UNVERIFIABLE",
        "odd-status": "UNVERIFIABLE",
        "data-expired": "MISSING",
        "erased": "MISSING",
        "redriven-then-lost": "MISSING",
        "twice": "DUPLICATE_STATE",
    }
    assert cuts[4]["waits"] == cuts[4]["rate-limited"] == "MISSING"


def test_celery_settings_are_judged_as_promised(redis_url, evidence):
    hidden = {"task_acks_late": False, "task_track_started": False}
    with (
        LiveCelery(redis_url[:-1] + "1", 600, **hidden) as default,
        LiveCelery(redis_url[:-1] + "2", 600, **hidden | {"task_track_started": True}) as tracked,
    ):
        default.start_worker()
        tracked.start_worker()
        running = tracked.submit("slow")
        tracked.wait_until(running, "running")
        tracked.app.backend.store_result("odd", None, "PAUSED")
        tracked.redis.set("celery-task-meta-pickled", pickle.dumps({"status": "SUCCESS"}))
        wait_for(lambda: not tracked.redis.hlen("unacked"))
        assert "result_serializer" in evidence.collect("celery", tracked.url, "--source", "tracked", *TWO_CUTS)
        evidence.collect("celery", tracked.url, "--source", "too long", *TWO_CUTS, "--visibility-timeout", 0.01)

        record_acceptance(default.app)
        unseen = default.submit("slow")
        ignored = default.app.tasks["work"].apply_async(("ok", ""), ignore_result=True).id
        default.wait_until(default.submit(), "completed")
        wait_for(lambda: not default.redis.hlen("unacked"))
        evidence.collect("celery", default.url, "--source", "default", *TWO_CUTS)

    audit = evidence.audit()
    unknown = {"odd": "UNVERIFIABLE", "pickled": "UNVERIFIABLE"}
    assert audit.confirmed("tracked")[-1] == unknown
    assert audit.confirmed("too long")[-1] == {**unknown, running: "EXPIRED_LEASE"}
    assert audit.confirmed("default")[-1] == {unseen: "UNVERIFIABLE", ignored: "UNVERIFIABLE"}
    assert all(setting in audit.snapshots[-1]["note"] for setting in ("task_acks_late", "task_ignore_result"))


def test_celery_under_prefixes_with_its_own_backend(redis_url, evidence):
    backend = redis_url[:-1] + "1"
    with LiveCelery(
        redis_url,
        600,
        result_backend=backend,
        broker_transport_options={"global_keyprefix": "eu[1]:", "sep": ":", "priority_steps": list(range(10))},
        result_backend_transport_options={"global_keyprefix": "eu"},
    ) as queue:
        waiting = queue.app.send_task("elsewhere", queue="mail:out", priority=7).id
        queue.app.backend.mark_as_failure("rest-of-chain", RuntimeError("SECRET"))
    collect = ["celery", redis_url, "--once"]
    for option, message in (
        (["--prefix", "eu[1]:"], "no Celery queues"),
        (["--result-backend", backend, "--result-prefix", "eu"], "--result-backend"),
        (["--separator", ":"], "--separator"),
    ):
        assert message in evidence.refuse(*collect)
        collect += option
    evidence.collect(*collect)
    assert [row["work_id"] for row in evidence.rows("queued")] == [waiting]
    assert {row["work_id"] for row in evidence.rows("accepted")} == {waiting, "rest-of-chain"}
    assert not evidence.holds("SECRET")


def test_celery_without_the_hook(redis, redis_url, evidence):
    with LiveCelery(redis_url) as queue:
        waiting = queue.submit()
    redis.delete(*redis.keys("workaudit:*"))
    redis.lpush("celery", b"\xff not a task")
    command = [WORKAUDIT, "collect", "celery", redis_url, "--out", evidence.path, "--once", "--shows-running"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Cannot reveal MISSING, PHANTOM." in output
    assert [row["work_id"] for row in evidence.rows("accepted")] == [waiting]
    assert [row["work_id"] for row in evidence.rows("queued")] == [None, waiting]


def test_an_ending_that_retry_overwrote_is_recovered(redis, redis_url, evidence):
    with LiveCelery(redis_url, 600) as queue:
        work_id = queue.submit()
        redis.delete("celery")
        signals.task_revoked.send(queue.app.tasks["work"], request=queue.app.AsyncResult(work_id))
        queue.app.backend.mark_as_retry(work_id, RuntimeError())
    evidence.collect("celery", redis_url, "--once")
    assert [(row["work_id"], row["outcome"]) for row in evidence.rows("terminal")] == [(work_id, "cancelled")]


def test_the_hook_and_collectors_import_only_what_they_need():
    program = """if True:
        import sys
        import workaudit.collect.celery_hook
        assert not {"dbt", "duckdb", "pyarrow", "pandas"} & sys.modules.keys()
        import workaudit.collect.celery, workaudit.collect.rq, workaudit.collect.postgres, workaudit.collect.run
        assert not {"dbt", "celery", "kombu", "rq", "pgqueuer", "procrastinate"} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_what_cannot_be_read_honestly_is_refused(redis, redis_url, evidence):
    assert "no RQ keys" in evidence.refuse("rq", redis_url)
    redis.rpush("rq:queue:default", *range(5000))
    assert "no RQ keys under 'other:'" in evidence.refuse("rq", redis_url, "--prefix", "other")
    assert "5,000 entries" in evidence.refuse("rq", redis_url, "--max-block-ms", 1)
    assert "--accepted-query" in evidence.refuse("rq", redis_url, "--accepted-url", "unused")
    redis.rpush("rq:wip:default", "1")
    assert "rq:wip:default is not of the type" in evidence.refuse("rq", redis_url)
    redis.execute_command("ACL", "SETUSER", "narrow", "on", ">SECRET", "~*", "+@read", "+@connection")
    assert "+eval_ro" in evidence.refuse("rq", redis_url.replace("//", "//narrow:SECRET@"))
    for password in ("SECRET", "SECRET/a", "1/SECRET", "SECRET#", "SECRET?", "1?SECRET"):
        assert "SECRET" not in evidence.refuse("rq", redis_url.replace("//", f"//localhost:{password}@"))
