"""A recorder's store through the command."""

import json
import re
import shutil
import time
from datetime import UTC, datetime, timedelta

import duckdb
import pytest
from redis import Redis

from harness import workaudit
from workaudit import Recorder
from workaudit.collect.recorded import log
from workaudit.record.event import Event, as_lines, outage
from workaudit.record.stores import store_at
from workaudit.record.stores.redis import STREAM
from workaudit.warehouse import open_warehouse
from workaudit.watch.state import Incidents


@pytest.mark.slow
def test_trimming_changes_no_finding(redis_url, tmp_path):
    redis, then = Redis.from_url(redis_url), datetime.now(UTC) - timedelta(days=3)
    stories = {
        "over": "accepted enqueued started completed",
        "purged": "accepted enqueued absent",
        "twice": "accepted enqueued started completed started completed",
        "waiting": "accepted enqueued",
    }
    for work_id, story in stories.items():
        for place, event in enumerate(story.split()):
            then += timedelta(minutes=1)
            row = {
                "event": event,
                "work_id": work_id,
                "occurred_at": then.isoformat(),
                "attempt_id": f"run {place // 2}",
            }
            line = json.dumps(row | {"held_in": ["queue"]})
            redis.xadd(STREAM, {"events": line}, id=f"{int(then.timestamp() * 1000)}-0")
    # With no such row, the server's start would end an outage.
    up = store_at(redis_url).started_at()
    beat = {"event": "heartbeat", "worker_id": "worker", "occurred_at": up.isoformat()}
    redis.xadd(STREAM, {"events": json.dumps(beat)}, id=f"{int(up.timestamp() * 1000)}-0")
    redis.rpush("queue", "waiting")
    config = tmp_path / "workaudit.yml"
    config.write_text(f"sources:\n  shop:\n    events: {redis_url}\n    broker: {redis_url}\n")
    warehouse = ("--warehouse", tmp_path / "audit.duckdb")

    for _ in range(2):
        result = workaudit("audit", config, *warehouse)
        assert result.code == 1, result.out + result.err
        assert all(word in result.out for word in ("purged", "twice"))
        stored = str(redis.xrange(STREAM))
        assert [work_id for work_id in stories if f'"{work_id}"' in stored] == ["purged", "twice", "waiting"]

    assert workaudit("resolve", "purged", "twice", "--by", "on call", "--why", "done", *warehouse).code == 0
    result = workaudit("audit", config, *warehouse)
    assert result.code == 0, result.out + result.err

    redis.flushall()
    assert workaudit("audit", config, *warehouse).code == 3


@pytest.mark.slow
def test_a_folder_needs_no_config_and_a_drop_is_never_green(tmp_path):
    (tmp_path / "events").touch()
    recorder = Recorder(tmp_path / "events", buffer=2)
    recorder.published("job")
    with recorder.running("job"):
        pass
    (tmp_path / "events").unlink()
    assert recorder.flush(60)
    time.sleep(2)
    result = workaudit("audit", tmp_path / "events", "--warehouse", tmp_path / "audit.duckdb")
    assert result.code == 3, result.out + result.err
    assert "dropped:" in result.out


@pytest.mark.slow
def test_an_incident_has_the_labels_that_were_recorded(tmp_path):
    recorder, warehouse = Recorder(tmp_path / "events"), tmp_path / "audit.duckdb"
    recorder.published("job", labels={"order_id": 12}, at=datetime.now(UTC) - timedelta(minutes=1))
    recorder.started("job").end("abandoned")
    time.sleep(2)
    (tmp_path / "workaudit.yml").write_text("labels: [order_id]\nsources:\n  shop:\n    events: events\n")
    result = workaudit("audit", tmp_path / "workaudit.yml", "--warehouse", warehouse)
    assert result.code == 1, result.out + result.err
    with duckdb.connect(warehouse) as db:
        ((labels,),) = db.sql("select labels from workaudit__incidents").fetchall()
    assert json.loads(labels) == {"order_id": "12"}


@pytest.mark.slow
def test_each_audit_is_given_what_is_new_and_a_lost_cursor_changes_no_finding(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    store = store_at(tmp_path / "events")
    (tmp_path / "workaudit.yml").write_text("sources:\n  shop:\n    events: events\n")

    def write(work_id, events, minutes_ago):
        at = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        times = (at + timedelta(milliseconds=place) for place in range(9))
        store.append(
            as_lines([Event(one, next(times), work_id, attempt_id=f"run {minutes_ago}") for one in events.split()])
        )

    def audit(warehouse="audit.duckdb"):
        result = workaudit("audit", tmp_path / "workaudit.yml", "--warehouse", tmp_path / warehouse)
        with duckdb.connect(tmp_path / warehouse) as db:
            found = db.sql("select work_id, verdict from workaudit__incidents where closed_at is null").fetchall()
        return dict(found), int(re.search(r"([\d,]+) rows?\.", result.out)[1])

    for number in range(50):
        write(f"job {number}", "accepted enqueued started completed", 60 - number / 10)
    write("dies", "accepted enqueued", 1)
    assert audit() == ({}, 202)
    assert audit() == ({}, 0)
    write("job 7", "started completed", 20)
    write("dies", "started abandoned", 0.5)
    found = {"job 7": "DUPLICATE_STATE", "dies": "MISSING"}
    assert audit() == (found, 5)
    assert audit() == (found, 0)
    assert audit("other.duckdb") == (found, 206)
    assert audit() == (found, 0)
    shutil.rmtree(tmp_path / "cache" / "workaudit" / "stores")
    assert audit() == (found, 206)


@pytest.mark.slow
def test_an_outage_puts_in_doubt_only_what_was_found_after_it_began(duck, tmp_path):
    def ago(minutes):
        return datetime.now(UTC) - timedelta(minutes=minutes)

    events = [outage(ago(20), ago(18))]
    for when, minutes in {"before": 25, "in it": 19}.items():
        for work_id in (f"killed {when}", f"purged {when}"):
            events += [Event(event, ago(30), work_id) for event in ("accepted", "enqueued")]
        events.append(Event("started", ago(29), f"killed {when}", worker_id=when, lease_expires_at=ago(minutes)))
        events.append(Event("absent", ago(minutes), f"purged {when}"))
    events.append(Event("unrecorded", ago(36), "taken", worker_id="old", labels={"presumed": "true"}))
    unrecorded = f"unrecorded:old/{events[-1].occurred_at:%Y-%m-%dT%H:%M:%SZ}"
    store_at(tmp_path / "events").append(as_lines(events))
    duck.audit(tmp_path / "events", expect=1)
    assert dict(duck.rows("select work_id, verdict from {workaudit__incidents}")) == {
        "killed before": "EXPIRED_LEASE",
        "purged before": "MISSING",
        **dict.fromkeys(("killed in it", "purged in it", events[0].work_id, unrecorded), "UNVERIFIABLE"),
    }


@pytest.mark.slow
def test_a_store_is_green_from_its_first_event_and_paused_work_has_no_age(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(log, "LATE", timedelta(minutes=2))
    recorder = Recorder(tmp_path / "events")
    for work_id in ("paused", "waiting"):
        recorder.published(work_id, queue=work_id)
    recorder.paused("paused")
    duck.audit(tmp_path / "events", expect=0)
    monkeypatch.setattr(log, "LATE", timedelta(0))
    duck.audit(tmp_path / "events", expect=0)
    with open_warehouse(duck.location, read_only=True) as warehouse:
        queues = Incidents(warehouse, has_calls=False).state().queues
    assert {row["queue"]: (row["ids"], bool(row["since"])) for row in queues} == {
        "paused": (1, False),
        "waiting": (1, True),
    }
