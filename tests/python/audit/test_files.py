"""Files as people save them load as clean ones do; the rest are refused with their place."""

import gzip
import json
import random
import re
import shutil
import uuid
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import T0, at, cut, write_csv, write_evidence, write_snapshot
from workaudit.errors import WorkauditError
from workaudit.evidence import cells, streams
from workaudit.text import sql_string

CLEAN = "work_id,accepted_at\n007,2026-07-26T23:50:00Z\nnull,2026-07-26T23:51:00Z\n"
ROWS = [("007", at(-600)), ("null", at(-540))]
JSONL = "".join(json.dumps({"work_id": name, "accepted_at": time.isoformat()}) + "\n" for name, time in ROWS)
ACCEPTED = "select work_id, accepted_at from {workaudit_raw__accepted} order by 1"


@pytest.fixture
def folder(tmp_path):
    folder = write_snapshot(tmp_path, "s")
    (folder / "accepted.csv").unlink()
    return folder


def save(folder, name, content):
    if isinstance(content, pa.Table):
        pq.write_table(content, folder / name)
    elif isinstance(content, list):
        book = openpyxl.Workbook(write_only=True)
        for rows in content:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
        book.save(folder / name)
    else:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


SAVED_AS = {
    "semicolons": ("accepted.csv", CLEAN.replace(",", ";")),
    "tabs": ("accepted.tsv", CLEAN.replace(",", "\t")),
    "tabs called csv": ("accepted.csv", CLEAN.replace(",", "\t")),
    "byte-order mark": ("accepted.csv", "\ufeff" + CLEAN),
    "CRLF": ("accepted.csv", CLEAN.replace("\n", "\r\n")),
    "CR": ("accepted.csv", CLEAN.replace("\n", "\r")),
    "mixed line ends": ("accepted.csv", CLEAN.replace("\n", "\r\n", 1).rstrip()),
    "headings as words": ("Accepted.CSV", CLEAN.replace("work_id,accepted_at", "Work ID,AcceptedAt")),
    "title": ("accepted.csv", '\ufeffJobs für "today,\n,\n\n' + CLEAN),
    "empty rows": ("accepted.csv", CLEAN.replace("\n", "\n\n,\n  \n,,,\n")),
    "spaces": ("accepted.csv", CLEAN.replace(",", " ,\u00a0").replace("\n", " \n ")),
    "quotes after spaces": ("accepted.csv", re.sub(r",(.*)", r', "\1"', CLEAN)),
    "reordered and extra": (
        "accepted.csv",
        'Accepted At,payload,work_id,\n2026-07-26 23:50,"a,\n""b""",007,\n2026-07-26 23:51,,null,\n',
    ),
    "psql": (
        "accepted.txt",
        " work_id |     accepted_at\n---------+------------------------\n 007     | 2026-07-26 23:50:00+00\n"
        " null    | 2026-07-26 23:51:00+00\n(2 rows)\n\n",
    ),
    "mysql": (
        "accepted.txt",
        "+------+\n| work_id | accepted_at |\n+------+\n| 007 | 2026-07-26 23:50 |\n| null | 2026-07-26 23:51 |\n"
        "+------+\n2 rows in set (0.00 sec)\n",
    ),
    "code fence": ("accepted.csv", f"```csv\n{CLEAN}```\n"),
    "sqlcmd": ("accepted.csv", CLEAN.replace("\n", "\n-------,-----------\n", 1) + "\n(2 rows affected)\n"),
    "two files joined": ("accepted.csv", CLEAN.replace("null", "\ufeffwork_id,accepted_at\nnull")),
    "JSON array": ("accepted.json", "\ufeff" + json.dumps([*map(json.loads, JSONL.splitlines())], indent=2)),
    "JSON Lines called json": ("accepted.json", JSONL),
    "workbook": (
        "accepted.xlsx",
        [
            [["Jobs\nof today"], [], ["Work ID", "Accepted At"], *([i, t.replace(tzinfo=None)] for i, t in ROWS)],
            [["Notes"]],
        ],
    ),
    "gzip": ("accepted.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    "JSON Lines": ("accepted.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n ")),
    "JSON keys that vary": (
        "accepted.jsonl.gz",
        gzip.compress(JSONL.replace("work_id", "workId", 1).encode(), mtime=0),
    ),
    "deep JSON payload": ("accepted.jsonl", JSONL.replace("{", '{"payload": ' + "[" * 10**5 + "]" * 10**5 + ", ")),
    "Parquet without a zone": (
        "accepted.parquet",
        pa.table({"Work Id": ["007", "null"], "accepted_at": [time.replace(tzinfo=None) for _, time in ROWS]}),
    ),
    "Parquet with epochs": (
        "accepted.parquet",
        pa.table({"work_id": [b"007", b"null"], "accepted_at": [time.timestamp() for _, time in ROWS]}),
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms_load_like_a_clean_file(duck, folder, form):
    save(folder, *SAVED_AS[form])
    loaded = duck.run("load", folder)
    assert loaded.code == 0, loaded.err
    assert duck.rows(ACCEPTED) == ROWS


@pytest.mark.parametrize("name", ["a b", "it's", 'say "x"', "[1]", "{a,b}", "{{ x }}", "*", "namespace=x", "%s"])
def test_folder_names_are_only_names(duck, tmp_path, name):
    folder = write_snapshot(tmp_path, "s", fine=["mine"]).rename(tmp_path / name)
    for place, work_id in ((folder, "mine"), (tmp_path / "1", "another folder's")):
        place.mkdir(exist_ok=True)
        (place / "accepted.csv").unlink(missing_ok=True)
        save(place, "accepted.parquet", pa.table({"work_id": [work_id], "accepted_at": [T0]}))
    assert duck.run("load", folder).code == 0
    assert duck.rows("select namespace, work_id from {workaudit_raw__accepted}") == [(None, "mine")]


def test_ids_of_any_type_are_exact(duck, tmp_path):
    big, one = 2**63 - 1, uuid.UUID(int=1)
    columns = {
        "int": pa.array([big]),
        "unsigned": pa.array([2**64 - 1], pa.uint64()),
        "float": pa.array([7.0]),
        "uuid": pa.array([one.bytes], pa.uuid()),
    }
    for name, ids in columns.items():
        folder = write_snapshot(tmp_path / "all", name)
        (folder / "queued.csv").unlink()
        save(folder, "queued.parquet", pa.table({"work_id": ids}))
    folder = write_snapshot(tmp_path / "all", "json")
    (folder / "queued.csv").unlink()
    save(folder, "queued.jsonl", "".join(f'{{"work_id": {number}}}\n' for number in (big - 1, 2**70 + 1)))
    assert duck.run("load", tmp_path / "all").code == 0
    assert duck.rows("select snapshot_id, work_id from {workaudit_raw__queued} order by 1, 2") == [
        ("float", "7"),
        ("int", str(big)),
        ("json", str(2**70 + 1)),
        ("json", str(big - 1)),
        ("unsigned", str(2**64 - 1)),
        ("uuid", str(one)),
    ]


@pytest.fixture(scope="module")
def read_instant():
    with duckdb.connect() as db:
        cells.prepare(db)
        yield lambda text: db.execute(f"select read_instant('x', {sql_string(text)})").fetchone()[0]


@pytest.mark.parametrize(
    "text",
    [
        "2026-07-27T00:00:00Z",
        "2026-07-27t00:00:00z",
        "2026-07-27 00:00:00",
        "2026-07-27",
        "2026-07-27 05:30:00+05:30",
        "2026-07-27T05:30:00.000+0530",
        "2026-07-26 17:00:00-07",
        "2026-07-26 17:00:00 -0700",
        "2026-07-26 17:00:00 -0700 PDT",
        "2026-07-27 02:00 GMT+2",
        "2026-07-27T02:00+02:00",
        "2026-07-27 00:00:00,000 UTC",
        "2026-07-26 20:00:00 America/New_York",
        "2026/07/27 00:00",
        "20260727T000000Z",
        "27.07.2026 00:00:00",
        "7/27/2026 12:00 AM",
        "Mon, 27 Jul 2026 00:00:00 GMT",
        "July 26, 2026 5:00 PM -07:00",
        "202607270000",
        "20260727000000",
        "20260727T0000Z",
        "639207072000000000",
        "1785110400",
        "1785110400.0",
        "1785110400000",
        "1785110400000000000",
        "1785110399.99999995",
        "1785110399999.9995",
        "2026-07-27 00:00:00.000 +0000 UTC",
        "2026-07-26 17:00:00,000 -07:00",
    ],
)
def test_time_spellings(read_instant, text):
    assert read_instant(text) == T0


@pytest.mark.parametrize(
    "text",
    [
        "03/04/2026 10:00",
        "26-07-27 00:00",
        "2026-07-27 00:00 IST",
        "2026-02-30 00:00",
        "2026-07-27T00:6",
        "2026-07-27T23:5",
        "2026-07-27 25:00",
        "2026-07-27 00:00:00 +1500",
        "9999999999999999999",
        "46230.5",
        "2026072700",
        "134295840000000000",
        "806803200",
        "1.78511E+12",
        "0",
        "soon",
    ],
)
def test_unclear_times_are_refused(text):
    with pytest.raises(WorkauditError, match="not one clear time"):
        cells.parse_instant("--cutoff", text)


@settings(max_examples=60)
@given(
    st.datetimes(datetime.fromisoformat("1980-01-01"), datetime.fromisoformat("2200-01-01"), timezones=st.just(UTC)),
    st.integers(-12 * 4, 14 * 4),
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M:%S.%f%z",
            "%Y-%m-%d %X,%f %z",
            "%d %b %Y %I:%M:%S.%f %p %z",
            "%Y/%m/%d %H:%M:%S,%f UTC%z",
        ]
    ),
)
def test_any_instant_in_any_zone_keeps_its_microseconds(read_instant, instant, quarters, spelling):
    assert read_instant(instant.astimezone(timezone(timedelta(minutes=15 * quarters))).strftime(spelling)) == instant


@settings(max_examples=60)
@given(st.integers(10**15, 2 * 10**15 - 1), st.sampled_from([6, 3, 0]))
def test_an_epoch_time_keeps_its_microseconds(read_instant, micros, decimals):
    text = str(Decimal(micros).scaleb(-decimals))
    assert read_instant(text) == datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)


MANY = CLEAN + "".join(f"{random.Random(n).random()},2026-07-26T23:50:00Z\n" for n in range(5000))
MALFORMED = {
    "bad time": (
        "accepted.csv",
        "Title\n\n" + CLEAN + "\nx,soon\n",
        'line 7, column accepted_at: "soon" is not a time',
    ),
    "two-way date": ("accepted.csv", CLEAN + "x,03/04/2026\n", "line 4, column accepted_at: .* day/month or month/day"),
    "bad boolean": ("accepted.csv", "work_id,accepted_at,acknowledged\nx,,maybe\n", "line 2, column acknowledged"),
    "no such column": ("accepted.csv", CLEAN.replace("accepted_at", "at"), "line 1, column accepted_at: this required"),
    "row above the header": ("accepted.csv", "1,2026-07-26T23:50:00Z\n" + CLEAN, "line 1: looks like a row"),
    "column twice": ("accepted.csv", "work_id,Work ID,accepted_at\n", "line 1, column work_id: two headings"),
    "cut in a row": ("accepted.csv", CLEAN + "SECRET", "line 4, column accepted_at: has 1 cells"),
    "extra cell": ("accepted.csv", CLEAN + "x,,SECRET\n", "line 4, column accepted_at: has 3 cells"),
    "extra empty cell": ("accepted.csv", CLEAN + "SECRET,x,\n", "line 4, column accepted_at: has 3 cells"),
    "line break, then a short row": ("accepted.csv", CLEAN + '"a\nb",\nSECRET\n', "line 6, column accepted_at: has 1"),
    "text after a quote": ("accepted.csv", 'work_id,accepted_at,args\nx,,"SECRET"x\n', "line 2: has a quote"),
    "open quote": ("accepted.csv", 'work_id,accepted_at,args\nx,,"SECRET\ny,,\n', "line 2: has a quote"),
    "cut gzip": ("accepted.csv.gz", gzip.compress(MANY.encode(), mtime=0)[:-9000], "cannot be read to its end"),
    "cut gzip end": ("accepted.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0)[:-4], "cannot be read to its end"),
    "UTF-16": ("accepted.csv", CLEAN.encode("utf-16"), "line 1: is not UTF-8"),
    "Latin-1": ("accepted.csv", (MANY + "é,\n").encode("latin-1"), "line 5004: is not UTF-8"),
    "cut JSON": ("accepted.jsonl", JSONL + '{"args": "SECRET', "line 3, column 10: is not valid JSON"),
    "JSON list": ("accepted.jsonl", JSONL + '["SECRET"]', "line 3, column 1: is not a JSON object"),
    "JSON time": ("accepted.jsonl", JSONL + '{"work_id": 1, "accepted_at": 12}', "line 3, column accepted_at"),
    "not Parquet": ("accepted.parquet", CLEAN, "is not a whole Parquet file"),
    "Parquet time": (
        "accepted.parquet",
        pa.table({"work_id": [1, 2], "accepted_at": ["2026-07-27", "soon"]}),
        "row 2, column accepted_at",
    ),
    "rounded id": (
        "accepted.parquet",
        pa.table({"work_id": [2.0**60], "accepted_at": [T0]}),
        "row 1, column work_id: .* too large to be exact",
    ),
    "rounded by a spreadsheet": (
        "accepted.csv",
        CLEAN + "1.23457E+15,\n" * 3,
        "line 4, column work_id: .* was rounded",
    ),
    "rounded with a comma": (
        "accepted.csv",
        "work_id;accepted_at\n1,23457E+15;",
        "line 2, column work_id: .* was rounded",
    ),
    "rounded in JSON": (
        "accepted.json",
        '[{"work_id": 1.23457e15, "accepted_at": null}]',
        "row 1, column work_id: .* was rounded",
    ),
    "rounded in Parquet": (
        "accepted.parquet",
        pa.table({"work_id": ["1E+15"], "accepted_at": [T0]}),
        "row 1, column work_id: .* was rounded",
    ),
    "rounded in a workbook": (
        "accepted.xlsx",
        [[["work_id", "accepted_at"], [7, None], [1234567890123456, None]]],
        "row 3, column work_id: .* was rounded",
    ),
    "two sheets": ("accepted.xlsx", [[["work_id", "accepted_at"]], [["job-9", T0.date()]]], "has several sheets"),
    "not a workbook": ("accepted.xlsx", CLEAN, "is not a whole .xlsx workbook"),
    "cut JSON array": ("accepted.json", '[{"args": "SECRET', "is not valid JSON"),
    "JSON in a wrapper": ("accepted.json", '{"data": [{"work_id": "SECRET"}]}', "column accepted_at: this required"),
    "no header": ("accepted.csv", "SECRET,2026-07-27\n", "line 1, column work_id: .* Has the file a header"),
    "decades ago": ("accepted.csv", CLEAN + "x,1976-06-03\n", 'column accepted_at: "x" is dated 1976-06-03'),
    "decades ahead": (
        "accepted.parquet",
        pa.table({"work_id": ["x"], "accepted_at": pa.array([1785110400000], pa.timestamp("s"))}),
        'column accepted_at: "x" is dated 58537',
    ),
    "unknown snapshot": (
        "accepted.csv",
        "snapshot_id,work_id,accepted_at\ns,x,\nother,y,\n",
        'line 3, column snapshot_id: "other" is not a snapshot of this folder',
    ),
    "long id": ("accepted.csv", CLEAN + "x" * 4097 + ",\n", "line 4, column work_id: .* longer than the limit"),
    "long line": ("accepted.csv", CLEAN + "x" * 3 * streams.MAX_LINE_BYTES, "line 4: is longer than the limit"),
    "control characters": ("accepted.csv", CLEAN + "x,\x1b[2J\n", r'line 4, column accepted_at: "\\x1b\[2J"'),
}


@pytest.mark.parametrize("fault", MALFORMED)
@pytest.mark.slow
def test_a_malformed_file_is_named_and_changes_nothing(duck, folder, tmp_path, fault):
    duck.run("load", write_snapshot(tmp_path, "before"))
    name, content, message = MALFORMED[fault]
    save(folder, name, content)
    refused = duck.run("load", folder)
    assert refused.code == 2
    assert re.search(f"{re.escape(name)}(, |: ){message}", refused.err), refused.err
    assert "SECRET" not in refused.err
    assert duck.rows("select snapshot_id, work_id from {workaudit_raw__accepted}") == [("before", "ok")]


def test_an_exports_word_for_nothing_authorizes_nothing(duck, tmp_path):
    rows = [{"work_id": "x", "authorized_by": word, "reopened_at": word} for word in ("NULL", "\\N", "None")]
    assert duck.run("load", write_evidence(tmp_path / "e", [cut("s")], terminal=rows)).code == 0
    assert duck.rows("select distinct authorized_by, reopened_at from {workaudit_raw__terminal}") == [(None, None)]


def test_snapshots_as_a_spreadsheet_saves_them(duck, folder):
    save(
        folder, "snapshots.csv", "Snapshot ID;Cutoff At;Max Skew Seconds;Queued Rows\r\ns;27.07.2026 00:00;2,5;1.0\r\n"
    )
    assert duck.run("load", folder).code == 0
    assert duck.rows("select cutoff_at, max_skew_seconds, queued_rows from {workaudit_raw__snapshots}") == [
        (T0, 2.5, 1)
    ]


def test_numbers_as_a_spreadsheet_shows_them():
    with duckdb.connect() as db:
        cells.prepare(db)
        counts = [f"read_count('', {sql_string(text)})" for text in ("12,000", "12.000", "12\u00a0000", "12'000")]
        spans = [f"read_seconds('', '{text}')" for text in ("1.2000E+04", "12 000,0")]
        assert set(db.execute(f"select {', '.join(counts + spans)}").fetchone()) == {12000}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "lists no snapshot"),
        ([cut("")], "a snapshot has no id"),
        ([cut("s", format_version=3)], "from a later workaudit"),
        ([cut("s", max_skew_seconds="1,500")], "line 2, column max_skew_seconds"),
        ([cut("s"), cut("t")], "queued.csv, line 2, column snapshot_id: has no snapshot_id"),
    ],
)
def test_an_unusable_snapshots_file_is_named(duck, folder, rows, message):
    write_csv(folder / "snapshots.csv", list(rows[0] if rows else cut("")), rows)
    refused = duck.run("load", folder)
    assert refused.code == 2
    assert message in refused.err


def test_a_linked_or_nested_folder_is_loaded_once(duck, tmp_path):
    folder = write_snapshot(tmp_path / "all" / "2026" / "07", "s")
    (tmp_path / "all" / "latest").symlink_to(folder)
    shutil.copytree(folder, tmp_path / "all" / ".unfinished")
    assert duck.run("load", tmp_path / "all").code == 0
    assert duck.rows(ACCEPTED) == [("ok", at(-600))]
