"""What PgQueuer's log and Procrastinate's events know, beyond where each job is now."""

import time
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import procrastinate
import pytest
from pgqueuer.ports.repository import EntrypointExecutionParameter

from live_queues.on_pgqueuer import LivePgQueuer
from live_queues.on_procrastinate import LiveProcrastinate, make_app
from workaudit.collect.postgres import queries as collected


def pgqueuer_story(url, evidence):
    with LivePgQueuer(url) as queue:

        def pick(entrypoint):
            """As a worker does, taking any job whose heartbeat has stopped."""
            wanted = {entrypoint: EntrypointExecutionParameter(concurrency_limit=0)}
            (job,) = queue.call(lambda queries: queries.dequeue(1, wanted, uuid4(), None, timedelta(0)))
            return job

        def picked(entrypoint, times):
            queue.call(lambda queries: queries.enqueue(entrypoint, b"SECRET"))
            return [pick(entrypoint) for _ in range(times)][-1]

        def end(job, status):
            queue.call(lambda queries: queries.log_jobs([(job, status, None)]))

        twice, looping, _taken_over = picked("twice", 2), picked("looping", 6), picked("taken over", 2)
        end(twice, "successful")
        retried = picked("retried", 1)
        for _ in range(6):
            queue.call(lambda queries: queries.retry_job(retried, timedelta(0), None))
            pick("retried")
        end(retried, "failed")
        queue.call(lambda queries: queries.requeue_jobs([retried.id]))
        end(pick("retried"), "successful")
        unserved = queue.submit()
        queue.submit(delay=600)
        time.sleep(0.1)
        evidence.collect("pgqueuer", url, "--source", "pgqueuer", "--lease-seconds", 600)
    return {str(twice.id): "DUPLICATE_STATE finished_twice", str(looping.id): "MISSING stranded"}, {unserved}


def procrastinate_story(url, evidence):
    def drain():
        make_app(procrastinate.PsycopgConnector(conninfo=url, min_size=1)).run_worker(
            wait=False, listen_notify=False, install_signal_handlers=False
        )

    with LiveProcrastinate(url) as queue:
        twice, _retried, redriven = queue.submit(), queue.submit("flaky"), queue.submit("failing")
        drain()
        queue.sql.execute("update procrastinate_jobs set status = 'todo' where id = %s", [twice])
        queue.sql.execute('update procrastinate_jobs set args = args || \'{"behaviour": "ok"}\'')
        queue.app.job_manager.retry_job_by_id(int(redriven), datetime.now(UTC))
        drain()

        def locked(lock):
            return str(queue.app.configure_task("work", lock=lock).defer(behaviour="ok", payload="SECRET"))

        holder, behind_the_dead, _live_holder, behind_the_living = map(locked, ["SECRET", "SECRET", "b", "b"])
        for age in ("1 hour", "-1 hour"):
            worker = "insert into procrastinate_workers (last_heartbeat) values (now() - %s::interval) returning id"
            queue.sql.execute(
                "select procrastinate_fetch_job_v2(null, %s)", queue.sql.execute(worker, [age]).fetchone()
            )
        unserved = queue.submit()
        queue.submit(delay=600)
        time.sleep(0.1)
        evidence.collect("procrastinate", url, "--source", "procrastinate")
    findings = {
        twice: "DUPLICATE_STATE finished_twice",
        holder: "EXPIRED_LEASE lease_expired",
        behind_the_dead: "MISSING stranded",
    }
    return findings, {unserved, behind_the_living}


@pytest.mark.slow
def test_second_runs_and_work_that_cannot_run_are_named(postgres_url, evidence):
    stories = {"pgqueuer": pgqueuer_story, "procrastinate": procrastinate_story}
    expected = {source: story(postgres_url, evidence) for source, story in stories.items()}
    audit = evidence.audit("--vars", "{workaudit_starved_after_seconds: 0.05}")
    for source, (findings, starved) in expected.items():
        assert audit.reasons(source) == findings
        assert audit.attention(source) == dict.fromkeys(starved, "starved")
    assert not evidence.holds("SECRET")


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_requeue_in_a_pruned_log_makes_no_phantom(postgres_url, has_ended):
    with LivePgQueuer(postgres_url) as queue:

        def run(status):
            wanted = {"work": EntrypointExecutionParameter(concurrency_limit=0)}
            (job,) = queue.call(lambda queries: queries.dequeue(1, wanted, uuid4(), None, timedelta(0)))
            queue.call(lambda queries: queries.log_jobs([(job, status, None)]))
            return job.id

        old = [queue.submit(), queue.submit()]
        held = run("failed")
        queue.prune(datetime.now(UTC))
        if has_ended:
            run("successful")
        queue.call(lambda queries: queries.requeue_jobs([held]))
        if has_ended:
            run("successful")
        new, unlogged = queue.submit(), queue.submit()
        queue.sql.execute("delete from pgqueuer_log where job_id = %s", [unlogged])
        accepted = queue.sql.execute(collected.pgqueuer("pgqueuer", 30, True)["accepted"])
        assert {str(row[1]) for row in accepted} == {*old, new}
