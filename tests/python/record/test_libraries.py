"""Each library with real workers on default settings: healthy, then with faults, then recovered."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest.mock import patch

import duckdb
import psycopg
import pytest
import yaml
from redis import Redis

import local_servers
from harness import workaudit
from recorded_queues.application import Application

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("recorded libraries")]

SOURCES = ("celery", "celery_rabbitmq", "rq", "dramatiq", "huey", "arq", "taskiq", "sqs")
# The recorder's default lease, and the lateness of its log.
SILENCE_SECONDS = 12 + 2.5


@dataclass
class System:
    name: str
    app: Application
    ids: dict = field(default_factory=dict)
    # For each audit, the verdict and reason of each id that should have an open incident.
    faults: dict = field(default_factory=dict)
    recovered: dict = field(default_factory=dict)

    def be_healthy(self):
        app, ids = self.app, self.ids
        app.start_worker()
        ids.update(later=app.publish(delay=880), unserved=app.publish(queue="idle"))
        ends = {app.publish(kind): "completed" for kind in ("ok", "flaky")}
        ids["finished"] = next(iter(ends))
        ends[app.publish("fail")] = "retried" if self.name == "sqs" else "failed"
        if self.name != "taskiq":
            ends[app.publish(delay=1)] = "completed"
        getattr(self, f"_healthy_{self.name}", lambda _: None)(ends)
        for work_id, event in ends.items():
            app.wait_for(work_id, event)
        ids["long"] = app.hold(app.publish("long"))

    def _healthy_celery_rabbitmq(self, ends):
        self._healthy_on_any_broker(ends)
        self.app.call("dead_letter")

    def _healthy_on_any_broker(self, ends):
        app = self.app
        ends |= {app.publish(kind): "completed" for kind in ("ignore", "replace")}
        app.wait_for(self.ids["finished"], "completed")
        terminated, revoked = app.hold(app.publish("long")), app.publish("long", delay=2)
        for work_id in (terminated, revoked):
            app.call("revoke", work_id=work_id, terminate=True)
            ends[work_id] = "cancelled"
        ends[app.publish("long", time_limit=1)] = "failed"
        app.publish(queue="everyone")
        self.ids["expired"] = app.publish(queue="idle", expires=1)

    def _healthy_celery(self, ends):
        self._healthy_on_any_broker(ends)
        app = self.app
        ends |= {app.publish(kind, priority=5): "completed" for kind in ("replace_chain", "replace_group")}
        for shape in ("chain", "chord", "chains_in_chord", "chord_in_chord", "chord_in_chain"):
            ends[app.call("canvas", shape=shape)] = "completed"
        app.call("canvas", shape="chord_in_chord", kind="fail")
        app.call("canvas", shape="chord_in_chord", kind="later")

    def _healthy_rq(self, ends):
        app = self.app
        ends |= {app.publish("repeat"): "completed", app.publish(depends_on=self.ids["finished"]): "completed"}
        app.publish(depends_on=self.ids["later"])
        app.call("revoke", work_id=app.publish(queue="idle"))
        # As rq-scheduler repeats a job.
        for times in (1, 2):
            app.wait_for(app.publish(job_id="tick", meta={"interval": 60}), "completed", times)

    def _healthy_arq(self, ends):
        for times in (1, 2):
            self.app.wait_for(self.app.publish(_job_id="named"), "completed", times)
            self.app.call("forget", work_id="named")

    def _healthy_huey(self, ends):
        revoked = self.app.publish(delay=3)
        self.app.call("revoke", work_id=revoked)
        self.app.wait_until(lambda: {"cancelled", "completed"} & {*self.app.events_of(revoked)}, "the revoked task")

    def _healthy_sqs(self, _):
        self.app.call("serve_one", queue="idle")

    def _healthy_taskiq(self, ends):
        ends[self.app.publish("requeue")] = "completed"

    def go_wrong(self):
        app, ids, faults = self.app, self.ids, self.faults
        app.call("purge", queue="idle")
        faults[ids["unserved"]] = "MISSING queue_is_empty"
        app.release(ids["long"])
        app.wait_for(ids["long"], "completed")
        twice = app.call("again", work_id=ids["finished"])
        app.wait_for(twice, "completed", times=2)
        faults[twice] = "DUPLICATE_STATE finished_twice"

        unknown = {"dramatiq": "actor_name", "arq": "task", "celery": "task", "celery_rabbitmq": "task"}.get(self.name)
        dropped = [app.publish(**{unknown: "renamed_work"})] if unknown else []
        for work_id in dropped + ([app.publish("die")] if app.library == "celery" else []):
            app.wait_for(work_id, "abandoned")
            faults[work_id] = "MISSING abandoned"
        if self.name == "celery":
            self._go_wrong_on_celery()

        options = {"task": "late_work"} if self.name == "celery_rabbitmq" else {}
        ids["killed"] = app.hold(app.publish("long", **options))
        app.kill_workers()
        faults[ids["killed"]] = "EXPIRED_LEASE lease_expired"

    def _go_wrong_on_celery(self):
        app = self.app
        # Redis drops nothing by itself, so the purge took it.
        self.faults[self.ids["expired"]] = "MISSING queue_is_empty"
        # A countdown that outlasts the visibility timeout.
        countdown, broker = app.publish(delay=6), Redis.from_url(app.broker)
        app.wait_until(lambda: any(countdown.encode() in held for held in broker.hvals("unacked")), "its delivery")
        app.call("outlast_visibility")
        app.wait_for(countdown, "completed", times=2)
        self.faults[countdown] = "DUPLICATE_STATE finished_twice"

        body = app.call("canvas", shape="chord", kind="forget_chord")
        app.wait_until(lambda: [row.get("next_id") for row in app.log()].count(body) == 2, "the chord's parts")
        self.faults[body] = "MISSING no_claim"

    def recover(self):
        app, ids = self.app, self.ids
        self.recovered = dict(self.faults)
        if self.name in ("sqs", "celery_rabbitmq"):
            app.release(ids["killed"])
            app.start_worker()
            app.wait_for(ids["killed"], "completed")
            del self.recovered[ids["killed"]]
        if self.name == "celery":
            Redis.from_url(app.broker).flushall()
            waiting = {row["work_id"] for row in app.log() if "available_at" in row}
            unrun = (work_id for work_id in waiting if app.events_of(work_id)[-1] == "enqueued")
            self.recovered |= dict.fromkeys(unrun, "MISSING queue_is_empty")


@dataclass
class Audit:
    code: int
    output: str
    status: dict
    incidents: list

    def open(self, source):
        rows = (row for row in self.incidents if row["source"] == source and not row["closed_at"])
        return {row["work_id"]: f"{row['verdict']} {row['reason']}" for row in rows}


def audit(home):
    result = workaudit("audit", home / "workaudit.yml", "--warehouse", home / "audit.duckdb")
    assert result.code in (0, 1, 3), result.out + result.err
    with duckdb.connect(home / "audit.duckdb") as db:
        status = dict(db.sql("select source, status from workaudit__source_status").fetchall())
        return Audit(result.code, result.out, status, db.sql("from workaudit__incidents").to_arrow_table().to_pylist())


@pytest.fixture(scope="module")
def story(tmp_path_factory, postgres_port):
    home, postgres = tmp_path_factory.mktemp("recorded"), f"postgresql://postgres@127.0.0.1:{postgres_port}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute("create database recorded")
    with ExitStack() as stack, ThreadPoolExecutor(len(SOURCES)) as pool:
        rabbitmq = pool.submit(stack.enter_context, local_servers.rabbitmq())
        stack.enter_context(patch.dict(os.environ, stack.enter_context(local_servers.sqs())))
        shared, celerys = (f"redis://127.0.0.1:{stack.enter_context(local_servers.redis())}" for _ in range(2))
        brokers = {name: f"{shared}/{number}" for number, name in enumerate(SOURCES)} | {
            "celery": f"{celerys}/0",
            "celery_rabbitmq": f"amqp://guest:guest@127.0.0.1:{rabbitmq.result()}//",
            "sqs": "sqs://",
        }
        stores = {"taskiq": f"{postgres}/recorded", "dramatiq": f"{shared}/14", "arq": f"{shared}/15"}
        systems, sources = {}, {}
        for name, broker in brokers.items():
            backend = {"BACKEND": broker} if name == "celery" else {}
            app = Application(name.partition("_")[0], broker, home / name, stores.get(name), **backend)
            systems[name] = System(name, stack.enter_context(app))
            sources[name] = {"events": app.events, "broker": f"${{URL_OF_{name.upper()}}}"}
            os.environ[f"URL_OF_{name.upper()}"] = broker
        sources["sqs"]["broker_lag"], sources["celery_rabbitmq"]["broker_lag"] = "1s", "10s"
        (home / "workaudit.yml").write_text(yaml.safe_dump({"sources": sources}))

        audits = []
        for step, pause in (
            (System.be_healthy, SILENCE_SECONDS),
            (System.go_wrong, SILENCE_SECONDS),
            (System.recover, 2.5),
        ):
            list(pool.map(step, systems.values()))
            time.sleep(pause)
            audits.append(audit(home))
        logs = {name: system.app.log() for name, system in systems.items()}
    return systems, audits, logs


def test_a_healthy_mix_is_green(story):
    _, (healthy, *_), _ = story
    assert healthy.incidents == []
    assert (healthy.code, healthy.status) == (0, dict.fromkeys(SOURCES, "ok")), healthy.output


@pytest.mark.parametrize("source", SOURCES)
def test_each_fault_is_named_with_its_task(story, source):
    systems, (_, faulty, _), _ = story
    assert faulty.open(source) == systems[source].faults
    assert (faulty.code, faulty.status[source]) == (1, "failing")
    tasks = {row["task"] for row in faulty.incidents if row["source"] == source}
    assert all(task.endswith(("work", "-idle", "-twice")) for task in tasks)


@pytest.mark.parametrize("source", SOURCES)
def test_findings_stand_until_the_library_recovers(story, source):
    systems, (*_, last), _ = story
    assert last.open(source) == systems[source].recovered


def test_a_flush_of_the_broker_names_what_was_waiting(story):
    systems, (*_, last), _ = story
    assert last.open("celery")[systems["celery"].ids["later"]] == "MISSING queue_is_empty"


def test_no_argument_and_no_password_is_recorded(story):
    _, audits, logs = story
    assert not any(secret in f"{logs}{audits}" for secret in ("hunter2", "guest:guest"))
