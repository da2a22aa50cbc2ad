"""What real workers write, also when they are started in other ways than the default. Nothing is audited."""

import json
import subprocess
import sys

import pytest

from recorded_queues.application import Application

PUBLISHED = ["accepted", "enqueued"]


@pytest.mark.parametrize(
    ("library", "options"),
    [("celery", "--without-mingle"), ("rq", ""), ("dramatiq", "--processes 1"), ("huey", ""), ("arq", "")],
)
@pytest.mark.slow
def test_a_retry_is_one_story(library, options, redis_url, tmp_path):
    with Application(library, redis_url, tmp_path) as app:
        app.start_worker(*options.split())
        work_id = app.publish("flaky")
        app.wait_for(work_id, "completed")
        app.wait_for(work_id, "retried")
        assert sorted(app.events_of(work_id)) == sorted([*PUBLISHED, "started", "retried", "started", "completed"])


@pytest.mark.slow
def test_rq_with_the_recorder_in_its_settings_names_a_dead_work_horse(redis_url, tmp_path):
    with Application("rq", redis_url, tmp_path) as app:
        died, delayed = app.publish("die"), app.publish(delay=1)
        child = app.publish(depends_on=delayed)
        app.start_worker("--config", "recorded_queues.on_rq")
        app.wait_for(child, "completed")
        assert app.events_of(died) == [*PUBLISHED, "started", "abandoned"]
        # Moving to the queue once it is due is no second entry.
        assert app.events_of(delayed) == app.events_of(child) == [*PUBLISHED, "started", "completed"]


SEVERAL_APPS = """
import sys
from celery import Celery
from workaudit import Recorder
server, home = sys.argv[1:]
apps = {name: Celery(broker=server + db) for name, db in dict(one="0", copy="0", two="1", foreign="2").items()}
apps["copy"].conf.task_protocol, apps["two"].conf.task_send_sent_event = 1, True
for name in ("one", "two", "one"):
    Recorder(f"{home}/{name}").celery(apps[name])
for name, app in apps.items():
    app.send_task("work", task_id=name)
"""


def test_each_celery_app_of_a_process_is_recorded_with_its_own_broker(redis_url, tmp_path):
    subprocess.run([sys.executable, "-c", SEVERAL_APPS, redis_url[:-1], tmp_path], check=True, timeout=300)
    for store, ids in {"one": ["one", "copy"], "two": ["two"]}.items():
        rows = [
            json.loads(line)
            for file in sorted(tmp_path.glob(f"{store}/*.jsonl"))
            for line in file.read_text().splitlines()
        ]
        assert [(row["work_id"], row["event"]) for row in rows] == [(one, event) for one in ids for event in PUBLISHED]


def test_an_rq_job_on_a_pipeline_is_accepted_when_that_is_executed(redis_url, tmp_path):
    with Application("rq", redis_url, tmp_path) as app:
        unsent, sent = app.call("on_a_pipeline")
        assert [app.events_of(work_id) for work_id in unsent + sent] == [[]] * 8 + [PUBLISHED] * 4


def test_a_task_that_a_full_taskiq_worker_has_taken_is_leased(redis_url, tmp_path):
    with Application("taskiq", redis_url, tmp_path) as app:
        app.start_worker("--workers", "1", "--max-async-tasks", "1", "--max-prefetch", "3")
        long = app.hold(app.publish("long"))
        unknown, flaky = app.call("publish_unknown"), app.publish("flaky")
        app.wait_for(flaky, "started")
        assert sorted(app.events_of(flaky)) == [*PUBLISHED, "started"]
        app.release(long)
        app.wait_for(flaky, "completed")
        assert sorted(app.events_of(unknown)) == ["abandoned", *PUBLISHED, "started"]
        assert app.events_of(flaky).count("started") == 2


@pytest.mark.slow
@pytest.mark.parametrize("pool", ["gevent", "threads"])
def test_celery_on_other_pools(pool, redis_url, tmp_path):
    with Application("celery", redis_url, tmp_path, events=redis_url[:-1] + "1") as app:
        app.start_worker("--pool", pool, "--without-mingle")
        long, flaky = app.publish("long"), app.publish("flaky")
        app.wait_for(flaky, "completed")
        (started,) = (row for row in app.log() if row.get("work_id") == long and row["event"] == "started")
        beat = {"event": "heartbeat", "worker_id": started["worker_id"]}
        app.wait_until(lambda: any(beat.items() <= row.items() for row in app.log()), "a heartbeat")
        assert sorted(app.events_of(flaky)) == sorted([*PUBLISHED, "started", "retried", "started", "completed"])


@pytest.mark.slow
def test_a_celery_task_that_kills_its_worker_at_each_delivery_never_ends(redis_url, tmp_path):
    with Application("celery", redis_url, tmp_path) as app:
        app.start_worker("--without-mingle")
        work_id = app.publish("die", task="late_work")
        app.wait_for(work_id, "started", times=2)
        assert set(app.events_of(work_id)) == {*PUBLISHED, "started"}
