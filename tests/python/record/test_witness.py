"""What the audit adds to a recorder's log, short of judging it."""

import json
import pickle
import time
import uuid
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from redis import Redis

from workaudit import Recorder
from workaudit.collect.recorded import log
from workaudit.collect.recorded import source as recorded
from workaudit.collect.recorded.witness import compare
from workaudit.collect.recorded.witness.base import Consumers, Holding
from workaudit.record.event import Event


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(compare, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(compare, "LATE", timedelta(0))


def ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def stories(reading):
    found = {}
    for row in sorted(pq.read_table(reading.path).to_pylist(), key=lambda row: (row["occurred_at"], row["event"])):
        if row["work_id"] and row["event"] not in found.setdefault(row["work_id"], [])[-1:]:
            found[row["work_id"]].append(row["event"])
    return found


def test_redis_names_what_it_holds_in_any_layout(redis_url, tmp_path):
    recorder, redis, pickled = Recorder(tmp_path / "events"), Redis.from_url(redis_url), str(uuid.uuid4())
    redis.rpush("list", *range(2500), "é 1")
    redis.hset("hash", "tag", json.dumps({"jid": 'é"2', "args": ["gone"]}))
    redis.zadd("zset", {pickle.dumps((pickled, "name")): 0})
    redis.xadd("stream", {"data": json.dumps({"task_id": "streamed"})})
    redis.rpush("compressed", b"\xff\x00")
    places = ["list", "hash", "zset", "stream", "no such key"]
    for work_id in (0, 2499, "é 1", 'é"2', pickled, "streamed", "gone"):
        recorder.published(work_id, held_in=places, at=ago(60))
    recorder.published("expired", held_in=places, at=ago(60), expires_at=ago(30))
    recorder.published("7", held_in=places, at=ago(5000))
    recorder.published("unplaced", at=ago(60))
    for work_id in ("a", "b", "c"):
        recorder.published(work_id, held_in=["compressed"], at=ago(60))
    # Its producer's clock is ahead.
    with recorder.running("skewed"):
        pass
    recorder.published("skewed", held_in=places)
    time.sleep(2.1)

    reading = recorded.read(tmp_path / "events", redis_url, tmp_path)
    told = {work_id: events[-1] for work_id, events in stories(reading).items() if events[-1] != "enqueued"}
    assert told == {"gone": "absent", "expired": "absent", "7": "heartbeat"}
    assert "At least 2 jobs are lost" in reading.blind_spot
    assert "1 waiting jobs do not say" in reading.note
    assert redis.llen("list") == 2501

    # What was seen is remembered, and taken back if the message turns up.
    assert stories(recorded.read(tmp_path / "events", None, tmp_path))["gone"][-1] == "absent"
    redis.rpush("list", "gone")
    assert stories(recorded.read(tmp_path / "events", redis_url, tmp_path))["gone"][-1] == "heartbeat"


@pytest.mark.parametrize(
    "broker", ["redis://:hunter2@127.0.0.1:{}/0", "http://u:hunter2@127.0.0.1:{}/", "amqp://u:hun/ter2@x", "kafka://x"]
)
def test_a_broker_that_cannot_be_heard_is_a_doubt_and_no_loss(broker, tmp_path):
    from local_servers import free_port

    Recorder(tmp_path / "events").published("job", held_in=["queue"], at=ago(600))
    reading = recorded.read(tmp_path / "events", broker.format(free_port()), tmp_path)
    assert stories(reading) == {"job": ["accepted", "enqueued"]}
    assert "The broker was not heard" in reading.blind_spot
    assert "ter2" not in reading.blind_spot


def test_a_send_that_a_fifo_queue_dropped_as_a_repeat_is_no_second_entry(tmp_path):
    recorder = Recorder(tmp_path / "events")
    for queue in ("jobs.fifo", "jobs"):
        recorder.published(queue, held_in=[f"https://sqs.example/1/{queue}"], at=ago(60))
        recorder.ended(queue, "completed")
        recorder.published(queue, held_in=[f"https://sqs.example/1/{queue}"], at=ago(-60))
    once = ["accepted", "enqueued", "completed"]
    told = stories(recorded.read(tmp_path / "events", None, tmp_path))
    assert told == {"jobs.fifo": once, "jobs": [*once, "accepted", "enqueued"]}


def test_lines_from_another_language_are_read_and_a_torn_one_is_a_drop(tmp_path):
    (tmp_path / "events").mkdir()
    (tmp_path / "events" / ".recorder").touch()
    (tmp_path / "events" / "sidekiq.jsonl").write_bytes(
        b'\xef\xbb\xbf{"event": "accepted", "work_id": 7, "occurred_at": "2026-07-27T02:00:00+02:00", "x": 1}\r\n\r\n'
        b'{"event":"started","work_id":"8","occ{"event":"accepted"}\n'
        b'{"event": "started", "work_id": "9", "occurred_at": "soon"}\n'
    )
    reading = recorded.read(tmp_path / "events", None, tmp_path)
    assert sorted(stories(reading).values()) == [["accepted"], ["events_dropped"], ["events_dropped"]]
    assert pq.read_table(reading.path)["occurred_at"][0].as_py() == datetime(2026, 7, 27, tzinfo=UTC)


def told(tmp_path, broker, since=None):
    """The last event of each id that a reading adds something to."""
    reading = recorded.read(tmp_path / "events", broker, tmp_path, since=since)
    last = {work_id: events[-1] for work_id, events in stories(reading).items()}
    return {work_id: event for work_id, event in last.items() if event not in ("enqueued", "completed")}, reading


def test_a_stream_vouches_only_for_what_its_group_can_still_run(redis_url, tmp_path):
    recorder, redis = Recorder(tmp_path / "events"), Redis.from_url(redis_url)

    def publish(work_id):
        recorder.published(work_id, held_in=["stream"], at=ago(60))
        return redis.xadd("stream", {"data": json.dumps({"task_id": work_id})})

    publish("before the group")
    assert told(tmp_path, redis_url)[0] == {}
    redis.xgroup_create("stream", "workers", "$")
    acknowledged, _ = publish("acknowledged"), publish("pending")
    redis.xreadgroup("workers", "one", {"stream": ">"})
    redis.xack("stream", "workers", acknowledged)
    publish("undelivered")
    assert told(tmp_path, redis_url)[0] == {"before the group": "absent", "acknowledged": "absent"}


def test_a_result_shows_that_a_worker_with_no_recorder_ran_the_job(redis_url, tmp_path):
    recorder = Recorder(tmp_path / "events")
    for work_id in ("ran", "purged"):
        recorder.published(work_id, held_in=["arq:queue"], at=ago(60))
    Redis.from_url(redis_url).set("arq:result:ran", "-")
    events, reading = told(tmp_path, redis_url)
    assert events == {"ran": "cancelled", "purged": "absent"}
    assert "The consumer of arq has no recorder" in reading.blind_spot


def test_a_retry_that_is_delayed_elsewhere_is_looked_for_once_it_is_due(redis_url, tmp_path):
    recorder = Recorder(tmp_path / "events")
    for work_id, due in {"later": ago(-600), "due": ago(30)}.items():
        recorder.published(work_id, held_in=["queue"], at=ago(600))
        run = recorder.started(work_id)
        recorder.published(work_id, available_at=due, at=run.started_at + timedelta(microseconds=1))
    time.sleep(2.1)
    assert told(tmp_path, redis_url)[0] == {"later": "retried", "due": "absent"}


class Counting:
    """A broker that gives only counts."""

    name, lag_seconds, settling_seconds, discards = "a mock", 0, 0, True

    def __init__(self, **holding):
        self.holding = Holding(**holding)

    def look(self, *_):
        return self.holding

    def consumers(self, _):
        return {}


@pytest.mark.parametrize(
    ("is_unacked", "holding", "expected", "doubt"),
    [
        (True, {"unnamed": 4, "in_flight": 4}, "absent", None),
        (True, {"unnamed": 6, "in_flight": 4}, None, "At least 2 jobs are lost"),
        (True, {"unnamed": 8, "in_flight": 4}, None, None),
        (True, {"unnamed": 4}, None, None),
        (False, {"unnamed": 4, "in_flight": 4}, None, None),
    ],
)
def test_a_count_is_believed_once_running_work_is_taken_off(
    is_unacked, holding, expected, doubt, tmp_path, monkeypatch
):
    monkeypatch.setattr(recorded, "witness_at", lambda _: Counting(**holding))
    recorder = Recorder(tmp_path / "events", lease=600)
    for number in range(8):
        recorder.published(number, held_in=["queue"], at=ago(60))
    for number in range(4):
        recorder.started(number, is_unacked=is_unacked)
    events, reading = told(tmp_path, "mock")
    assert [events.get(str(number)) for number in range(8)] == ["started"] * 4 + [expected] * 4
    assert (reading.blind_spot or "").partition(":")[0] == (doubt or "")


@pytest.mark.parametrize(
    ("settling", "ran", "expected"),
    [
        (0, (80, 70), "cancelled"),
        (0, (110, 109), "absent"),
        (0, (50, 49), "absent"),
        (1e-9, (80, 79), "cancelled"),
        (1e-9, (80, 70), "absent"),
    ],
)
def test_a_hidden_consumer_shows_by_losses_that_no_purge_explains(settling, ran, expected, tmp_path, monkeypatch):
    broker = Counting(hides_consumers=True)
    broker.settling_seconds = settling
    monkeypatch.setattr(recorded, "witness_at", lambda _: broker)
    recorder = Recorder(tmp_path / "events")
    for work_id, seconds in {"early": 100, "ran": ran[0], "late": 60}.items():
        recorder.published(work_id, queue="queue", held_in=["queue"], at=ago(seconds))
    recorder._write(*(Event(event, ago(ran[1]), "ran", worker_id="new") for event in ("started", "completed")))
    # So long after it, an ended job's events are at hand only if they were kept for this.
    monkeypatch.setattr(log, "now", lambda: ago(-300))
    monkeypatch.setattr(compare, "now", lambda: ago(-300))
    since = told(tmp_path, None)[1].bookmark if settling else None
    events = told(tmp_path, "mock", since)[0]
    assert (events["early"], events["late"]) == (expected, expected)

    recorder.published("alone", held_in=["queue"], at=ago(10))
    assert told(tmp_path, "mock")[0]["alone"] == expected


def test_a_purge_beside_a_consumer_with_no_recorder_is_never_forgotten(tmp_path, monkeypatch):
    broker = Counting(taken={"left a result": "old"})
    broker.consumers = lambda _: {"queue": Consumers(["old"])}
    monkeypatch.setattr(recorded, "witness_at", lambda _: broker)
    recorder, since = Recorder(tmp_path / "events"), None

    def doubts(seconds_on):
        nonlocal since
        monkeypatch.setattr(log, "now", lambda: ago(-seconds_on))
        events, reading = told(tmp_path, "mock", since)
        since = reading.bookmark
        drops = [work_id.partition("/")[0] for work_id, event in events.items() if event == "events_dropped"]
        return (reading.blind_spot or "").partition(".")[0] or drops

    notice = "The consumer old has no recorder"
    recorder.published("left a result", held_in=["queue"], at=ago(60))
    assert [doubts(0), doubts(700)] == [notice, []]
    recorder.published("purged", held_in=["queue"], at=ago(-700))
    assert [doubts(710), doubts(1300), doubts(1320), doubts(9000)] == [notice] * 2 + [["unrecorded:old"]] * 2


def test_the_heartbeats_of_workers_that_have_gone_are_forgotten(tmp_path):
    recorder = Recorder(tmp_path / "events")
    recorder._write(Event("started", ago(900), "open", worker_id="0"))
    recorder._write(
        *(Event("heartbeat", ago(800 - n), worker_id=str(n), lease_expires_at=ago(788 - n)) for n in range(50))
    )
    since = recorded.read(tmp_path / "events", None, tmp_path).bookmark
    with log.log_of(recorder._writer.store, since) as kept:
        assert kept.db.sql("select list(worker_id order by worker_id) from workers").fetchall() == [(["0", "49"],)]


def test_a_count_of_zero_must_last_where_counts_are_approximate(tmp_path, monkeypatch):
    broker = Counting()
    broker.settling_seconds = 180
    monkeypatch.setattr(recorded, "witness_at", lambda _: broker)
    Recorder(tmp_path / "events").published("job", held_in=["queue"], at=ago(600))

    def look(count, seconds_on):
        broker.holding = Holding(unnamed=count)
        for module in (compare, log):
            monkeypatch.setattr(module, "now", lambda: ago(-seconds_on))
        return told(tmp_path, "mock")[0]

    assert [look(0, 0), look(1, 100), look(0, 200), look(0, 300)] == [{}] * 4
    assert look(0, 400) == {"job": "absent"}


def test_a_producer_with_no_recorder_is_one_notice_and_its_jobs_are_accepted(tmp_path, monkeypatch):
    recorder = Recorder(tmp_path / "events")
    recorder.published("recorded", at=ago(60))
    for work_id in ("recorded", "one", "two"):
        recorder.started(work_id, task="mail", published_by="web-1").end("completed")
    for seconds_on, notice in ((30, "The producer of mail on web-1 has no recorder"), (3600, "")):
        monkeypatch.setattr(log, "now", lambda seconds_on=seconds_on: ago(-seconds_on))
        reading = recorded.read(tmp_path / "events", None, tmp_path)
        assert (reading.blind_spot or "").partition(",")[0] == notice
        assert stories(reading)["one"] == ["accepted", "started", "completed"]
