"""Each library with its real package and real workers: first healthy under load, then with four faults."""

import time

import pytest
from rq.job import Job

from live_queues.base import wait_for
from live_queues.on_celery import LiveCelery
from live_queues.on_pgqueuer import LivePgQueuer
from live_queues.on_procrastinate import LiveProcrastinate
from live_queues.on_rq import LiveRQ


def cut_under_load(queue, url, evidence):
    queue.start_worker()
    queue.wait_until(queue.submit(), "completed")
    cuts, until = 0, time.monotonic() + 5
    with queue.under_load():
        while cuts < 12 or time.monotonic() < until or queue.activity["jobs"] < 40:
            evidence.collect(queue.kind, url, "--source", "healthy", "--once", "--max-skew", 3)
            cuts += 1
            time.sleep(0.3)
    queue.kill_workers()
    assert all(queue.activity[kind] for kind in ("flaky", "failing", "scheduled", "cancelled"))
    assert {row["outcome"] for row in evidence.rows("terminal")} >= {"completed", "cancelled"}


def finish_one_and_kill_one(queue, *worker_arguments):
    queue.start_worker(*worker_arguments)
    finished = queue.submit()
    queue.wait_until(finished, "completed")
    if queue.kind == "celery":
        wait_for(lambda: not queue.redis.hlen("unacked"))
    abandoned = queue.submit("slow")
    queue.wait_until(abandoned, "running")
    queue.kill_workers()
    time.sleep(1.05)  # Each test's leases last one second.
    return finished, abandoned


def check(evidence, expected):
    audit = evidence.audit()
    healthy = audit.confirmed("healthy")
    assert len(healthy) >= 12
    # On a busy machine two cuts can fall further apart than the queue keeps results, which is UNVERIFIABLE.
    assert {verdict for cut in healthy for verdict in cut.values()} <= {"UNVERIFIABLE"}
    assert audit.confirmed("faulty")[-1] == expected
    assert not evidence.holds("SECRET")
    return audit


@pytest.fixture
def second_database(db, postgres_url):
    db.execute(f"create database {db.info.dbname}_2")
    return f"{postgres_url}_2"


def test_pgqueuer(postgres_url, second_database, evidence, read_only):
    with LivePgQueuer(postgres_url) as queue:
        cut_under_load(queue, read_only(queue.url), evidence)
    with LivePgQueuer(second_database) as queue:
        finished, abandoned = finish_one_and_kill_one(queue)
        deleted, _waiting = queue.submit(), queue.submit()
        queue.sql.execute("delete from pgqueuer where id = %s", [deleted])
        for work_id in (finished, 999):
            queue.sql.execute(
                "insert into pgqueuer (id, priority, status, entrypoint) values (%s, 0, 'queued', 'work')", [work_id]
            )
        evidence.collect("pgqueuer", read_only(queue.url), "--source", "faulty", "--lease-seconds", 1)
    check(evidence, {abandoned: "EXPIRED_LEASE", deleted: "MISSING", finished: "DUPLICATE_STATE", "999": "PHANTOM"})


def test_procrastinate(postgres_url, second_database, evidence, read_only, tmp_path):
    with LiveProcrastinate(postgres_url) as queue:
        cut_under_load(queue, read_only(queue.url), evidence)
    with LiveProcrastinate(second_database) as queue:
        finished, abandoned = finish_one_and_kill_one(queue)
        deleted, _waiting = queue.submit(), queue.submit()
        queue.sql.execute("create table orders as select id, now() as placed_at from procrastinate_jobs")
        collect = ("procrastinate", read_only(queue.url), "--lease-seconds", 1, "--source")
        assert "Cannot reveal MISSING, PHANTOM." in evidence.collect(*collect, "alone")
        queue.sql.execute("delete from procrastinate_jobs where id = %s", [deleted])
        queue.sql.execute("update procrastinate_jobs set status = 'todo' where id = %s", [finished])
        unordered = queue.submit()
        (tmp_path / "orders.sql").write_text("select id as work_id, placed_at as accepted_at from orders;")
        evidence.collect(*collect, "alone")
        evidence.collect(*collect, "faulty", "--accepted-query", tmp_path / "orders.sql")
    expected = {abandoned: "EXPIRED_LEASE", deleted: "MISSING", finished: "DUPLICATE_STATE"}
    audit = check(evidence, {**expected, unordered: "PHANTOM"})
    assert audit.confirmed("alone")[-1] == expected


def test_rq(redis_url, evidence, read_only):
    with LiveRQ(redis_url) as queue:
        queue.start_worker("several-queues")
        cut_under_load(queue, read_only(queue.url), evidence)
    with LiveRQ(redis_url[:-1] + "1", kept_seconds=600) as queue:
        finished, abandoned = finish_one_and_kill_one(queue, "short-lease")
        unlisted, erased, _waiting = queue.submit(), queue.submit(), queue.submit()
        collect = ("rq", read_only(queue.url), "--source", "faulty", "--max-skew", 0.2)
        evidence.collect(*collect, "--once")
        queue.redis.lrem(queue.queue.key, 1, unlisted)
        Job.fetch(erased, queue.redis).delete()
        queue.queue.enqueue_job(Job.fetch(finished, queue.redis))
        queue.redis.rpush(queue.queue.key, "stranger")
        evidence.collect(*collect)
    check(
        evidence,
        {
            abandoned: "EXPIRED_LEASE",
            unlisted: "MISSING",
            erased: "MISSING",
            finished: "DUPLICATE_STATE",
            "stranger": "PHANTOM",
        },
    )


def test_celery(redis_url, evidence, read_only):
    with LiveCelery(redis_url) as queue:
        cut_under_load(queue, read_only(queue.url), evidence)
    with LiveCelery(redis_url[:-1] + "1", kept_seconds=600) as queue:
        finished, abandoned = finish_one_and_kill_one(queue)
        deleted = queue.submit()
        message = queue.redis.lpop("celery")
        _waiting = queue.submit()
        for work_id in (finished, "stranger"):
            queue.redis.lpush("celery", message.replace(deleted.encode(), work_id.encode()))
        evidence.collect(
            "celery", read_only(queue.url), "--source", "faulty", "--max-skew", 0.2, "--visibility-timeout", 1
        )
    check(
        evidence,
        {abandoned: "EXPIRED_LEASE", deleted: "MISSING", finished: "DUPLICATE_STATE", "stranger": "PHANTOM"},
    )
