"""What the audit adds to a recorder's log and takes from it, short of judging it."""

import json
import pickle
import time
import uuid
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest
from redis import Redis

from workaudit import Recorder
from workaudit.collect.recorded import source as recorded
from workaudit.collect.recorded.witness import compare
from workaudit.record.stores import store_at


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
    assert told == {"gone": "absent", "expired": "cancelled", "7": "heartbeat"}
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


@pytest.mark.parametrize("kind", ["folder", "postgres_url", "redis_url"])
@pytest.mark.parametrize("is_interrupted", [False, True])
def test_trimming_keeps_each_id_whole_or_not_at_all(kind, is_interrupted, request, tmp_path, monkeypatch):
    location = str(tmp_path / "events") if kind == "folder" else request.getfixturevalue(kind)
    recorder = Recorder(location, lease=600)
    for work_id in ("over", "owed", "waiting", "running", "ends later"):
        recorder.published(work_id, held_in=["queue"])
    for work_id in ("over", "owed"):
        with recorder.running(work_id):
            pass
    recorder.started("running")
    assert recorder.flush(60)
    for file in tmp_path.glob("events/*.jsonl"):
        file.rename(file.with_name("2026-07-27T00_earlier.jsonl"))
        for theirs in ("notes.txt", "theirs.jsonl"):
            file.with_name(theirs).touch()
    time.sleep(0.05)
    before = datetime.now(UTC)
    time.sleep(0.05)
    later = Recorder(location)
    with later.running("ends later"):
        pass
    assert later.flush(60)
    whole = stories(recorded.read(location, None, tmp_path))

    if is_interrupted:
        monkeypatch.setattr(type(store_at(location)), "delete_before", lambda *_: None)
    recorded.trim(location, before, owed=["owed"])
    del whole["over"]
    assert stories(recorded.read(location, None, tmp_path)) == whole
    assert any(b'"over"' in lines for _, lines in store_at(location).read()) == is_interrupted
    assert kind != "folder" or all((tmp_path / "events" / name).exists() for name in ("notes.txt", "theirs.jsonl"))
