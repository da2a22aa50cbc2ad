"""A reading that goes on from the last, beside one of the whole store; trimming; and a store that was down."""

import os
import random
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
import pytest
from redis import Redis

import local_servers
from harness import workaudit
from live_queues.base import wait_for
from workaudit import Recorder
from workaudit.collect.recorded import log
from workaudit.collect.recorded import source as recorded
from workaudit.collect.recorded.witness import compare
from workaudit.record import writer
from workaudit.record.event import Event, as_lines, outage
from workaudit.record.stores import folder, store_at
from workaudit.record.stores.redis import STREAM

pytestmark = pytest.mark.slow

KINDS = ["folder", "postgres_url", "redis_url"]


@pytest.fixture(params=KINDS)
def location(request, tmp_path):
    return str(tmp_path / "events") if request.param == "folder" else request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(compare, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(compare, "LATE", timedelta(0))


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def append(location, *events):
    store = store_at(location)
    store.append(as_lines(events))
    store.close()


def story(work_id, events, at, **columns):
    times = (at + timedelta(milliseconds=place) for place in range(100))
    return [Event(event, next(times), work_id, attempt_id=work_id, **columns) for event in events.split()]


def handed(reading):
    return {(row["work_id"], row["event"], row["occurred_at"]) for row in pq.read_table(reading.path).to_pylist()}


def ids(reading):
    return {work_id for work_id, _, _ in handed(reading)} - {None}


DONE = "accepted enqueued started completed"


def test_only_what_is_new_is_handed_over_and_a_lost_cursor_gives_everything(location, tmp_path):
    append(location, *story("done", DONE, ago(hours=1)), *story("open", "accepted enqueued", ago(hours=1)))
    time.sleep(1.1)
    first = recorded.read(location, None, tmp_path)
    assert (first.since, ids(first)) == (None, {"done", "open"})
    append(location, *story("open", "started completed", ago(minutes=1)))
    time.sleep(1.1)
    second = recorded.read(location, None, tmp_path, since=first.bookmark)
    assert second.since == first.bookmark
    assert sorted(event for _, event, _ in handed(second)) == ["completed", "started"]
    # An audit that was killed asks again from the same place.
    assert handed(recorded.read(location, None, tmp_path, since=first.bookmark)) == handed(second)
    assert handed(recorded.read(location, None, tmp_path, since=second.bookmark)) == set()

    (log._cache_of(store_at(location)) / f"{second.bookmark}.parquet").write_text("damaged")
    for lost in (second.bookmark, "unknown"):
        whole = recorded.read(location, None, tmp_path, since=lost)
        assert (whole.since, len(handed(whole))) == (None, 8)


def test_a_row_whose_transaction_commits_after_a_reading_is_not_passed_over(postgres_url, tmp_path):
    append(postgres_url, *story("first", DONE, ago(hours=1)))
    with psycopg.connect(postgres_url) as slow:
        slow.execute(
            "insert into workaudit_events (event, occurred_at, work_id, loaded_at) "
            "values ('accepted', now() - interval '1 hour', 'slow', now() - interval '30 seconds')"
        )
        append(postgres_url, *story("second", DONE, ago(hours=1)))
        bookmark = None
        for _ in range(3):
            bookmark = recorded.read(postgres_url, None, tmp_path, since=bookmark).bookmark
    reading = recorded.read(postgres_url, None, tmp_path, since=bookmark)
    assert (reading.since, "slow" in ids(reading)) == (bookmark, True)


def test_a_store_that_was_emptied_since_the_last_reading_says_so(location, tmp_path):
    append(location, *story("lost", "accepted enqueued", ago(minutes=1)))
    first = recorded.read(location, None, tmp_path)
    if location.startswith("redis"):
        Redis.from_url(location).flushall()
    elif location.startswith("postgres"):
        with psycopg.connect(location) as connection:
            connection.execute("truncate workaudit_events")
    else:
        shutil.rmtree(location)
    append(location, *story("later", DONE, ago(minutes=1)))
    names = ids(recorded.read(location, None, tmp_path, since=first.bookmark))
    assert {name.partition(":")[0] for name in names} == {"later", "wiped"}


def history(chance, began):
    """Each write with the second at which it arrives, and each job's stay in the broker."""
    writes, stays = [], {}
    for number in range(40):
        work_id, second = f"job {number}", chance.uniform(0, 900)
        script = chance.choice(
            [
                DONE,
                DONE,
                "accepted enqueued",
                "accepted enqueued purge",
                "accepted enqueued started",
                "accepted enqueued started retried started failed",
                "accepted enqueued started failed enqueued purge",
                f"{DONE} started completed",
                "started completed",
            ]
        )
        producer_lag = chance.choice([0, 0, 0, 400])
        for place, event in enumerate(script.split()):
            second += 0 if event == "enqueued" and place == 1 else chance.choice([0.1, 40, 200])
            stay = stays.setdefault(work_id, [])
            if event in ("enqueued", "retried"):
                stay.append([second, float("inf")])
            elif event in ("started", "purge") and stay:
                stay[-1][1] = min(stay[-1][1], second)
            row = Event(event, began + timedelta(seconds=second), work_id, f"task {number % 2}")
            row.attempt_id, row.held_in = f"{place // 2}", ("queue",) * (event == "enqueued")
            if event != "purge":
                writes.append((second + producer_lag * (place < 2 and script[0] == "a"), row))
    return sorted(writes, key=lambda write: write[0]), stays


@pytest.mark.parametrize("seed", range(3))
def test_reading_on_says_what_reading_the_whole_store_says(seed, redis_url, tmp_path, monkeypatch):
    chance, began, redis = random.Random(seed), ago(days=1), Redis.from_url(redis_url)
    (writes, stays), bookmark, seen, resumed = history(chance, began), None, {"on": set(), "whole": set()}, 0
    for way in seen:
        append(tmp_path / way, *story("first", DONE, began))
    for second in range(100, 2000, 100):
        at = began + timedelta(seconds=second)
        monkeypatch.setattr(log, "now", lambda at=at: at)
        monkeypatch.setattr(folder, "_changed_at", lambda _, at=at: at)
        redis.delete("queue")
        for work_id in (name for name, spans in stays.items() if any(a <= second < b for a, b in spans)):
            redis.rpush("queue", work_id)
        for way in seen:
            append(tmp_path / way, *(row for arrival, row in writes if second - 100 <= arrival < second))
        on = recorded.read(tmp_path / "on", redis_url, tmp_path, since=bookmark)
        seen["on"] |= handed(on)
        whole = recorded.read(tmp_path / "whole", redis_url, tmp_path)
        seen["whole"] |= handed(whole)
        bookmark, resumed = on.bookmark, resumed + bool(on.since)

        assert on.blind_spot == whole.blind_spot
        # A run of an id that has been forgotten may be accepted again, which changes nothing.
        assert seen["on"] >= seen["whole"]
        accepted = {work_id for work_id, event, _ in seen["whole"] if event == "accepted"}
        assert all(event == "accepted" and work_id in accepted for work_id, event, _ in seen["on"] - seen["whole"])
    assert resumed >= 5
    assert any(event == "absent" for _, event, _ in seen["on"])


def arrived_at(location, at, *events):
    if location.startswith("redis"):
        Redis.from_url(location).xadd(STREAM, {"events": as_lines(events)}, id=f"{int(at.timestamp() * 1000)}-*")
    elif location.startswith("postgres"):
        append(location, *events)
        with psycopg.connect(location) as connection:
            connection.execute("update workaudit_events set loaded_at = %s where loaded_at > %s", [at, ago(hours=1)])
    else:
        Path(location).mkdir(exist_ok=True)
        (path := Path(location, f"{at:%Y-%m-%dT%H}_{at:%M%S}.jsonl")).write_bytes(as_lines(events))
        os.utime(path, (at.timestamp(), at.timestamp()))


@pytest.fixture
def aged(location, monkeypatch):
    """The time before which the store is trimmed. Its server is as old as its rows."""
    monkeypatch.setattr(folder, "_last_written", os.path.getmtime)
    monkeypatch.setattr(type(store_at(location)), "started_at", lambda _: None)
    return ago(hours=5).replace(minute=30)


@pytest.mark.parametrize("is_interrupted", [False, True])
@pytest.mark.parametrize("goes_on", [False, True])
def test_trimming_leaves_no_open_id_out_and_no_ended_one_open(
    location, aged, is_interrupted, goes_on, tmp_path, monkeypatch
):
    old, just_after, later = aged - timedelta(minutes=10), aged + timedelta(seconds=5), aged + timedelta(minutes=10)
    early = {"over": DONE, "waiting": "accepted enqueued", "running": "accepted enqueued started"}
    early |= {"ends later": "accepted enqueued", "owed": "accepted enqueued absent", "overtaken": "started completed"}
    arrived_at(location, old, *(row for name, events in early.items() for row in story(name, events, old)))
    edge = [*story("overtaken", "accepted enqueued", old), *story("at the edge", "accepted enqueued", just_after)]
    arrived_at(location, just_after, *edge)
    arrived_at(location, later, *story("ends later", "started completed", later))
    first = recorded.read(location, None, tmp_path)
    whole, since = handed(first), first.bookmark if goes_on else None

    if is_interrupted:
        monkeypatch.setattr(type(store_at(location)), "delete_before", lambda *_: None)
    recorded.trim(location, aged, ["owed"], since)
    after = recorded.read(location, None, tmp_path)
    kept = {"waiting", "running", "owed", "at the edge"}
    assert ids(after) == {*kept, "ends later"}
    assert {row for row in handed(after) if row[0] in kept} == {row for row in whole if row[0] in kept}
    assert {event for work_id, event, _ in handed(after) if work_id == "ends later"} == {
        "accepted",
        "started",
        "completed",
    }
    assert any(b'"over"' in lines for _, lines in store_at(location).read({})) == is_interrupted

    on = recorded.read(location, None, tmp_path, since=first.bookmark)
    assert (on.since, on.blind_spot, on.arrivals[0] >= aged) == (first.bookmark, None, True)
    assert handed(on) <= whole | handed(after)


def test_a_store_that_the_previous_release_trimmed_opens(location, aged, tmp_path):
    old, new = aged - timedelta(minutes=10), aged + timedelta(seconds=5)
    arrived_at(location, old, *story("half deleted", "accepted enqueued", old))
    arrived_at(location, new, *story("waiting", "accepted enqueued", new))
    append(location, Event("heartbeat", ago(), worker_id="workaudit-trim", available_at=aged))
    assert ids(recorded.read(location, None, tmp_path)) == {"waiting"}


def test_the_files_of_others_in_a_folder_are_not_trimmed(tmp_path):
    append(tmp_path / "events", *story("job", DONE, ago(days=1)))
    for theirs in ("notes.txt", "theirs.jsonl"):
        (tmp_path / "events" / theirs).touch()
    recorded.trim(tmp_path / "events", ago(hours=-1))
    assert {path.name for path in (tmp_path / "events").iterdir()} == {".recorder", "notes.txt", "theirs.jsonl"}


def test_a_restart_of_the_store_is_told_once_with_its_window(tmp_path):
    port, keeps = local_servers.free_port(), ("--dir", str(tmp_path), "--appendonly", "yes", "--appendfsync", "always")
    url = f"redis://127.0.0.1:{port}/0"
    with local_servers.redis(*keeps, port=port):
        append(url, *story("job", DONE, went_down := ago()))
        first = recorded.read(url, None, tmp_path)
    assert ids(first) == {"job"}
    time.sleep(3)
    with local_servers.redis(*keeps, port=port):
        wait_for(lambda: not Redis.from_url(url).info()["loading"])
        (name,) = ids(recorded.read(url, None, tmp_path, since=first.bookmark)) - {"job"}
        since, until = map(datetime.fromisoformat, name.removeprefix("outage:").split("/"))
        assert went_down - timedelta(seconds=1) <= since <= until - timedelta(seconds=2)
        # A recorder that outlived it reports it too.
        append(url, outage(since, until + timedelta(seconds=0.5)), outage(went_down, until + timedelta(seconds=3)))
        assert ids(recorded.read(url, None, tmp_path)) == {"job", name}


def test_a_recorder_reports_a_store_that_refused_for_long(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "OUTAGE", timedelta(0))
    (tmp_path / "events").touch()
    recorder = Recorder(tmp_path / "events")
    recorder.published("job")
    wait_for(lambda: recorder._writer._failing)
    (tmp_path / "events").unlink()
    assert recorder.flush(60)
    assert {name.partition(":")[0] for name in ids(recorded.read(tmp_path / "events", None, tmp_path))} == {
        "job",
        "outage",
    }


ENDS_UNWRITTEN = """
import json, logging, multiprocessing, sys, workaudit
class Json(logging.Formatter):
    def format(self, record):
        return json.dumps({"message": record.getMessage()})
logging.basicConfig()
logging.root.handlers[0].setFormatter(Json())
recorder = workaudit.Recorder(sys.argv[1])
child = multiprocessing.get_context("fork").Process(target=recorder.published, args=["of a child"])
child.start(), child.join()
for number in range(3000):
    recorder.published(number)
"""


def test_events_that_a_process_ends_with_are_loaded_from_its_log(tmp_path):
    store, written = tmp_path / "events", tmp_path / "app.log"
    store.touch()
    with written.open("w") as file:
        subprocess.run([sys.executable, "-c", ENDS_UNWRITTEN, store], stderr=file, check=True, timeout=300)
    store.unlink()
    assert max(map(len, written.read_text().splitlines())) < 16_000
    result = workaudit("collect", "unwritten", written, "--store", store)
    assert (result.code, result.out.split()[:2]) == (0, ["Loaded", "6,002"]), result.err
    assert ids(recorded.read(store, None, tmp_path)) == {"of a child", *map(str, range(3000))}

    written.write_text("other lines\nworkaudit-unwritten:eJzLSM")
    result = workaudit("collect", "unwritten", written, "--store", store)
    assert (result.code, "app.log:2" in result.err) == (2, True)


def test_a_reading_follows_only_the_bookmarks_of_its_own_line(tmp_path):
    append(store := tmp_path / "events", *story("job", DONE, ago(hours=1)))
    first = recorded.read(store, None, tmp_path).bookmark
    second = recorded.read(store, None, tmp_path, since=first).bookmark
    of_another_warehouse = recorded.read(store, None, tmp_path).bookmark
    from_first, from_second = (recorded.read(store, None, tmp_path, since=one) for one in (first, second))
    known = (None, first, second, of_another_warehouse, from_second.bookmark)
    assert list(map(from_first.follows, known)) == [False, True, True, False, False]
    assert list(map(from_second.follows, known)) == [False, False, True, False, True]


def test_a_store_that_needs_more_memory_than_usual_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "_LITTLE_MEMORY_BYTES", 2_000_000)
    append(tmp_path / "events", *story("job", DONE, ago(hours=1)))
    assert ids(recorded.read(tmp_path / "events", None, tmp_path)) == {"job"}
