"""Work whose own process cannot say how it stands."""

import subprocess
import sys
from datetime import timedelta

import boto3
import pytest

import local_servers
from workaudit import Recorder
from workaudit.collect.recorded import log as recorder_log
from workaudit.collect.recorded import source as recorded

DELETES = """
import sys, boto3, workaudit
store, url, *receipts = sys.argv[1:]
workaudit.Recorder(store).sqs(client := boto3.client("sqs"))
for receipt in receipts:
    client.delete_message(QueueUrl=url, ReceiptHandle=receipt)
"""
FOUND = "select work_id, verdict from {workaudit__incidents} where closed_at is null"


@pytest.fixture(autouse=True)
def _nothing_is_late(monkeypatch):
    monkeypatch.setattr(recorder_log, "LATE", timedelta(0))


@pytest.mark.slow
def test_an_sqs_message_may_be_deleted_by_another_process_than_its_receiver(duck, tmp_path, monkeypatch):
    store = tmp_path / "events"
    recorder = Recorder(store, lease=3600)

    def let_time_run_out():
        for run in list(recorder._runs.values()):
            run.held_until = 1e-9
        recorder._beat()

    with local_servers.sqs() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        recorder.sqs(client := boto3.Session().client("sqs"))
        url = client.create_queue(QueueName="work", Attributes={"VisibilityTimeout": "3600"})["QueueUrl"]

        def send():
            return client.send_message(QueueUrl=url, MessageBody="-")["MessageId"]

        def receive(**options):
            return client.receive_message(QueueUrl=url, **options)["Messages"][0]["ReceiptHandle"]

        _slow, receipts = send(), [receive()]
        let_time_run_out()
        _quick, receipts = send(), [*receipts, receive()]
        # The queue gives it out again sooner than its first receiver expects.
        _redelivered, first = send(), receive()
        boto3.Session().client("sqs").change_message_visibility(QueueUrl=url, ReceiptHandle=first, VisibilityTimeout=0)
        receipts.append(receive())
        client.delete_message(QueueUrl=url, ReceiptHandle=receipts[-1])
        twice, receipts = send(), [*receipts, receive(VisibilityTimeout=0), receive()]
        for again in (receipts, receipts[:1]):
            subprocess.run([sys.executable, "-c", DELETES, store, url, *again], check=True, timeout=300)
        let_time_run_out()

    assert not any(receipt in file.read_text() for file in store.glob("*.jsonl") for receipt in receipts)
    duck.audit(store, expect=1)
    assert duck.rows(FOUND) == [(twice, "DUPLICATE_STATE")]
    assert duck.rows("select count(*) from {workaudit__verdicts} where reason = 'completed'") == [(3,)]


# Its only heartbeats are long past, as if a task had held the interpreter lock since.
SILENT = """
import datetime, os, sys, workaudit, workaudit.record.recorder as module
module.now = lambda: datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=10)
recorder = workaudit.Recorder(sys.argv[1])
recorder.published(sys.argv[2])
run = recorder.started(sys.argv[2])
if sys.argv[2] == "done":
    run.end("completed")
if sys.argv[2] == "orphaned" and os.fork():
    os._exit(0)
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
def test_a_worker_that_is_silent_and_alive_is_a_doubt_and_a_dead_one_a_finding(duck, tmp_path):
    store = tmp_path / "events"

    def worker(job):
        process = subprocess.Popen([sys.executable, "-c", SILENT, store, job], stdin=-1, stdout=-1)
        assert process.stdout.readline()
        return process

    with worker("done"), worker("orphaned") as parent:
        parent.wait()
        assert recorded.read(store, None, tmp_path).blind_spot is None
        with worker("busy") as busy:
            result = duck.audit(store, expect=1)
            assert duck.rows(FOUND) == [("orphaned", "EXPIRED_LEASE")]
            assert duck.rows("select doubt from {workaudit__source_status}") == [("cannot_reveal_loss",)]
            assert f":{busy.pid}:" in result.out
            busy.kill()
        assert recorded.read(store, None, tmp_path).blind_spot is None
