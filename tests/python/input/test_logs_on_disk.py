"""A log as it lies on disk gives the rows of the clean file: rotated, partitioned, half written, among other lines."""

import bz2
import gzip
import json
import logging.handlers
import lzma
import random
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import local_servers
from harness import T0, workaudit
from workaudit.config import read_config
from workaudit.errors import WorkauditError
from workaudit.evidence import text_lines
from workaudit.evidence.mapped import parts
from workaudit.evidence.mapped.load import load_source
from workaudit.evidence.mapped.strays import NO_RECORD
from workaudit.evidence.schema import Relation
from workaudit.evidence.text_files import UNFINISHED
from workaudit.warehouse import Location, open_warehouse
from workaudit.warehouse.duck import IN_MEMORY

T = "2026-07-27T00:00:00Z"
PATTERN = r"^(?P<ts>\S+) job=(?P<job_id>\S+) (?P<event>\w+)$"
TRACEBACK = """Traceback (most recent call last):
  File "worker.py", line 17, in started
    job_id = payload["job_id"]
ConnectionError: the call failed, fine
"""


def line(work_id, event="started", time=T, form="json"):
    forms = {"csv": f"{work_id},{event},{time}", "text": f"{time} job={work_id} {event}"}
    return forms.get(form, json.dumps({"job_id": work_id, "event": event, "ts": time})) + "\n"


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def log_of(form, text):
    """Save it, and return its source."""
    save(name := "log.csv" if form == "csv" else "app.log", "job_id,event,ts\n" * (form == "csv") + text)
    return {"events": name, "pattern": PATTERN if form == "text" else None}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def load(columns="work_id", bookmark=None, may_link=False, **source):
    """The sorted rows, and the account of the reading."""
    save("workaudit.yml", json.dumps({"sources": {"one": source}}))
    with open_warehouse(Location(IN_MEMORY)) as warehouse:
        one = read_config().sources["one"]
        entry, read = load_source(warehouse, "one", one, [], may_link=may_link, bookmark=bookmark)
        rows = warehouse.fetch(f"select {columns} from {entry.get('events') or entry['jobs']} order by all")[1]
    return [row if len(row) > 1 else row[0] for row in rows], read


@pytest.mark.parametrize(
    "options",
    [
        "copytruncate",
        "create\ncompress\ndelaycompress",
        "create\nextension .log\ncompress",
        "create\ndateext\ndateformat -%Y%m%d-%s",
        "create\ndateext\nextension .log",
        "nocreate\ncompress\ncompresscmd {zstd}\ncompressext .zst\ncompressoptions -q",
    ],
)
def test_a_log_is_its_parts_however_logrotate_names_them(options):
    options = options.format(zstd=local_servers.program("zstd", "zstd"))
    save("rules", f"{Path('logs/app.log').absolute()} {{\nrotate 5\n{options}\n}}\n")
    Path("rules").chmod(0o600)
    ids = ["a"] if "dateext" in options else ["a", "b"]
    for work_id in ids:
        save("logs/app.log", line(work_id))
        Path("logs").chmod(0o700)
        subprocess.run([local_servers.program("logrotate", "logrotate"), "-f", "-s", "state", "rules"], check=True)
    assert load(events="logs/app.log")[0] == ids
    save("logs/app.log", line("c"))
    for named in ("logs/app.log", "logs/*.log", "logs"):
        assert load(events=named)[0] == [*ids, "c"]


@pytest.mark.parametrize("handler", [logging.handlers.RotatingFileHandler, logging.handlers.TimedRotatingFileHandler])
def test_a_log_is_its_parts_as_pythons_handlers_name_them(handler):
    writer = handler("app.log", backupCount=3)
    writer.stream.write(line("a"))
    writer.doRollover()
    writer.stream.write(line("b"))
    writer.close()
    assert load(events="app.log")[0] == ["a", "b"]


def test_only_a_logs_own_parts_count():
    own = ["app.log", "app-2026-07-26T10-00-00.000.log", "app.2026-07-26_10-00-00_123456.log", "app.log.old"]
    for name in [*own, "app-2.log", "app2.log", "app.error.log", "app.log.lock", "other.log.1", "app.1.txt"]:
        save(name, line(name))
    assert load(events="app.log")[0] == sorted(own)
    for name in ("jobs.csv", "jobs.csv.1"):
        save(name, f"id,state,created_at\n{name},done,{T}\n")
    assert load(jobs="jobs.csv")[0] == ["jobs.csv"]


def test_a_part_that_is_being_compressed_is_read_once():
    for name, content in {"app.log": line("b"), "app.log.1": line("a"), "app.log.1.gz": b"\x1f\x8b\x08"}.items():
        save(name, content)
    assert load(events="app.log")[0] == ["a", "b"]


def test_the_hole_that_copytruncate_leaves_is_no_line():
    save("app.log", b"\0" * 9 * 2**20 + line("a").encode())
    rows, read = load(events="app.log")
    assert (rows, read.left_out) == (["a"], {})


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
@pytest.mark.parametrize("by", ["namespace", "event", "namespace, event"])
def test_partitions_give_the_flat_files_rows(suffix, by):
    flat = [("eu", "1", "completed"), ("eu", "1", "started"), ("u s/2", "1", "started")]
    rows = f"select *, '{T}' as ts from (values {str(flat)[1:-1]}) as t (namespace, job_id, event)"
    if suffix == "json":
        for namespace, work_id, event in flat:
            row = {"namespace": namespace, "job_id": work_id, "event": event, "ts": T}
            folder = "/".join(f"{key}={row.pop(key).replace('/', '%2F')}" for key in by.split(", "))
            save(f"log/{folder}/2026/{event}-{len(namespace)}.json", json.dumps(row) + "\n")
    else:
        duckdb.execute(f"copy ({rows}) to 'log' (format {suffix}, partition_by ({by}))")
    for named in ("log", f"log/**/*.{suffix}"):
        assert load("namespace, work_id, event", events=named)[0] == flat


def test_a_status_tables_partitions_count_but_not_folders_above_it():
    save("namespace=home/jobs/state=done/0.csv", f"id,created_at\n1,{T}\n")
    assert load("columns(*)", jobs="namespace=home/jobs")[0] == [("1", "done", T0)]


COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_format_and_compression_need_no_suffix_and_a_cut_is_seen(form, suffix):
    text = "job_id,event,ts\n" * (form == "csv") + "".join(line(n, form=form) for n in range(500))
    data = COMPRESSORS[suffix](text.encode())
    for name in (f"log.{form}{suffix}", "000000_0"):
        save(name, data)
        assert len(load(events=name)[0]) == 500
        if suffix:
            save(name, data[:-20])
            with pytest.raises(WorkauditError, match="cannot be read to its end"):
                load(events=name)


@pytest.mark.parametrize(("name", "encode"), [("app.log.1.xz", lzma.compress), ("app.log.1", None)])
def test_a_part_that_is_not_text_is_not_passed_over(name, encode):
    save("app.log", line("b"))
    save(name, encode(line("a").encode()) if encode else line("a").encode("utf-16"))
    with pytest.raises(WorkauditError, match=f"{name}, line 1: is not UTF-8"):
        load(events="app.log")


def test_sparks_folder_is_its_committed_parts():
    Path("log").mkdir()
    duckdb.execute(f"copy (select 'a' as job_id, 'started' as event, '{T}' as ts) to 'log/part-0' (format parquet)")
    save("log/_temporary/0/part-1", b"PAR1")
    assert load(events="log")[0] == ["a"]
    assert "job_id" in workaudit("init", "log", "--out", "-").out
    save("log/_delta_log/0.json", '{"remove": {}}\n')
    with pytest.raises(WorkauditError, match="is a Delta table"):
        load(events="log")


@pytest.mark.parametrize("form", ["csv", "json", "text"])
def test_a_last_line_that_is_cut_anywhere_waits(form):
    whole = line("job-10", "started", form=form) + line("job-10", "completed", form=form)
    last = line("job-11", "completed", form=form).rstrip("\n")
    for length in [*range(1, len(last), 7), len(last) - 10, len(last) - 1]:
        rows, read = load(**log_of(form, whole + last[:length]))
        assert (rows, read.left_out, read.doubt) == (["job-10"] * 2, {UNFINISHED: 1}, None), last[:length]
    assert load(**log_of(form, whole + last))[0] == ["job-10", "job-10", "job-11"]


@pytest.mark.parametrize("form", ["csv", "json", "text"])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_rotated_parts_last_line_does_not_wait(form, suffix):
    source = log_of(form, line("job-1", "completed", form=form) + line("job-1", "completed", form=form)[:-5])
    save(rotated := f"{source['events']}.1{suffix}", COMPRESSORS[suffix](Path(source["events"]).read_bytes()))
    rows, read = load(**log_of(form, line("job-2", form=form)))
    assert rows == ["job-1", "job-2"]
    assert f"{rotated}, line {2 + (form == 'csv')} is no record" in read.doubt


@pytest.mark.parametrize("form", ["csv", "text"])
@pytest.mark.parametrize(
    ("above", "last", "is_read"),
    [
        ("1 17", "1", False),
        ("17 250", "25", False),
        ("1 9", "1", False),
        ("job-8 job-12", "job-1", False),
        ("ann anna", "ann", False),
        ("fine killed", "twi", False),
        ("16 17", "18", True),
        ("fine killed", "fine", True),
    ],
)
def test_a_last_id_that_could_be_the_start_of_another_waits(form, above, last, is_read):
    text = "\n".join(f"started,{T},{one}" for one in [*above.split(), last])
    source = (
        {"events": "a.csv"}
        if form == "csv"
        else {"events": "a.txt", "pattern": "(?P<event>.+),(?P<ts>.+),(?P<job_id>.+)"}
    )
    save(source["events"], "event,ts,job_id\n" * (form == "csv") + text)
    assert load(**source)[0] == sorted(above.split() + [last] * is_read)


def test_a_cut_id_waits_and_so_does_any_open_line_of_a_live_log():
    ids = ["6f1c00aa-58a1-4bde", "0be2f1a7-9c3d-4e55"]
    save("log.csv", "event,ts,job_id\n" + "".join(f"started,{T},{one}\n" for one in ids) + f"started,{T},c7d")
    assert load(events="log.csv")[0] == sorted(ids)
    save("log.csv", f"event,ts,job_id\nstarted,{T},1\nstarted,{T},2")
    assert (load(events="log.csv")[0], load(events="log.csv", live=True)[0]) == (["1", "2"], ["1"])


@pytest.mark.parametrize("form", ["csv", "json", "text"])
def test_other_lines_are_counted_wherever_they_fall(form):
    chance = random.Random(form)
    records = [line(work_id, event, form=form) for work_id in ("17", "fine") for event in ("started", "failed")]
    others = ["Booting pid=17\n", TRACEBACK.replace('"', "") if form == "csv" else TRACEBACK, "{'a': 1}\n", "[1]\n"]
    for _ in range(4):
        rows, read = load(**log_of(form, "".join(chance.sample(records + others, 8))))
        assert (rows, read.left_out, read.doubt) == (["17", "17", "fine", "fine"], {NO_RECORD: 7}, None)


@pytest.mark.parametrize(
    ("form", "stray", "named"),
    [
        ("json", '{"job_id": "job-7", "event": "comp', "job-7"),
        ("json", '{"job_id": "other", "eve', "job_id"),
        ("json", '{"ts": "2026-' + line("new").strip(), "started"),
        ("json", '{"jobRef": "new", "kind": "started"}', "started"),
        ("json", "SECRET while handling job-7.", "job-7"),
        ("json", "Lost job 17", "17"),
        ("text", f"{T} INFO job_id=new started", "started"),
        ("text", f"{T} job=job-7", "job-7"),
        ("csv", "17,comp", "17"),
        ("csv", f"new,started,{T},SECRET", "started"),
    ],
)
def test_a_line_that_names_an_id_or_event_is_a_doubt(form, stray, named):
    source = log_of(form, line("job-7", form=form) + stray + "\n" + line("17", form=form))
    rows, read = load(**source)
    assert rows == ["17", "job-7"]
    assert f'line {2 + (form == "csv")} is no record, but names "{named}"' in read.doubt
    assert "SECRET" not in read.doubt
    assert load(**source, ignore=stray[:2].replace("{", "[{]"))[1].doubt is None


def test_json_lines_of_other_matters_are_no_records_but_an_event_with_no_id_is_one():
    others = '{"event": "server is up", "ts": "just now"}\n{"job_id": null, "msg": "GET /"}\n'
    save("app.log", others + line("a") + line(None, "completed"))
    save("app.log.1", "Booting\n")
    rows, read = load(events="app.log")
    assert (rows, read.left_out, read.doubt) == (["a", None], {NO_RECORD: 3}, None)


def test_what_programs_print_spoils_no_record():
    lone = line("a").replace("}", r', "note": "\ud83d \\ud83d \ud83d\ude00"}')
    save("app.log", b"caf\xe9 \x1f\r" + lone.encode() + b"\x1b[32m" + line("\U0001f600").encode())
    rows, read = load(events="app.log")
    assert (rows, read.left_out) == (["a", "\U0001f600"], {NO_RECORD: 1})
    save("jobs.jsonl", lone.replace('"event"', '"state"').replace('"ts"', '"created_at"'))
    assert load(jobs="jobs.jsonl")[0] == ["a"]


def test_the_first_pattern_that_matches_counts_and_a_bad_cell_has_its_line():
    patterns = [PATTERN, r"^(?<event>\w+) (of )?(?<job_id>\S+) at (?<ts>\S+)"]
    save("worker.out", line("a", form="text") + f"completed of a at {T}\n")
    assert load("event", events="worker.out", pattern=patterns)[0] == ["completed", "started"]
    save("worker.out", "Booting\n" + line("a", time="soon", form="text"))
    with pytest.raises(WorkauditError, match='line 2, column ts: "soon" is not a time'):
        load(events="worker.out", pattern=patterns)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({}, "A text log needs `pattern:`"),
        ({"pattern": "(?P<a>"}, "pattern is no regular expression"),
        ({"pattern": "(?P<a>x)(?!y)"}, "look-ahead"),
        ({"pattern": "(x)"}, "needs a named group"),
        ({"preset": "sidekick"}, "Did you mean sidekiq"),
        ({"preset": "oban"}, "goes with `jobs:`"),
        ({"times_from": "monday"}, "must be a day or a time"),
    ],
)
def test_a_mistake_in_how_to_read_is_named(source, said):
    save("app.log", line("a", form="text"))
    with pytest.raises(WorkauditError, match=said):
        load(events="app.log", **source)


JOB = {"id": 1, "state": "done", "created_at": T, "errors": [{"at": T, "attempt": 1}]}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"total": 2, "jobs": [JOB, JOB]}),
        json.dumps({"status": "ok", "warnings": [], "data": {"jobs": [JOB, JOB]}}, indent=1),
        json.dumps({"jobs": [JOB]}) * 2 + json.dumps({"jobs": []}),
        json.dumps([JOB]) + "\n" + json.dumps([JOB]),
        (json.dumps(JOB) + "\n") * 2,
        json.dumps(JOB, indent=1) * 2,
    ],
)
def test_rows_are_found_inside_a_document(text):
    save("jobs.json", text)
    assert load(jobs="jobs.json")[0] == ["1", "1"]


def test_a_document_that_is_no_json_is_not_taken_for_a_text_log():
    save("log.json", "// Exported\n" + json.dumps([JOB], indent=1).replace("{", "").replace("}", "") + "\n")
    with pytest.raises(WorkauditError, match="1, column 1: is not valid JSON"):
        load(events="log.json")


def test_several_lists_are_a_question():
    save("jobs.json", json.dumps({"data": {"jobs": [JOB]}, "archive": [JOB, JOB]}))
    with pytest.raises(WorkauditError, match=r"several lists: data\.jobs, archive"):
        load(jobs="jobs.json")
    assert load(jobs="jobs.json", rows="data.jobs")[0] == ["1"]
    with pytest.raises(WorkauditError, match='no list of objects at "jobs"'):
        load(jobs="jobs.json", rows="jobs")


def test_times_may_count_from_a_start():
    save("pods.csv", "id,state,created_at,ended_at\np0,Succeeded,0,50.5\np2,Pending,20,\n")
    with pytest.raises(WorkauditError, match=r"line 2, column created_at: .*`times_from:`"):
        load(jobs="pods.csv")
    times = [(T0, T0 + timedelta(seconds=50.5)), (T0 + timedelta(seconds=20), None)]
    assert load("accepted_at, ended_at", jobs="pods.csv", times_from="2026-07-27")[0] == times
    save("orders.csv", "id,created_at\np0,0\n")
    assert load(jobs="pods.csv", accepted="orders.csv", times_from="2026-07-27")[0] == ["p0", "p2"]
    zoned = {"times_from": "2026-07-27 02:00", "timezone": "Europe/Berlin"}
    assert load("accepted_at, ended_at", jobs="pods.csv", **zoned)[0] == times
    save("year.csv", "id,status,created_at\np0,done,31536000.000001\n")
    assert load("accepted_at", jobs="year.csv", times_from="2025-07-27")[0] == [T0 + timedelta(microseconds=1)]


@pytest.mark.parametrize(
    "time",
    ["2026-07-27T01:00:00+01:00[Europe/London]", "2026-07-27T01:00[Europe/London]", "2026-07-27T00:00Z[UTC]"],
)
def test_a_zone_in_brackets(time):
    assert load("occurred_at", **log_of("json", line("a", time=time)), timezone="Asia/Tokyo")[0] == [T0]


@pytest.mark.parametrize(
    ("events", "hours"),
    [
        ("started 02:50, completed 02:05", [0, 1]),
        ("enqueued 02:40, started 02:50, failed 02:05", [0, 0, 1]),
        ("started 02:10, completed 02:20", [0, 0]),
        ("started 02:30:45, completed 02:30:00", [0, 1]),
        ("started 02:10, retried 02:20, started 02:50, completed 02:15", [0, 0, 0, 1]),
        ("enqueued 02:10, started 02:50, completed 02:20", [0, 0, 1]),
        # In the order of their local times, as in a sorted export.
        ("started 02:05, enqueued 02:50, completed 02:55", [1, 0, 1]),
        # These are second runs, and stay so.
        ("started 02:01, completed 02:05, started 02:50", [0, 0, 0]),
        ("started 01:59, completed 02:05, started 02:50", [-1, 0, 0]),
        ("started 02:40, completed 02:50, started 02:05", [0, 0, 1]),
        ("started 02:50:00+01:00, completed 02:05", [1, 1]),
        ("started 03:50, completed 03:05", [2, 2]),
    ],
)
def test_in_the_hour_that_comes_twice_work_begins_before_it_ends(events, hours):
    pairs = [event.split() for event in events.split(", ")]
    text = "".join(line("a", event, f"2026-10-25 {time}") for event, time in pairs)
    rows, _ = load("event, occurred_at", **log_of("json", text), timezone="Europe/Berlin")
    minutes = [datetime.strptime(f"2026-10-25 {f'{time}:00'[3:8]}Z", "%Y-%m-%d %M:%S%z") for _, time in pairs]
    times = [time + timedelta(hours=hour) for hour, time in zip(hours, minutes, strict=True)]
    assert rows == sorted(zip((event for event, _ in pairs), times, strict=True))


def saved_as(suffix, text):
    save("rows.csv", text.replace("@", "2026-10-25 "))
    duckdb.execute("copy (from read_csv('rows.csv', all_varchar = true)) to 'rows.parquet'")
    return f"rows.{suffix}"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_tables_rows_keep_their_order_in_the_hour_that_comes_twice(suffix):
    rows = """id,attempt,state,created_at,started_at,ended_at
across,1,done,@02:01,@02:50,@02:05
early,1,done,@01:40,@02:50,@02:05
exact,1,done,@02:50+01:00,,@02:05
plain,1,done,@02:10,@02:20,@02:30
retried,1,failed,@02:30,@02:40,@02:45
retried,2,done,@02:30,@02:05,@02:10
twice,1,done,@02:01,@02:02,@02:05
twice,2,failed,@02:01,@02:40,@02:45
"""
    times = ", ".join(f"strftime({name}_at, '%H:%M')" for name in ("accepted", "started", "ended"))
    assert load(f"work_id, {times}", jobs=saved_as(suffix, rows), timezone="Europe/Berlin")[0] == [
        ("across", "00:01", "00:50", "01:05"),
        ("early", "23:40", "00:50", "01:05"),
        ("exact", "01:50", None, "01:05"),
        ("plain", "01:10", "01:20", "01:30"),
        ("retried", "00:30", "00:40", "00:45"),
        ("retried", "00:30", "01:05", "01:10"),
        ("twice", "01:01", "01:02", "01:05"),
        ("twice", "01:01", "01:40", "01:45"),
    ]


@pytest.mark.parametrize(
    ("zone", "day", "began"),
    [
        ("Australia/Adelaide", "2026-04-05 02", "04 16:20"),
        ("America/New_York", "2026-11-01 01", "01 05:50"),
        ("Africa/Cairo", "2026-10-29 23", "29 20:50"),
        ("Asia/Tokyo", "2026-10-25 02", "24 17:50"),
    ],
)
def test_a_large_parquet_table_in_any_zone(monkeypatch, zone, day, began):
    monkeypatch.setattr("workaudit.evidence.load.LINK_FROM_BYTES", 0)
    times = f"timestamp '{day}:50' as created_at, timestamp '{day}:05' as ended_at"
    duckdb.execute(f"copy (select 'a' as id, 'done' as state, {times}) to 'jobs.parquet'")
    assert load("strftime(accepted_at, '%d %H:%M')", may_link=True, jobs="jobs.parquet", timezone=zone)[0] == [began]


def test_attempts_place_a_parquet_logs_rows_in_the_hour_that_comes_twice():
    rows = """job_id,attempt,event,ts
retried,2,started,@02:05
retried,2,completed,@02:10
retried,1,started,@02:40
retried,1,retried,@02:45
twice,1,started,@02:05
twice,1,completed,@02:10
twice,2,started,@02:40
"""
    source = {"events": saved_as("parquet", rows), "timezone": "Europe/Berlin"}
    times = [time for _, time in load("work_id, strftime(occurred_at, '%H:%M')", **source)[0]]
    assert times == ["00:40", "00:45", "01:05", "01:10", "00:05", "00:10", "00:40"]


def test_what_is_written_while_the_last_line_is_read_waits_too():
    save("app.log", line("a") + line("b")[:20])
    blocks = text_lines.blocks(Path("app.log"), Relation("events", (), is_log=True))
    assert next(blocks).endswith(line("b")[:20].encode())
    save("app.log", line("a") + line("b"))
    assert list(blocks) == []


def test_the_clocks_go_back_between_two_audits_and_two_parts(monkeypatch):
    monkeypatch.setattr(parts, "HEADS_FROM_BYTES", 0)
    source, first = {"events": "app.log", "timezone": "Europe/Berlin"}, parts.Bookmark("", None)
    save("app.log", text := line("a", "started", "2026-10-25 02:10") + line("b", "started", "2026-10-25 02:50"))
    times = [datetime(2026, 10, 25, *time, tzinfo=UTC) for time in ((0, 10), (0, 50), (1, 15), (1, 55))]
    assert load("occurred_at", first, **source)[0] == times[:2]
    save("app.log.1", text + line("a", "completed", "2026-10-25 02:15"))
    save("app.log", line("b", "completed", "2026-10-25 02:55"))
    assert load("occurred_at", parts.Bookmark("", first.as_text(None)), **source)[0] == times


def audit(site, **sources):
    save("workaudit.yml", json.dumps({"sources": sources}))
    result = site.run("audit", "workaudit.yml")
    return result, dict(site.rows("select source, status from {workaudit__source_status}"))


@pytest.mark.slow
def test_the_verdicts_of_logs_on_disk(duck):
    later = "2026-07-27T03:00:00Z"
    end = line("z", "started", later) + line("z", "completed", later)
    save("app.log.1", line("lost"))
    save("app.log", TRACEBACK + end + '{"job_id": "z", "event": "compl')
    save("torn.log", '{"job_id": "z", "event": "compl\n' + end)
    save("clocks.log", line("a", "started", "2025-10-26 02:50") + line("a", "completed", "2025-10-26 02:05"))
    for namespace, text in {"eu": line("1") + line("1", "completed") + end, "us": line("1")}.items():
        save(f"parts/namespace={namespace}/0.jsonl", text)
    sources = {name: {"events": f"{name}.log"} for name in ("app", "torn")} | {"parts": {"events": "parts"}}
    sources["clocks"] = {"events": "clocks.log", "timezone": "Europe/Berlin", "late": 0}
    save("pods.csv", "id,state,created_at,ended_at\np0,Succeeded,0,50\np1,Failed,10,60\np2,Pending,20,\n")
    sources["pods"] = {"jobs": "pods.csv", "times_from": "2026-01-01"}
    for _ in range(3):  # The last reads only what has changed, or is in doubt.
        result, statuses = audit(duck, **sources)
        assert statuses == {"app": "failing", "parts": "failing", "torn": "unverifiable", "clocks": "ok", "pods": "ok"}
        assert "torn.log, line 1 is no record" in " ".join(result.out.split())
    pods = duck.rows("select bucket from {workaudit__verdicts} where source = 'pods' order by work_id")
    assert pods == [("terminal",), ("terminal",), ("queued",)]
    found = duck.rows("select source, namespace, work_id, verdict from {workaudit__incidents} order by 1")
    assert found == [("app", "default", "lost", "EXPIRED_LEASE"), ("parts", "us", "1", "EXPIRED_LEASE")]


@pytest.mark.slow
def test_a_nul_is_named_and_stops_no_other_source(pg):
    save("odd.log", line("a") + line("b\0"))
    save("sound.log", line("a") + line("a", "completed"))
    result, statuses = audit(pg, odd={"events": "odd.log"}, sound={"events": "sound.log"})
    assert statuses == {"odd": "unverifiable", "sound": "ok"}
    assert r'odd.log, line 2, column job_id: "b\x00" holds a NUL' in result.err
