"""Every file, column and row that is handed over is used, ignored for a reason, or named in a refusal."""

import gzip
import json
import tempfile
from pathlib import Path

import duckdb
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import T0, cut, write_csv, write_evidence, write_snapshot
from workaudit.evidence import load as loading
from workaudit.evidence.schema import LEDGERS
from workaudit.evidence.snapshots import StatedCut
from workaudit.evidence.text_files import FILLER, TITLE
from workaudit.warehouse import Location, open_warehouse
from workaudit.warehouse.duck import IN_MEMORY


def load(root, sql="select work_id from workaudit_raw__queued order by 1"):
    with open_warehouse(Location(IN_MEMORY)) as warehouse:
        loaded = loading.load(warehouse, root, StatedCut(), may_link=True)
        stored = sum(warehouse.fetch(f"select count(*) from workaudit_raw__{one.name}")[1][0][0] for one in LEDGERS)
        assert loaded.read.rows == stored + sum(loaded.read.left_out.values())
        return loaded, warehouse.fetch(sql)[1]


def save(path, ids):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [{"work_id": work_id} for work_id in ids]
    if ".parquet" in path.name:
        duckdb.sql("select unnest(cast($ids as text[])) as work_id", params={"ids": ids}).to_parquet(str(path))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for work_id in ["work_id", *ids]:
            book.active.append([work_id])
        book.save(path)
    else:
        lines = map(json.dumps, rows) if "json" in path.name else ["work_id", *ids]
        text = (json.dumps(rows) if path.suffix == ".json" else "\n".join(lines)).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


@pytest.fixture
def folder(tmp_path):
    folder = write_snapshot(tmp_path, "s")
    (folder / "queued.csv").unlink()
    return folder


@pytest.mark.parametrize("size", [2, 3000])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt", "csv.gz", "jsonl", "ndjson.gz", "json", "parquet", "xlsx"])
@pytest.mark.slow
def test_rows_read_are_rows_loaded_in_every_format(folder, suffix, size):
    ids = [f"{n:04}" for n in range(size)]
    save(folder / f"queued_1.{suffix}", ids[:1])
    save(folder / f"queued_2.{suffix}", ids[1:])
    loaded, rows = load(folder)
    assert rows == [(work_id,) for work_id in ids]
    assert loaded.read == loading.Read(files=6, rows=size + 1)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["Jobs", ",", ""]), max_size=2),
    st.lists(st.sampled_from(["a,1", '"b",', "-,", ",", " ", "", "---+---", "---,---", "(2 rows)", "work_id,args"])),
    st.sampled_from([1, 1500]),
)
@pytest.mark.slow
def test_each_line_is_a_row_or_is_left_out_by_cause(title, body, times):
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_snapshot(Path(scratch), "s", fine=())
        (folder / "queued.csv").write_text("\n".join([*title, "work_id,args", *body * times]))
        loaded, rows = load(folder)
    real = sum(line in ("a,1", '"b",', "-,") for line in body) * times
    left_out = {TITLE: sum(map(bool, title)), FILLER: sum(map(bool, body)) * times - real}
    assert len(rows) == real
    assert loaded.read.left_out == {cause: count for cause, count in left_out.items() if count}
    assert loaded.read.ignored_columns == ["args"]


def test_psql_prints_no_ids_for_an_empty_ledger(folder):
    (folder / "queued.csv").write_text(" work_id \n---------\n(0 rows)\n\n")
    loaded, rows = load(folder)
    assert (rows, loaded.read.left_out) == ([], {FILLER: 2})


@pytest.mark.parametrize(
    "names",
    [
        ["queued.csv", "queued_0_1_0.csv"],
        ["queued.csv", "queued-000000000001.csv"],
        ["queued.csv", "Queued_Page2.CSV"],
        ["queued_0_0_0.snappy.parquet", "queued_0_1_0.snappy.parquet"],
        ["queued0000_part_00.gz", "queued0001_part_00.gz"],
        ["queued-000020260701", "queued-000020260702"],
        ["queued_2026-07-27_1.csv", "queued_2026-07-27_2.csv"],
        ["queued/data_0.parquet", "queued/data_1.parquet"],
        ["queued.csv/part-00000-6f1c-c000.csv", "queued.csv/part-00001-6f1c-c000.csv"],
        ["queued/day=2026-07-26/data_0.csv", "queued/day=2026-07-27/data_0.csv"],
    ],
    ids=lambda names: names[1],
)
def test_parts_are_one_ledger(folder, names):
    for number, name in enumerate(names):
        save(folder / name, [str(number)])
    assert load(folder)[1] == [("0",), ("1",)]


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_columns_that_a_partition_moved_into_the_path_come_back(folder, kind):
    rows = "from (values ('a', 'e u/1'), ('b', null), ('c', '007')) as t (work_id, namespace)"
    options = f"format {kind}, partition_by (namespace)"
    if kind == "json":
        save(folder / "queued" / "namespace=e%20u%2F1" / "0.json", ["a"])
        save(folder / "queued" / "namespace=__HIVE_DEFAULT_PARTITION__" / "0.json", ["b"])
        save(folder / "queued" / "namespace=007" / "0.json", ["c"])
    else:
        duckdb.execute(f"copy ({rows}) to '{folder}/queued' ({options})")
    sql = "select work_id, nullif(namespace, '') from workaudit_raw__queued order by 1"
    assert load(folder, sql)[1] == [("a", "e u/1"), ("b", None), ("c", "007")]


def test_a_part_of_no_bytes_needs_someone_to_vouch_for_it(folder):
    save(folder / "queued" / "part-00001.json", ["ok"])
    (folder / "queued" / "part-00000.json").touch()
    read_at = "select queued_read_at from workaudit_raw__snapshots"
    assert load(folder, read_at)[1] == [(None,)]
    (folder / "queued" / "_SUCCESS").touch()
    assert load(folder, read_at)[1] == [(T0,)]


@pytest.mark.parametrize(
    "name",
    [
        "accepted - Copy.csv",
        "Copy of accepted.csv",
        "accepted (1).csv",
        "accepted 2.csv",
        "accepted_eu.csv",
        "accepted.csv.1",
        "accepted.csv.gz",
        "accepted.csv.crdownload",
        "acepted.csv",
        "accepted.xlsx",
        "accepted.xls",
        "accepted_2026-07-26.csv",
        "accepted/_delta_log/0.json",
        "accepted/_temporary/0/part-0.csv",
        "leases.csv",
    ],
)
def test_a_file_that_may_hold_rows_is_named(duck, tmp_path, name):
    folder = write_snapshot(tmp_path, "s")
    save(folder / name, ["x"])
    if "/" in name:
        (folder / "accepted.csv").unlink()
    refused = duck.run("load", folder)
    assert (refused.code, name in refused.err) == (2, True), refused.err


def test_every_file_is_read_or_has_a_reason(tmp_path):
    root = tmp_path / "evidence"
    good, bad = write_snapshot(root / "snapshots", "good"), write_snapshot(root / "snapshots", "bad")
    (bad / "queued.csv").write_text("no,such,columns")
    beside = {
        ".DS_Store": "hidden",
        "~$accepted.xlsx": "hidden",
        "accepted.csv.sha256": "a marker or a checksum",
        "accepted.csv.bak": "a backup",
        "accepted.sql": "not named after a ledger",
        "customers.csv": "not named after a ledger",
    }
    for name in beside:
        (good / name).touch()
    loaded, _ = load(root)
    refused = dict.fromkeys(bad.iterdir(), "in a refused folder")
    assert loaded.read.ignored == {good / name: why for name, why in beside.items()} | refused
    assert loaded.read.files + len(loaded.read.ignored) == sum(path.is_file() for path in root.rglob("*"))


@pytest.mark.parametrize(
    ("name", "headings", "meant"),
    [
        ("queued.csv", "work_id,namepsace", "namespace"),
        ("queued.csv", "work_id,attempt", "attempt_id"),
        ("queued.csv", "wrok_id", "work_id"),
        ("terminal.csv", "work_id,outcome,recorded_at,reopend_at", "reopened_at"),
        ("terminal.csv", "work_id,outcome,recorded_at,Authorised By", "authorized_by"),
        ("snapshots.csv", "snapshot_id,cutoff_at,accepted_row", "accepted_rows"),
        ("queued.jsonl", '{"work_id": 1}\n{"work_id": 2, "namespce": "x"}', "namespace"),
    ],
)
def test_a_heading_that_is_nearly_ours_is_refused_with_the_likely_name(duck, folder, name, headings, meant):
    (folder / name).write_text(headings)
    refused = duck.run("load", folder)
    assert (refused.code, f"If it means {meant}," in refused.err) == (2, True), refused.err


def test_ordinary_further_columns_are_only_listed(folder):
    further = ["attempts", "job_id", "queued_at", "released_at", "tasks", "worker_ip"]
    write_csv(folder / "leased.csv", ["work_id", "lease_expires_at", *further], [])
    assert load(folder)[0].read.ignored_columns == further


@pytest.mark.parametrize("is_linked", [False, True])
def test_words_for_nothing_are_empty_but_names_and_ids_are_kept(tmp_path, monkeypatch, is_linked):
    nothing, names = ["NULL", "\\N", "None", "nan", "<NA>", "(null)"], ["NA", "N/A", "none", "Unknown", "-"]
    columns = ["work_id", "namespace", "attempt_id", "authorized_by", "reopened_at"]
    rows = [dict.fromkeys(columns, word) for word in nothing + names]
    folder = write_evidence(tmp_path / "e", [cut("s")], terminal=rows)
    if is_linked:
        monkeypatch.setattr(loading, "LINK_FROM_BYTES", 0)
        texts = f"select {', '.join(columns[:4])}, outcome, now() as recorded_at"
        duckdb.execute(f"copy ({texts} from '{folder}/terminal.csv') to '{folder}/terminal.parquet'")
        (folder / "terminal.csv").unlink()
    _, found = load(folder, f"select {', '.join(columns)} from workaudit_raw__terminal")
    assert set(found) == {(word, None, None, None, None) for word in nothing} | {(w, w, w, None, None) for w in names}


def test_zero_dates_are_empty_and_a_deadline_may_be_any_time(tmp_path):
    zero = [{"work_id": "x", "reopened_at": time} for time in ("0000-00-00 00:00:00", "0001-01-01T00:00:00Z")]
    leased = [{"work_id": work_id, "lease_expires_at": "9999-12-31"} for work_id in ("1e15", "12e45678", "1.5", "7.0")]
    folder = write_evidence(tmp_path / "e", [cut("s")], terminal=zero, leased=leased)
    assert load(folder, "select distinct reopened_at from workaudit_raw__terminal")[1] == [(None,)]


def test_a_collectors_long_ago_is_no_mistake(folder):
    rows = "select 'x' as work_id, unnest([timestamp '1970-01-01', timestamp '9999-01-01']) as enqueued_at"
    duckdb.execute(f"copy ({rows}) to '{folder}/queued.parquet'")
    assert load(folder)[1] == [("x",), ("x",)]
