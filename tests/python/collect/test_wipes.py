"""A store that is emptied and fills again between two cuts, with nothing open at the first."""

import shutil
from contextlib import closing, contextmanager, suppress

import pyarrow.parquet as pq
import pytest
from redis import BusyLoadingError, Redis
from rq import Queue

import local_servers
from harness import at, write_snapshot
from live_queues.base import wait_for
from live_queues.on_celery import LiveCelery
from live_queues.on_pgqueuer import LivePgQueuer
from live_queues.on_procrastinate import LiveProcrastinate
from workaudit import Recorder
from workaudit.collect.recorded import source as recorded


def run_one(redis):
    return Queue(connection=redis, is_async=False).enqueue("os.getcwd")


def holds(replica, run):
    with suppress(BusyLoadingError):
        return replica.get("run") == run and replica.info()["master_link_status"] == "up"


def redis_stories(collect, tmp_path):
    @contextmanager
    def running(*arguments, port=None):
        quick = ("--repl-diskless-sync-delay", "0")
        with local_servers.redis(*quick, *arguments, port=port) as port, closing(Redis("127.0.0.1", port)) as redis:
            wait_for(lambda: not redis.info()["loading"])
            yield redis, f"redis://127.0.0.1:{port}/0"

    def idle(redis):
        """Its last job has expired, so only the server can say what it kept."""
        run_one(redis).delete()

    for source, options in {
        "restarted empty": (),
        "restarted from its dump": ("--dir", str(tmp_path)),
        "restarted from its log": ("--dir", str(tmp_path), "--appendonly", "yes", "--appendfsync", "always"),
    }.items():
        for _ in range(2):
            with running(*options) as (redis, url):
                idle(redis)
                collect(source, "rq", url)
                redis.save()

    port = local_servers.free_port()
    with running("--replicaof", "127.0.0.1", str(port)) as (replica, url):
        for _ in range(2):
            with running(port=port) as (primary, _):
                idle(primary)
                primary.set("run", run := primary.info()["run_id"].encode())
                wait_for(lambda run=run: holds(replica, run))
                collect("replica of an emptied primary", "rq", url)
    with running(port=port) as (primary, url), running("--replicaof", "127.0.0.1", str(port)) as (replica, next_url):
        idle(primary)
        wait_for(lambda: replica.info()["master_link_status"] == "up" and replica.exists("rq:queues"))
        # Redis counts its uptime in whole seconds.
        wait_for(lambda: replica.info()["uptime_in_seconds"])
        collect("failed over", "rq", url)
        replica.replicaof("no", "one")
        collect("failed over", "rq", next_url)

    with running() as (redis, url), closing(Redis.from_url(url[:-1] + "1")) as cache:
        idle(redis)
        redis.restore("rq:workers", 0, cache.set("key", "") and cache.dump("key"), idletime=600)
        collect("cache flushed beside an idle queue", "rq", url)
        cache.flushdb()
        collect("cache flushed beside an idle queue", "rq", url)

    with running() as (redis, url):
        run_one(redis)
        wait_for(lambda: redis.info()["uptime_in_seconds"])
        for source in ("flushed", "cache flushed"):
            collect(source, "rq", url)
        with closing(Redis.from_url(url[:-1] + "1")) as cache:
            cache.flushdb()
        collect("cache flushed", "rq", url)
        redis.config_resetstat()
        collect("cache flushed", "rq", url)

        with LiveCelery(url) as celery:
            celery.submit()
            collect("celery flushed", "celery", url)
            collect("celery's cache flushed", "celery", url)
            with closing(Redis.from_url(url[:-1] + "1")) as cache:
                cache.flushdb()
            collect("celery's cache flushed", "celery", url)
            for _ in range(50):
                celery.submit()
            redis.flushall()
            celery.submit()
        run_one(redis)
        collect("celery flushed", "celery", url)
        collect("flushed", "rq", url)


def postgres_stories(collect, url):
    with LivePgQueuer(url) as pgqueuer, LiveProcrastinate(url) as procrastinate:

        def finish_one_of_each():
            pgqueuer.sql.execute(
                "with ended as (delete from pgqueuer where id = %s returning *) "
                "insert into pgqueuer_log (job_id, status, priority, entrypoint) "
                "select id, 'successful', priority, entrypoint from ended",
                [pgqueuer.submit()],
            )
            job = procrastinate.submit()
            for status in ("doing", "succeeded"):
                pgqueuer.sql.execute("update procrastinate_jobs set status = %s where id = %s", [status, job])

        def cut(*stories):
            for story in stories:
                for kind in ("pgqueuer", "procrastinate"):
                    collect(f"{kind} {story}", kind, url)

        finish_one_of_each()
        cut("rewritten", "reinstalled")
        pgqueuer.sql.execute("vacuum full pgqueuer, pgqueuer_log, procrastinate_jobs")
        cut("rewritten")
        pgqueuer.call(lambda queries: queries.clear_queue_log())
        collect("pgqueuer rewritten", "pgqueuer", url)

        pgqueuer.call(lambda queries: queries.uninstall())
        pgqueuer.call(lambda queries: queries.install())
        pgqueuer.sql.execute("truncate procrastinate_jobs restart identity cascade")
        assert pgqueuer.submit() == procrastinate.submit() == "1"
        cut("reinstalled")


@pytest.mark.slow
def test_a_wipe_is_named_and_nothing_else_is_one(postgres_url, evidence, tmp_path):
    def collect(source, kind, url):
        evidence.collect(kind, url, "--source", source, "--once")

    redis_stories(collect, tmp_path)
    postgres_stories(collect, postgres_url)
    audit = evidence.audit()
    wiped = {"restarted empty", "flushed", "celery flushed", "pgqueuer reinstalled", "procrastinate reinstalled"}
    wiped.add("replica of an emptied primary")
    assert {source for source, status in audit.status.items() if status != "ok"} == wiped
    for source in wiped:
        reasons = [reason for name, reason in audit.reasons(source).items() if name.startswith("wipe:")]
        assert reasons == ["UNVERIFIABLE wiped"]
    assert [len(audit.reasons(source)) for source in sorted(wiped)] == [2, 1, 1, 1, 1, 1]


@pytest.mark.slow
def test_a_wipe_stands_until_it_is_resolved(duck, tmp_path):
    def write(name, seconds, generation, **stated):
        source = name.rstrip("0123456789")
        write_snapshot(
            tmp_path / "e", name, seconds, source=source, generation=generation, max_skew_seconds=5, **stated
        )

    def incidents():
        return duck.rows("select source, work_id, reason, state from {workaudit__incidents}")

    for source in ("wiped", "kept", "upgraded"):
        write(f"{source}1", 0, None if source == "upgraded" else "a")
    # The first sight of it is not to be believed, and the next says nothing.
    write("wiped2", 60, "b", distrust="cut off")
    write("wiped3", 120, None)
    duck.audit(tmp_path / "e", expect=0)

    shutil.rmtree(tmp_path / "e")
    write("wiped4", 180, "b", kept_since=at(1))
    write("kept2", 180, "b", kept_since=at(-1))
    write("upgraded2", 180, "b")
    duck.audit(tmp_path / "e", expect=3)
    write("wiped5", 240, "b", kept_since=at(1))
    duck.audit(tmp_path / "e", expect=3)
    assert incidents() == [("wiped", "wipe:wiped4", "wiped", "open")]
    assert duck.rows("select sum(accepted) from {workaudit__daily} where source = 'wiped'") == [(1,)]

    assert duck.run("resolve", "wipe:wiped4", "--by", "on call", "--why", "sent again").code == 0
    write("wiped6", 300, "b", kept_since=at(1))
    duck.audit(tmp_path / "e", expect=0)


def test_a_recorder_says_that_redis_lost_its_log(redis, redis_url, tmp_path):
    recorder = Recorder(redis_url)
    for work_id in ("lost", "later", "last"):
        recorder.published(work_id)
        assert recorder.flush(120)
        if work_id == "lost":
            redis.flushall()
    events = pq.read_table(recorded.read(redis_url, None, tmp_path).path)["event"].to_pylist()
    assert events.count("events_dropped") == 1
