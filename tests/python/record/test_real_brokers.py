"""What the witness makes of real libraries and brokers. The events are checked, and nothing is audited."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from base64 import b64encode
from http.client import HTTPConnection
from types import SimpleNamespace

import boto3
import dramatiq
import pika
import pyarrow.parquet as pq
import pytest
from dramatiq.brokers.redis import RedisBroker
from huey import RedisHuey
from redis import Redis

import local_servers
from live_queues.base import wait_for
from recorded_queues.application import Application
from workaudit import Recorder
from workaudit.collect.recorded import source as recorded
from workaudit.collect.recorded.witness import compare
from workaudit.record.stores import store_at

pytestmark = pytest.mark.slow

NOT_A_STATE = ("accepted", "heartbeat")


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(compare, "PAUSE_SECONDS", 0)


def look(store, broker, scratch, lag=None):
    """Each id's last event, and any doubt, once all that has happened is before the cutoff."""
    time.sleep(2.1 + (lag or 0))
    reading = recorded.read(store, broker, scratch, broker_lag=lag)
    rows = sorted(pq.read_table(reading.path).to_pylist(), key=lambda row: row["occurred_at"])
    return {row["work_id"]: row["event"] for row in rows if row["event"] not in NOT_A_STATE}, reading.blind_spot


def logged(store):
    return [json.loads(line) for _, lines in store_at(store).read({}) for line in lines.splitlines()]


def test_a_rolling_deploy_of_celery_names_the_old_worker_and_loses_no_sight_of_a_purge(redis_url, tmp_path):
    with Application("celery", redis_url, tmp_path) as app:
        waits = app.publish(queue="idle", expires=1)
        app.start_worker("-n", "new@shop", "-Q", "other", "-c", "1", WORKAUDIT_RELEASE="2.0")
        app.wait_until(lambda: any("node" in (row.get("labels") or {}) for row in app.log()), "the new worker")
        app.start_worker("-n", "old@shop", "-c", "1", EVENTS=str(tmp_path / "unread"))
        taken = app.publish()
        app.wait_until(lambda: any('"completed"' in file.read_text() for file in tmp_path.glob("unread/*.jsonl")), "it")
        wait_for(lambda: sum(one["cmd"] == "brpop" for one in Redis.from_url(redis_url).client_list()) >= 2)
        states, doubt = look(app.events, redis_url, tmp_path)
        assert states == {taken: "cancelled", waits: "enqueued"}
        assert doubt.startswith("The consumer old@shop has no recorder.")

        app.stop_workers(1)
        ran = app.publish(queue="other")
        app.wait_for(ran, "completed")
        assert look(app.events, redis_url, tmp_path)[0][waits] == "enqueued"
        # Only a worker drops what has expired.
        app.call("purge", queue="idle")
        assert look(app.events, redis_url, tmp_path)[0][waits] == "absent"
        rows = {row["event"]: row for row in app.log() if row.get("work_id") == ran}
        assert (rows["enqueued"]["labels"], rows["started"]["release"]) == ({"kind": "ok"}, "2.0")


def test_a_rolling_deploy_that_is_over_by_the_first_audit(redis_url, tmp_path):
    redis = Redis.from_url(redis_url)

    def consumers():
        return sum(one["cmd"] == "brpop" for one in redis.client_list())

    def serves(node):
        return any(row.get("labels") == {"node": node} for row in app.log())

    def counts():
        return [row["labels"]["count"] for row in app.log() if row["event"] == "consumers_counted"]

    with Application("celery", redis_url, tmp_path) as app:
        with Application("celery", redis_url, tmp_path / "old") as old:
            old.start_worker("-n", "old@shop", "-c", "1")
            taken = app.publish()
            wait_for(lambda: not redis.exists("celery") and (old.home / "events").exists())
            old.wait_for(taken, "completed")
            wait_for(lambda: consumers() == 1)
            app.start_worker("-n", "new@shop", "-c", "1")
            app.wait_until(lambda: counts() == ["1"], "the new worker")
            old.stop_workers()
        wait_for(lambda: serves("new@shop") and consumers() == 1)
        states, doubt = look(app.events, redis_url, tmp_path)
        assert (states, doubt.partition(" has")[0]) == ({taken: "cancelled"}, "The consumer of the previous deploy")

        # A worker that starts beside a recorded one excuses nothing.
        app.start_worker("-n", "next@shop", "-c", "1")
        app.wait_until(lambda: counts() == ["1", "1"] and serves("next@shop"), "the next worker")
        purged = app.publish(queue="idle")
        app.call("purge", queue="idle")
        assert look(app.events, redis_url, tmp_path)[0][purged] == "absent"


@pytest.mark.parametrize(
    ("library", "options"), [("dramatiq", "--processes 1 --threads 1"), ("huey", ""), ("taskiq", "--workers 1")]
)
def test_a_worker_with_no_recorder_is_known_beside_a_busy_one_that_has_it(library, options, redis_url, tmp_path):
    def take_one():
        published.append(app.publish())
        return any('"completed"' in file.read_text() for file in tmp_path.glob("unread/*.jsonl"))

    with Application(library, redis_url, tmp_path) as app:
        app.start_worker(*options.split())
        app.hold(app.publish("long"))
        published, waits = [], app.publish(queue="idle")
        app.start_worker(*options.split(), EVENTS=str(tmp_path / "unread"))
        wait_for(take_one, seconds=120, pause=0.5)
        states, doubt = look(app.events, redis_url, tmp_path)
        assert "absent" not in states.values()
        assert "cancelled" in map(states.get, published)
        assert doubt.count("has no recorder") == 1

        app.kill_workers(keep=1)
        assert look(app.events, redis_url, tmp_path)[0][waits] == "enqueued"
        app.call("purge", queue="idle")
        assert look(app.events, redis_url, tmp_path)[0][waits] == "absent"


def test_rq_is_judged_as_its_collector_judges_it(redis_url, tmp_path):
    redis = Redis.from_url(redis_url)
    with Application("rq", redis_url, tmp_path) as app:
        parent, scheduled, expired = app.publish(queue="idle"), app.publish(delay=800), app.publish(queue="idle", ttl=1)
        child, healthy = app.publish(depends_on=parent), app.publish(depends_on=app.publish(queue="idle"))
        redis.delete(f"rq:job:{parent}", f"rq:job:{scheduled}")
        taken = app.publish()
        app.start_worker("--name", "old", EVENTS=str(tmp_path / "unread"))
        app.wait_until(lambda: redis.hget(f"rq:job:{taken}", "status") == b"finished", "the job")
        states, doubt = look(app.events, redis_url, tmp_path)
    assert {work_id for work_id, event in states.items() if event == "absent"} == {parent, scheduled, expired, child}
    assert (states[healthy], states[taken]) == ("enqueued", "cancelled")
    assert "has no recorder" in doubt


def test_dramatiq_loses_a_list_a_retry_and_a_next_step(redis_url, tmp_path, monkeypatch):
    broker, store = RedisBroker(url=redis_url), tmp_path / "events"
    Recorder(store).dramatiq(broker, labels=lambda task, args, kwargs: {"first": args[0]})

    @dramatiq.actor(broker=broker)
    def work(*arguments):
        assert arguments[:1] != ("fail",)

    unlisted = broker.enqueue(work.message(1).copy(queue_name="idle")).message_id
    waits = broker.enqueue(work.message().copy(queue_name="later"), delay=600_000).message_id
    Redis.from_url(redis_url).delete("dramatiq:idle")
    retry, steps = (
        work.send("fail").message_id,
        dramatiq.pipeline([work.message(), work.message()], broker=broker).run(),
    )
    monkeypatch.setattr(broker, "do_enqueue", lambda *_: 1 / 0, raising=False)
    worker = dramatiq.Worker(broker, queues={"default"}, worker_threads=1, worker_timeout=50)
    worker.start()
    try:
        wait_for(lambda: [row["event"] for row in logged(store)].count("abandoned") == 2)
    finally:
        worker.stop()
    first, second = (message.message_id for message in steps.messages)
    states = {unlisted: "absent", waits: "enqueued", retry: "abandoned", first: "completed", second: "abandoned"}
    assert look(store, redis_url, tmp_path) == (states, None)
    assert logged(store)[1]["labels"] == {"first": "1"}


def test_huey_with_an_error_handler_and_an_id_of_its_own(redis_url, tmp_path):
    huey, store = RedisHuey("shop", url=redis_url, blocking=False), tmp_path / "events"
    Recorder(store).huey(huey)
    fails = huey.task(name="fails", retries=2)(lambda: 1 / 0)
    handles = huey.task(name="handles")(lambda _: None)
    huey.enqueue(fails.s().error(handles))
    while task := huey.dequeue():
        huey.execute(task)
    completed = [row["work_id"] for row in logged(store) if row["event"] == "completed"]
    assert len(completed) == len(set(completed)) == 3

    named = handles.s(str(uuid.uuid4()))
    named.id = "order-7"
    huey.enqueue(named)
    assert look(store, redis_url, tmp_path)[0]["order-7"] == "enqueued"


def test_an_arq_cron_tick_is_not_reopened(redis_url, tmp_path):
    with Application("arq", redis_url, tmp_path) as app:
        tick, named = (app.publish(task="cron:sweep", _job_id=name) for name in ("cron:sweep:1798910723123", "sweep"))
        assert ("reopened" in app.events_of(tick), "reopened" in app.events_of(named)) == (False, True)


BOTH = """
import sys
from celery import Celery
from workaudit import Recorder
from workaudit.collect.celery_hook import record_acceptance
record_acceptance(app := Celery(broker=sys.argv[1]))
Recorder(sys.argv[2]).celery(app, labels=lambda task, args, kwargs: {"order": kwargs["secret"]})
app.send_task("work", task_id="job")
"""


def test_the_collectors_hook_and_a_recorder_both_log_even_if_the_labels_fail(redis_url, tmp_path):
    subprocess.run([sys.executable, "-c", BOTH, redis_url, tmp_path / "events"], check=True, timeout=300)
    for store in (redis_url, tmp_path / "events"):
        assert [row["event"] for row in logged(store)] == ["accepted", "enqueued"]


HOLDS_THE_LOCK = """
import ctypes, sys, workaudit
recorder = workaudit.Recorder(sys.argv[1], lease=1)
recorder.published("job")
with recorder.running("job"):
    recorder.flush(120)
    print(flush=True)
    ctypes.PyDLL(None).sleep(300)
"""


@pytest.mark.parametrize("kind", ["postgres_url", "redis_url"])
def test_a_worker_whose_connection_lives_keeps_its_lease(kind, request, tmp_path):
    store = request.getfixturevalue(kind)

    def is_leased():
        reading = recorded.read(store, None, tmp_path)
        assert reading.blind_spot is None
        return max(filter(None, pq.read_table(reading.path)["lease_expires_at"].to_pylist())) > reading.cutoff

    with subprocess.Popen([sys.executable, "-c", HOLDS_THE_LOCK, store], stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout.readline()
            time.sleep(3.5)
            assert is_leased()
        finally:
            os.kill(worker.pid, signal.SIGKILL)
    wait_for(lambda: not is_leased())


def test_a_lambda_function_completes_what_it_does_not_report_as_failed(tmp_path):
    handler = Recorder(tmp_path / "events").sqs_lambda(lambda event, context: context.reply())

    def invoke(reply, *ids):
        source = {"eventSource": "aws:sqs", "eventSourceARN": "arn:aws:sqs:us-east-1:1:work"}
        records = [{"messageId": work_id, "receiptHandle": work_id, **source} for work_id in ids]
        return handler({"Records": records}, SimpleNamespace(reply=reply))

    invoke(lambda: None, "done")
    invoke(lambda: {"batchItemFailures": [{"itemIdentifier": "reported"}]}, "reported", "beside it")
    invoke(lambda: {"batchItemFailures": [{"itemIdentifier": "unknown"}]}, "misreported")
    with pytest.raises(ZeroDivisionError):
        invoke(lambda: 1 / 0, "raised")
    endings = {row["work_id"]: row["event"] for row in logged(tmp_path / "events") if "work_id" in row}
    assert endings == dict.fromkeys(("done", "beside it"), "completed") | dict.fromkeys(
        ("reported", "misreported", "raised"), "retried"
    )


def test_sqs_by_its_own_visibility_timeout_and_with_an_unrecorded_consumer(tmp_path, monkeypatch):
    store = tmp_path / "events"
    with local_servers.sqs() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        recorder, bare = Recorder(store), boto3.Session().client("sqs")
        recorder.sqs(client := boto3.Session().client("sqs"))
        dead = bare.get_queue_attributes(
            QueueUrl=bare.create_queue(QueueName="dead")["QueueUrl"], AttributeNames=["All"]
        )
        policy = json.dumps({"deadLetterTargetArn": dead["Attributes"]["QueueArn"], "maxReceiveCount": 1})
        urls, ids = {}, {}
        for name, seconds in {"long": 3600, "dies": 1, "lambda": 30}.items():
            attributes = {"VisibilityTimeout": str(seconds), "RedrivePolicy": policy}
            urls[name] = bare.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
            ids[client.send_message(QueueUrl=urls[name], MessageBody="-")["MessageId"]] = name
        for name in ("long", "dies"):
            client.receive_message(QueueUrl=urls[name])
        assert max(run.held_until for run in recorder._runs.values()) > time.monotonic() + 600
        (message,) = bare.receive_message(QueueUrl=urls["lambda"])["Messages"]
        bare.delete_message(QueueUrl=urls["lambda"], ReceiptHandle=message["ReceiptHandle"])
        wait_for(lambda: any(row["event"] == "retried" for row in logged(store)))
        assert "Messages" not in bare.receive_message(QueueUrl=urls["dies"])
        states, doubt = look(store, "sqs://", tmp_path, lag=1)
    assert {ids[work_id]: event for work_id, event in states.items() if work_id} == {
        "long": "started",
        "dies": "failed",
        "lambda": "cancelled",
    }
    assert doubt.startswith("The consumer of lambda has no recorder.")


@pytest.mark.filterwarnings("ignore:BlockingConnection")
def test_rabbitmq_counts_neither_old_dead_letters_nor_running_work(tmp_path):
    store = tmp_path / "events"
    recorder = Recorder(store, lease=3600)
    with local_servers.rabbitmq() as port:

        def manage(method, path, body=None):
            connection = HTTPConnection("127.0.0.1", port + 10_000, timeout=60)
            headers = {
                "Authorization": f"Basic {b64encode(b'guest:guest').decode()}",
                "Content-Type": "application/json",
            }
            connection.request(method, f"/api/{path}", body and json.dumps(body), headers)
            return json.loads(connection.getresponse().read() or "{}")

        def shows(**counts):
            wait_for(
                lambda: all(manage("GET", f"queues/%2F/{name}").get("messages") == counts[name] for name in counts)
            )

        def publish(queue, count):
            for number in range(count):
                with recorder.publishing(f"{queue} {number}", held_in=[queue]):
                    channel.basic_publish("", queue, "-")

        channel = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", port, heartbeat=0)).channel()
        channel.confirm_delivery()
        for queue, milliseconds in {"purged": 600_000, "brief": 1}.items():
            channel.queue_declare(f"{queue}-dead")
            limits = {"x-message-ttl": milliseconds, "x-dead-letter-routing-key": f"{queue}-dead"}
            channel.queue_declare(queue, arguments=limits | {"x-dead-letter-exchange": ""})
        for queue in ("busy", "unrecorded"):
            channel.queue_declare(queue)
        for _ in range(5):
            channel.basic_publish("", "purged-dead", "-")
        local_servers.wait_for(port + 10_000, seconds=120)
        shows(**{"purged-dead": 5})
        time.sleep(11)  # So that the server has a sample of them from before the jobs.
        for queue, count in {"purged": 5, "brief": 2, "busy": 8, "unrecorded": 1}.items():
            publish(queue, count)
        for number in range(4):
            channel.basic_get("busy")
            recorder.started(f"busy {number}", is_unacked=True)
        channel.basic_consume("unrecorded", lambda *_: None, auto_ack=True)
        for queue in ("purged", "busy"):
            channel.queue_purge(queue)
        shows(purged=0, brief=0, busy=4, unrecorded=0, **{"brief-dead": 2})
        wait_for(lambda: manage("GET", "consumers"))

        manage("PUT", "users/auditor", {"password": "secret", "tags": "monitoring"})
        broker = f"amqp://auditor:secret@127.0.0.1:{port}//"
        assert "may read the virtual host" in look(store, broker, tmp_path, lag=0)[1]
        manage("PUT", "permissions/%2F/auditor", dict.fromkeys(("configure", "write", "read"), "^$"))
        states, doubt = look(store, broker, tmp_path, lag=0)
    absent = {work_id for work_id, event in states.items() if event == "absent"}
    assert absent == {*(f"purged {number}" for number in range(5)), *(f"busy {number}" for number in range(4, 8))}
    assert (states["brief 0"], states["unrecorded 0"]) == ("enqueued", "cancelled")
    assert doubt.startswith("The consumer at 127.0.0.1 has no recorder.")
