import json
import pickle
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
from celery import signals
from celery.app.task import Context

from bench.measure import WORKAUDIT
from live_queues.base import wait_for
from live_queues.on_celery import LiveCelery
from workaudit.collect.celery.log import Stories
from workaudit.collect.celery_hook import record_acceptance
from workaudit.record.stores.redis import STREAM

TWO_CUTS = ("--max-skew", 0.1)


@pytest.mark.slow
def test_celery_on_its_defaults_is_judged_by_its_log_and_else_by_its_results(redis_url, evidence):
    defaults = {"task_acks_late": False, "task_track_started": False, "result_backend": None}
    with (
        LiveCelery(redis_url[:-1] + "1", **defaults) as default,
        LiveCelery(redis_url[:-1] + "2", 600, task_acks_late=False) as tracked,
    ):
        default.start_worker()
        tracked.start_worker()
        running = tracked.submit("slow")
        tracked.wait_until(running, "running")
        tracked.app.backend.mark_as_done("done", None)
        tracked.app.backend.store_result("odd", None, "PAUSED")
        tracked.redis.set("celery-task-meta-pickled", pickle.dumps({"status": "SUCCESS"}))
        wait_for(lambda: not tracked.redis.hlen("unacked"))
        tracked.kill_workers()
        tracked.redis.delete(STREAM)
        collect = ("celery", tracked.url, "--shows-running", *TWO_CUTS, "--source")
        assert "result_serializer" in evidence.collect(*collect, "tracked")
        evidence.collect(*collect, "too long", "--visibility-timeout", 0.01)

        record_acceptance(default.app)
        killed, finished = default.submit("slow"), default.submit()
        default.wait_until_logged(killed, "started")
        default.wait_until_logged(finished, "completed")
        wait_for(lambda: not default.redis.hlen("unacked"))
        evidence.collect("celery", default.url, "--source", "healthy", *TWO_CUTS)
        default.kill_workers()
        purged = default.submit()
        default.redis.delete("celery")
        time.sleep(12)
        evidence.collect("celery", default.url, "--source", "faulty", *TWO_CUTS)
        drop = {"event": "events_dropped", "work_id": "drop", "occurred_at": datetime.now(UTC).isoformat()}
        default.redis.xadd(STREAM, {"events": json.dumps(drop)})
        evidence.collect("celery", default.url, "--source", "dropped", *TWO_CUTS)

    audit = evidence.audit()
    unknown = {"odd": "UNVERIFIABLE", "pickled": "UNVERIFIABLE"}
    assert audit.confirmed("tracked")[-1] == unknown
    assert audit.confirmed("too long")[-1] == {**unknown, running: "EXPIRED_LEASE"}
    assert audit.status["healthy"] == "ok"
    assert audit.confirmed("faulty")[-1] == {killed: "EXPIRED_LEASE", purged: "MISSING"}
    assert finished in {row["work_id"] for row in evidence.rows("terminal")}
    assert {audit.confirmed("dropped")[-1][name] for name in ("drop", purged)} == {"UNVERIFIABLE"}


@pytest.mark.slow
def test_celery_names_what_was_given_up_or_never_taken(redis_url, evidence):
    keys = {"unacked_key": "held", "unacked_index_key": "held_since"}
    with LiveCelery(redis_url, broker_transport_options=keys) as queue:
        queue.start_worker()
        fatal, failed = queue.submit("fatal"), queue.submit("failing")
        unregistered = queue.app.send_task("renamed").id
        later = queue.app.tasks["work"].apply_async(("ok", "\ud800"), countdown=600).id
        for work_id in (fatal, failed, unregistered):
            queue.wait_until(work_id, "FAILURE")
        for work_id, event in {fatal: "abandoned", failed: "failed", unregistered: "abandoned"}.items():
            queue.wait_until_logged(work_id, event)
        wait_for(lambda: queue.redis.hlen("held") == 1 and not queue.redis.exists("celery\x06\x163"))
        unserved = queue.app.send_task("work", queue="unserved").id
        queue.app.send_task("work", queue="unserved", countdown=600)
        # As after a restart of Redis, when producers go on without declaring their queues again.
        queue.redis.delete(*queue.redis.keys("_kombu.binding.*"))
        options = ("--unacked-key", "held", "--unacked-index-key", "held_since", *TWO_CUTS)
        evidence.collect("celery", redis_url, "--source", "celery", *options)
    assert [row["work_id"] for row in evidence.rows("leased")] == [later]
    audit = evidence.audit("--vars", "{workaudit_starved_after_seconds: 0.05, workaudit_overdue_after_seconds: 0.05}")
    assert audit.reasons("celery") == {fatal: "MISSING abandoned", unregistered: "MISSING abandoned"}
    assert audit.attention("celery") == {failed: "failed", unserved: "starved"}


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
    assert "no Celery queues" in evidence.collect(*collect)
    collect += ["--prefix", "eu[1]:"]
    assert "--separator" in evidence.refuse(*collect)
    collect += ["--result-backend", backend, "--result-prefix", "eu", "--separator", ":"]
    assert "no queue named mail" in evidence.collect(*collect, "--queue", "mail")
    assert "warning" not in evidence.collect(*collect)
    assert [(row["task"], row["queue"]) for row in evidence.rows("queued")] == [("elsewhere", "mail:out")]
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
    assert "Cannot reveal PHANTOM." in output
    assert "leaves no trace" in evidence.rows("snapshots")[0]["blind_spot"]
    assert [row["work_id"] for row in evidence.rows("accepted")] == [waiting]
    assert [row["work_id"] for row in evidence.rows("queued")] == [waiting, None]


@pytest.mark.parametrize("has_finished_one", [False, True])
def test_a_task_that_begins_during_a_cut_is_no_stranger(redis, redis_url, evidence, monkeypatch, has_finished_one):
    with LiveCelery(redis_url) as queue:

        def begin(state):
            """As under a worker whose recorder is late."""
            work_id = queue.submit()
            redis.delete("celery")
            queue.app.backend.store_result(work_id, None, state)
            return work_id

        def read_log_then_begin(*arguments, read_log=Stories.__init__):
            read_log(*arguments)
            for state in ("STARTED", "PROGRESS", "SUCCESS"):
                begin(state)

        running, finished = {begin("STARTED"), begin("PROGRESS")}, set()
        if has_finished_one:
            finished = {begin("SUCCESS")}
            signals.task_revoked.send(queue.app.tasks["work"], request=Context(id=min(finished)))
            queue.wait_until_logged(min(finished), "cancelled")
            queue.app.backend.store_result("not logged yet", None, "STARTED")
            running.add("not logged yet")
        monkeypatch.setattr(Stories, "__init__", read_log_then_begin)
        evidence.collect("celery", redis_url, "--once")
    cutoff = evidence.rows("snapshots")[0]["cutoff_at"]
    leases = {row["work_id"]: row["lease_expires_at"] for row in evidence.rows("leased")}
    assert leases.keys() == running
    assert all(expires_at and expires_at > cutoff for expires_at in leases.values())
    assert {row["work_id"] for row in evidence.rows("terminal")} == finished


def test_an_ending_that_retry_overwrote_is_recovered(redis, redis_url, evidence):
    with LiveCelery(redis_url, 600) as queue:
        work_id = queue.submit()
        redis.delete("celery")
        signals.task_revoked.send(queue.app.tasks["work"], request=Context(id=work_id))
        queue.wait_until_logged(work_id, "cancelled")
        queue.app.backend.mark_as_retry(work_id, RuntimeError())
    evidence.collect("celery", redis_url, "--once")
    assert [(row["work_id"], row["outcome"]) for row in evidence.rows("terminal")] == [(work_id, "cancelled")]


def test_the_hook_and_collectors_import_only_what_they_need():
    program = """if True:
        import sys
        import workaudit.collect.celery_hook
        assert not {"dbt", "duckdb", "pyarrow", "pandas"} & sys.modules.keys()
        import workaudit.collect.celery.collector, workaudit.collect.rq.collector
        import workaudit.collect.postgres.collector, workaudit.collect.kinds
        assert not {"dbt", "celery", "kombu", "rq", "pgqueuer", "procrastinate"} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_what_cannot_be_read_honestly_is_refused(redis, redis_url, evidence):
    redis.sadd("rq:queues", *(f"rq:queue:{number}" for number in range(60)))
    assert "541 keys" in evidence.refuse("rq", redis_url, "--max-block-ms", 1)
    redis.sadd("rq:queues", "rq:queue:default")
    assert "--accepted-query" in evidence.refuse("rq", redis_url, "--accepted-url", "unused")
    redis.rpush("rq:wip:default", "1")
    assert "rq:wip:default is not of the type" in evidence.refuse("rq", redis_url)
    redis.execute_command("ACL", "SETUSER", "narrow", "on", ">SECRET", "~*", "+@read", "+@connection")
    assert "+eval_ro" in evidence.refuse("rq", redis_url.replace("//", "//narrow:SECRET@"))
    for password in ("SECRET", "SECRET/a", "1/SECRET", "SECRET#", "SECRET?", "1?SECRET"):
        assert "SECRET" not in evidence.refuse("rq", redis_url.replace("//", f"//localhost:{password}@"))
