"""A recorder's store through the command."""

import json
import time
from datetime import UTC, datetime, timedelta

import duckdb
import pytest
from redis import Redis

from harness import workaudit
from workaudit import Recorder
from workaudit.record.stores import store_at
from workaudit.record.stores.redis import STREAM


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
