import csv
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workaudit.views import export as exporting
from workaudit.views import publisher, tables
from workaudit.warehouse import open_warehouse


def test_parquet_holds_exactly_what_the_warehouse_does(story, tmp_path):
    assert story.run("export", "--out", tmp_path).code == 0
    assert {path.name for path in tmp_path.iterdir()} == {f"{name}.parquet" for name in tables.OF_AUDIT}
    for name in tables.OF_AUDIT:
        rows = [tuple(row.values()) for row in pq.read_table(tmp_path / f"{name}.parquet").to_pylist()]
        sql = f"select * from {{{name}}}"
        accepted = dict.fromkeys((tables.INCIDENTS, tables.OPEN_WORK, "workaudit__verdicts"), "accepted_at")
        if column := (accepted | {tables.FINDING_ROWS: "happened_at"}).get(name):
            sql += f" where {column} is distinct from '-infinity'"
            endless = [row for row in rows if any(getattr(cell, "year", None) == 1 for cell in row)]
            assert len(endless) == len(story.hostile_ids)
            rows = [row for row in rows if row not in endless]
        stored = story.rows(sql)
        assert len(rows) == len(stored)
        assert set(rows) == set(stored), name


def test_no_csv_cell_is_a_formula_and_ids_can_be_restored(story, tmp_path):
    assert story.run("export", "--out", tmp_path, "--format=csv").code == 0
    for path in tmp_path.iterdir():
        with path.open(newline="", encoding="utf-8") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@\t\r"))]
    with (tmp_path / "workaudit__findings.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["source"] == f"'{story.hostile_name}"]
    assert sorted(row["work_id"].removeprefix("'") for row in rows) == sorted(story.hostile_ids)
    assert rows[0]["cutoff_at"] == "2026-07-27 00:00:00+00"
    assert '"a;=1+1"' in (tmp_path / "workaudit__findings.csv").read_text()


def test_any_id_survives_csv_as_text(duck, tmp_path):
    texts = st.text(st.sampled_from("=+-@'\",;\t\r\n \xa0\uff1da1") | st.characters(codec="utf-8"), min_size=1)
    with open_warehouse(duck.location) as warehouse:

        @settings(max_examples=30)
        @given(st.lists(texts, min_size=10))
        def check(ids):
            warehouse.workbench.execute("create or replace table workaudit__findings as select unnest(?) as id", [ids])
            [path] = exporting.export_tables(warehouse, tmp_path, "csv", ["findings"])
            with path.open(newline="", encoding="utf-8") as file:
                cells = [row["id"] for row in csv.DictReader(file)]
            assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) for cell in cells)
            assert sorted(cell.removeprefix("'") for cell in cells) == sorted(ids)

        check()


def test_what_a_spreadsheet_would_change_is_marked_as_text(duck, tmp_path):
    changed = [
        "007",
        "123456789012",
        "1e5",
        "1.10",
        "1,5",
        "3/4",
        "1-2",
        "SEPT2",
        "2 March",
        "1 June",
        "September 3",
        "12:30 PM",
        "5%",
        "(5)",
    ]
    changed += ["$5", "5 \u20ac", "TRUE", "2027-01-01T05:00:00Z", " 7", "7 ", "\u0667"]
    kept = ["0", "17", "12345678901", "inv-007", "may", "market-1", "00c565e4-3896-49d1-9138-ac65528c0dd9"]
    with open_warehouse(duck.location) as warehouse:
        warehouse.workbench.execute("create table workaudit__findings as select unnest(?) as id", [changed + kept])
        [path] = exporting.export_tables(warehouse, tmp_path, "csv", ["findings"])
    with path.open(newline="", encoding="utf-8") as file:
        assert {row["id"] for row in csv.DictReader(file)} == {*kept, *(f"'{text}" for text in changed)}


def test_an_export_that_fails_among_its_renames_is_undone(tmp_path, monkeypatch):
    folder, scratch = tmp_path / "out", tmp_path / "scratch"
    for place, names in {folder: "bc", scratch / publisher.DRAFTS: "abc"}.items():
        place.mkdir(parents=True)
        for name in names:
            (place / name).write_text(place.name)
    replace, marked = Path.replace, []

    def fail_third(draft, path):
        marked.append((folder / publisher.INCOMPLETE).exists())
        if len(marked) == 3:
            raise PermissionError
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", fail_third)
    with pytest.raises(PermissionError):
        publisher.publish([*"abc"], folder, scratch)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"b": "out", "c": "out"}
    assert marked[:3] == [True] * 3


KILLED_EXPORT = """
import os, signal, sys
import signal
import subprocess
import sys
from pathlib import Path
from workaudit.views import export
from workaudit.warehouse import Location, open_warehouse

def die(mover, names):
    mover.stdin.write(names * (sys.argv[2] == "renaming"))
    mover.stdin.flush()
    os.killpg(0, signal.SIGKILL)

export.Popen.communicate = die
with open_warehouse(Location(Path(sys.argv[1], "audit.duckdb"))) as warehouse:
    warehouse.workbench.execute("create table workaudit__findings as select 'x' as id")
    warehouse.workbench.execute("create table workaudit__gate as select 'x' as id")
    export.export_tables(warehouse, Path(sys.argv[1], "out"), "csv", ["findings", "gate"])
"""


@pytest.mark.parametrize(("moment", "text"), [("writing", "old"), ("renaming", '"id"\n"x"\n')])
def test_an_export_that_is_killed_is_whole_or_not_at_all(tmp_path, moment, text):
    (folder := tmp_path / "out").mkdir()
    for name in (names := ["workaudit__findings.csv", "workaudit__gate.csv"]):
        (folder / name).write_text("old")
    # Its output stays open until all that it started has ended.
    command = [sys.executable, "-c", KILLED_EXPORT, tmp_path, moment]
    assert subprocess.run(command, stdout=subprocess.PIPE, start_new_session=True).returncode == -signal.SIGKILL
    assert {path.name: path.read_text() for path in folder.iterdir()} == dict.fromkeys(names, text)


def test_a_failed_export_changes_nothing(duck_story, tmp_path, monkeypatch):
    old = {f"{name}.parquet": "old" for name in tables.PUBLIC} | {"notes.txt": "mine"}
    for name, text in old.items():
        (tmp_path / name).write_text(text)
    write = exporting.write_rows

    def fail_last(warehouse, sql, *arguments):
        if tables.OF_AUDIT[-1] in sql:
            raise duckdb.IOException("No space left on device")
        return write(warehouse, sql, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(exporting, "write_rows", fail_last)
        assert duck_story.run("export", "--out", tmp_path).code == 2
        assert duck_story.run("export", "--out", tmp_path / "new").code == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == old

    with (tmp_path / "workaudit__findings.parquet").open() as reader:
        assert duck_story.run("export", "--out", tmp_path).code == 0
        assert reader.read() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", *(f"{n}.parquet" for n in tables.OF_AUDIT)}


def test_tables_can_be_picked(duck_story, tmp_path):
    assert duck_story.run("export", "--out", tmp_path, "--table=current_state").code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["workaudit__current_state.parquet"]
    assert "is not a public table" in duck_story.run("export", "--out", tmp_path, "--table=secrets").err


def test_a_warehouse_that_was_never_audited_is_an_error(duck, tmp_path):
    duckdb.connect(duck.file).close()
    for command in (
        ["export", "--out", tmp_path / "out"],
        ["report", "--out", tmp_path / "r.html"],
        ["explain", "1"],
        ["incidents"],
    ):
        result = duck.run(*command)
        assert result.code == 2
        assert "Run `workaudit audit`" in result.err
