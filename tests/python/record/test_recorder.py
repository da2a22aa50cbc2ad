"""The recorder and its three stores, with no queue library and no audit."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import redis

import local_servers
from workaudit import Recorder, WorkauditError
from workaudit.record.stores import store_at


@pytest.fixture(params=["folder", "postgres_url", "redis_url"])
def store(request, tmp_path):
    return str(tmp_path / "events") if request.param == "folder" else request.getfixturevalue(request.param)


def rows(location):
    store = store_at(location)
    found = [json.loads(line) for _, lines in store.read({}) for line in lines.splitlines() if line]
    store.close()
    return found


def story(location, work_id):
    return [row["event"] for row in rows(location) if row.get("work_id") == work_id]


def python(program, *arguments):
    subprocess.run([sys.executable, "-c", program, *map(str, arguments)], check=True, timeout=120)


def test_each_call_writes_what_happened(store):
    recorder, odd = Recorder(store), "a\0'\n\ud800é"
    with recorder.publishing(odd, task="send", queue="mail"):
        pass
    with suppress(OSError), recorder.publishing("refused"):
        raise OSError
    with recorder.running(odd):
        recorder.published(odd)
        recorder.published("child")
    with suppress(ValueError), recorder.running(7):
        raise ValueError
    with suppress(KeyboardInterrupt), recorder.running("interrupted"):
        raise KeyboardInterrupt
    recorder.ended("child", "cancelled")
    assert recorder.flush(60)

    assert story(store, "a\\x00'\\n\\ud800é") == ["accepted", "enqueued", "started", "retried"]
    assert story(store, "refused") == []
    assert story(store, "child") == ["accepted", "enqueued", "cancelled"]
    assert story(store, "7") == ["started", "failed"]
    assert story(store, "interrupted") == ["started", "abandoned"]


def test_a_job_bears_its_release_parent_deadline_and_labels(store, monkeypatch):
    monkeypatch.setenv("WORKAUDIT_RELEASE", "1.4")
    recorder, due = Recorder(store), datetime(2027, 3, 1, tzinfo=UTC)
    recorder.published("job", parent_id=7, due_at=due, labels={"Order_id": 12, "coupon": None})
    with recorder.running("job"):
        recorder.paused("job")
    recorder.paused("elsewhere")
    assert recorder.flush(60)
    _, entry, start, *_ = (row for row in rows(store) if row["event"] != "heartbeat")
    assert (entry["parent_id"], entry["labels"], start["release"]) == ("7", {"order_id": "12"}, "1.4")
    assert datetime.fromisoformat(entry["due_at"]) == due
    assert story(store, "job") == ["accepted", "enqueued", "started", "paused"]
    assert story(store, "elsewhere") == ["paused"]


FORKS = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from workaudit import Recorder
import workaudit.record.writer
workaudit.record.writer.PATIENCE_SECONDS = 60
recorder = Recorder(sys.argv[1])

def job(name):
    recorder.published(name)
    with recorder.running(name):
        pass

with recorder.running("parent"):
    for child in range(3):
        if os.fork() == 0:
            list(ThreadPoolExecutor(4).map(job, [f"{child}-{n}" for n in range(40)]))
            os._exit(0)
    for child in range(3):
        os.wait()
"""


def test_forks_and_threads_lose_nothing_even_with_no_clean_exit(store):
    python(FORKS, store)
    events = Counter(row["event"] for row in rows(store) if row["event"] != "heartbeat")
    assert events == {"accepted": 120, "enqueued": 120, "started": 121, "completed": 121}
    assert len({row["worker_id"] for row in rows(store) if row["event"] == "started"}) == 4


def test_a_child_does_not_wait_for_the_lock_on_the_temporary_folder(tmp_path):
    as_if_forked_during_the_search = """if True:
        import sys, tempfile, workaudit
        recorder = workaudit.Recorder(sys.argv[1])
        tempfile.tempdir = None
        with tempfile._once_lock:
            recorder.published("job")"""
    python(as_if_forked_during_the_search, tmp_path / "events")
    assert story(str(tmp_path / "events"), "job") == ["accepted", "enqueued"]


GEVENT = """
from gevent import monkey; monkey.patch_all()
import gevent, sys, time
from workaudit import Recorder
recorder = Recorder(sys.argv[1], lease=1)

def job(name):
    with recorder.running(name):
        gevent.sleep(0.01)

gevent.joinall([gevent.spawn(job, n) for n in range(100)], raise_error=True)
with recorder.running("computes"):
    until = time.time() + 2
    while time.time() < until:
        pass
"""


@pytest.mark.slow
def test_under_gevent_the_heart_beats_while_a_task_computes(store):
    python(GEVENT, store)
    events = [row["event"] for row in rows(store)]
    assert events.count("completed") == 101
    assert "heartbeat" in events[len(events) - events[::-1].index("started") :]


def test_a_store_that_hangs_holds_up_one_call_and_no_event_loop():
    with local_servers.redis() as port:
        url = f"redis://127.0.0.1:{port}/0"
        recorder, server = Recorder(url), redis.Redis(port=port, host="127.0.0.1").info()["process_id"]
        os.kill(server, signal.SIGSTOP)

        async def publish():
            recorder.published("async")
            waiting = asyncio.create_task(recorder.written())
            await asyncio.sleep(0.01)
            assert not waiting.done()
            await waiting

        asyncio.run(publish())
        began = time.monotonic()
        list(ThreadPoolExecutor(2).map(recorder.published, range(100)))
        assert time.monotonic() - began < 20
        os.kill(server, signal.SIGCONT)
        assert recorder.flush(60)
        assert {row["work_id"] for row in rows(url)} == {"async", *map(str, range(100))}


def test_what_overflows_the_buffer_is_owned_up_to_first(tmp_path):
    (tmp_path / "events").write_text("a file, where the folder should be")
    recorder = Recorder(tmp_path / "events", buffer=3)
    for n in range(5):
        recorder.published(n)
    assert not recorder.flush(0.1)
    (tmp_path / "events").unlink()
    assert recorder.flush(60)
    kept = [row["work_id"].split(":")[0] for row in rows(tmp_path / "events") if row["event"] != "enqueued"]
    assert kept == ["dropped", "0", "1", "2"]


def test_the_next_process_owns_up_for_one_that_died_with_a_buffer(tmp_path):
    publish = "import os, sys, workaudit; workaudit.Recorder(sys.argv[1]).published(sys.argv[2]); os._exit(0)"
    (tmp_path / "events").touch()
    python(publish, tmp_path / "events", "lost")
    (tmp_path / "events").unlink()
    for name in ("next", "last"):
        python(publish, tmp_path / "events", name)
    assert Counter(row["event"] for row in rows(tmp_path / "events")) == {
        "events_dropped": 1,
        "accepted": 2,
        "enqueued": 2,
    }


def test_celery_apps_of_one_name_own_up_only_for_their_own_broker(redis_url):
    publish = """if True:
        import os, sys, celery
        from workaudit.collect.celery_hook import record_acceptance
        record_acceptance(app := celery.Celery("tasks"))
        app.conf.broker_url = sys.argv[1]
        app.send_task("job")
        os._exit(0)"""
    hurt, other, log = redis.Redis.from_url(redis_url), redis_url[:-1] + "1", "workaudit:events"
    hurt.set(log, "not a stream")
    python(publish, redis_url)
    hurt.delete(log)
    for url in (other, redis_url):
        python(publish, url)
    assert "events_dropped" not in {row["event"] for row in rows(other)}
    assert "events_dropped" in {row["event"] for row in rows(redis_url)}


def test_it_reconnects_to_postgres(postgres_url):
    import psycopg

    recorder = Recorder(postgres_url)
    recorder.published("before")
    assert recorder.flush(60)
    with psycopg.connect(postgres_url) as connection:
        connection.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity "
            "where datname = current_database() and pid <> pg_backend_pid()"
        )
    recorder.published("after")
    assert recorder.flush(60)
    assert story(postgres_url, "after") == ["accepted", "enqueued"]


@pytest.mark.parametrize("url", ["", "amqp://u:hunter2@x/", "redis://u:hun/ter2@x/0", "postgresql://u:hun@ter2@x/d"])
def test_a_bad_location_is_refused_without_its_password(url):
    with pytest.raises(WorkauditError) as refusal:
        Recorder(url)
    assert "ter2" not in str(refusal.value)
