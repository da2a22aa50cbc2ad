"""Whatever goes wrong, the answer is the right one, UNVERIFIABLE or an error."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime

import psycopg
import pytest

from bench.evidence import write_snapshot as generate
from harness import ROOT, T0, workaudit, write_snapshot
from workaudit.evidence import load
from workaudit.warehouse import duck as duckdb_warehouse

PUBLIC = ["workaudit__verdicts", "workaudit__snapshots", "workaudit__findings"]


def test_no_evidence_or_a_wrong_folder(duck, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no evidence" in duck.audit(tmp_path / "empty", expect=2).err
    assert "is not a folder" in duck.audit(tmp_path / "nowhere", expect=2).err
    assert "holds no" in duck.audit(ROOT / "macros", expect=2).err

    built = duck.dbt("build")
    assert built.code == 1
    assert "workaudit has no evidence" in built.out


def test_absent_empty_and_truncated_ledgers(duck, tmp_path):
    def snapshot(name, **stated):
        return write_snapshot(tmp_path / "all", name, source=name, **stated)

    (snapshot("absent") / "terminal.csv").unlink()
    (snapshot("absent_though_empty", terminal_rows=0) / "terminal.csv").unlink()
    (snapshot("no_bytes") / "leased.csv").write_text("")
    (snapshot("no_bytes_as_stated", leased_rows=0) / "leased.csv").write_text("")
    snapshot("truncated", accepted_rows=2)
    out = duck.audit(tmp_path / "all", expect=3).out

    assert duck.rows("select source, verdict, detail from {workaudit__snapshots} order by 1") == [
        ("absent", "UNVERIFIABLE", "not read: terminal"),
        ("absent_though_empty", "UNVERIFIABLE", "not read: terminal"),
        ("no_bytes", "UNVERIFIABLE", "not read: leased"),
        ("no_bytes_as_stated", "CONSERVED", None),
        ("truncated", "UNVERIFIABLE", "accepted has 1 rows, not 2"),
    ]
    assert "ledger_not_read (not read: leased)" in out


def test_unreadable_folders_do_not_stop_the_others(duck, tmp_path):
    root = tmp_path / "all"
    write_snapshot(root, "good", source="good")
    (write_snapshot(root, "two_formats") / "queued.jsonl").write_text("")
    (write_snapshot(root, "malformed") / "leased.csv").write_text("work_id,lease_expires_at\nx,soon\n")
    (write_snapshot(root, "names_another") / "queued.csv").write_text("snapshot_id,work_id\ngood,intruder\n")
    write_snapshot(root, "one_id").rename(root / "one_id_too")
    write_snapshot(root, "one_id", 5)
    (root / "never_written").mkdir()

    result = duck.audit(root, "--json", expect=2)

    assert len(result.json()["unreadable"]) == 6
    for name in ("two_formats", "malformed", "names_another", "one_id_too", "never_written"):
        assert name in result.err
    assert duck.rows("select snapshot_id, work_id, verdict from {workaudit__verdicts}") == [("good", "ok", "CONSERVED")]
    assert duck.rows("select reason, occurrences from {workaudit__gate}") == [("unreadable_evidence", 6)]
    assert "could not reach or read" in duck.run("report", "--out", tmp_path / "report.html").out


def test_a_mistyped_year_hides_no_real_snapshot(duck, tmp_path):
    root, century = tmp_path / "all", 100 * 365 * 86400
    write_snapshot(root, "typo", century)
    write_snapshot(root, "real", missing=["lost"])
    write_snapshot(root, "REAL", source="Default")  # Names that differ only in letter case are different.
    duck.audit(root, expect=1)
    state = "select source, snapshot_id, is_failing from {workaudit__current_state} order by 1"
    assert duck.rows(state) == [("Default", "REAL", False), ("default", "real", True)]

    assert "forgotten: 1." in duck.run("prune", "--snapshot=typo").out
    assert "No snapshot in the history matches" in duck.run("prune", "--snapshot=typo").err

    write_snapshot(root, "late", -5, missing=["lost"], source="Default")
    duck.audit(root, expect=1)
    assert duck.rows(state) == [("Default", "REAL", True), ("default", "real", True)]
    assert duck.rows("select doubt from {workaudit__source_status}") == [(None,), (None,)], "pruned stays pruned"


def test_a_misspelt_var_is_refused(duck, tmp_path):
    refused = duck.audit(write_snapshot(tmp_path, "s"), "--vars", "workaudit_max_age_second: 60", expect=2)
    assert "There is no var workaudit_max_age_second." in refused.err


def test_damage_inside_a_parquet_file_is_found_before_anything_changes(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(load, "LINK_FROM_BYTES", 0)
    generate(tmp_path / "e", 10_000)
    damaged = tmp_path / "e" / "terminal.parquet"
    content = damaged.read_bytes()
    damaged.write_bytes(content[:1000] + b"\xff" * 5000 + content[6000:])
    assert "terminal.parquet: is not a whole Parquet file" in duck.audit(tmp_path / "e", expect=2).err
    assert duck.rows("select table_name from information_schema.tables") == []


@pytest.mark.slow
def test_partial_builds_change_nothing(duck, tmp_path):
    duck.audit(write_snapshot(tmp_path, "s", missing=["lost"]), expect=1)
    before = [duck.table(name) for name in PUBLIC]

    for options in (["--empty"], ["--sample", "1 day"], ["--empty", "--select", "path:models/marts"]):
        built = duck.dbt("build", *options)
        assert built.code == 0, built.out
        assert [duck.table(name) for name in PUBLIC] == before

    assert duck.dbt("build", "--full-refresh").code == 1
    assert duck.statuses()["workaudit_no_missing_work"] == "fail"
    assert [duck.table(name) for name in PUBLIC] == before

    duck.run("load", write_snapshot(tmp_path, "next", 5, missing=["lost"]))
    assert duck.dbt("run", "--select", "+int_workaudit__ids").code == 0
    assert duck.table("workaudit__verdicts") == before[0]
    assert duck.rows("select snapshot_id, is_recorded from {workaudit__last_run}") == [("next", False)]
    for left_out in ("int_workaudit__ids", "int_workaudit__judged", "hist_workaudit__owed"):
        built = duck.dbt("build", "--exclude", left_out)
        assert built.code == 1
        assert f"{left_out} was left out of this audit" in built.out
        assert duck.table("workaudit__snapshots") == before[1]
    assert duck.dbt("build", "--exclude", "hist_workaudit__snapshots").code == 1
    assert ("not_recorded",) in duck.rows("select reason from {workaudit__gate}")
    assert duck.dbt("build", "--select", "hist_workaudit__snapshots+").code == 1
    assert duck.rows("select snapshot_id, reason from {workaudit__gate}") == [("next", "no_claim")]

    assert "was built in this audit already" in duck.dbt("build", "--select", "int_workaudit__cuts+").out
    duck.run("load", write_snapshot(tmp_path, "last", 9, missing=["lost"]))
    assert duck.dbt("build", "--select", "source:workaudit.queued+").code == 1
    assert duck.rows("select snapshot_id, reason from {workaudit__gate}") == [("last", "no_claim")]

    duck.execute("delete from {workaudit_raw__snapshots}")
    assert duck.dbt("build").code == 1
    assert duck.rows("select reason from {workaudit__gate}") == [("no_snapshot",)]


@pytest.mark.slow
def test_a_model_that_fails_halfway(duck, tmp_path, monkeypatch):
    write_snapshot(folder := tmp_path / "e", "s1")
    duck.audit(folder, expect=0)
    before = [duck.table(name) for name in PUBLIC[1:]]
    duck.execute("alter table {hist_workaudit__rows} add column broken text")
    write_snapshot(folder, "s2", 5, missing=["lost"])

    failed = duck.audit(folder, expect=2)

    assert "hist_workaudit__rows" in failed.err
    assert "CONSERVED" not in failed.out
    assert duck.rows("select status, reason from {workaudit__source_status}") == [("unverifiable", "not_recorded")]
    assert [duck.table(name) for name in PUBLIC[1:]] == before
    duck.execute("alter table {hist_workaudit__rows} drop column broken")
    monkeypatch.setenv("DBT_EXCLUDE_RESOURCE_TYPES", "model")
    monkeypatch.setenv("DBT_RESOURCE_TYPES", "test")
    duck.audit(folder, expect=1)
    assert duck.rows("select snapshot_id, work_id from {workaudit__findings}") == [("s2", "lost")]


def test_a_reader_that_locks_the_file_is_named(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(duckdb_warehouse, "LOCK_WAIT_SECONDS", 0.3)
    folder = write_snapshot(tmp_path, "s")
    duck.run("load", folder)
    hold = f"import duckdb; db = duckdb.connect({str(duck.file)!r}, read_only=True); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        refused = duck.audit(folder, expect=2)
        reader.communicate(b"\n")
    assert "still locked" in refused.err
    assert f"PID {reader.pid}" in refused.err


def test_a_postgres_reader_in_a_transaction_is_named(pg, postgres_port, tmp_path, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c lock_timeout=300ms")
    folder = write_snapshot(tmp_path, "s")
    pg.run("load", folder)
    [(schema,)] = pg.rows(
        "select relnamespace::regnamespace::text from pg_class where oid = '{workaudit_raw__queued}'::regclass"
    )
    with psycopg.connect(host="127.0.0.1", port=postgres_port, user="postgres") as reader:
        reader.execute(f"select * from {schema}.workaudit_raw__queued")
        assert "a reader has a transaction open" in pg.audit(folder, expect=2).err


def test_the_demo_target_never_stands_in_for_evidence(duck, tmp_path):
    shutil.copy(ROOT / "profiles.example.yml", duck.folder / "profiles.yml")
    refused = workaudit("audit", write_snapshot(tmp_path, "s", missing=["lost"]), "--profiles-dir", duck.folder)
    assert refused.code == 2
    assert "only the sample scenarios" in refused.err


@pytest.mark.slow
def test_dbt_source_freshness_follows_the_source_that_is_furthest_behind(duck, tmp_path):
    now = (datetime.now(UTC) - T0).total_seconds()
    write_snapshot(tmp_path / "all", "live", now, source="live")
    write_snapshot(tmp_path / "all", "dead", now - 7200, source="dead")
    assert duck.run("load", tmp_path / "all").code == 0
    assert duck.dbt("source", "freshness").code == 1
    assert duck.dbt("source", "freshness", "--vars", "workaudit_max_age_seconds: 10800").code == 0
