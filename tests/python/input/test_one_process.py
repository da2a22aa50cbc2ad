"""Audits in a process that goes on: they share nothing, leave nothing, and can be stopped."""

import os
import signal
import threading

import pytest
from dbt.adapters.base.impl import DEFAULT_BASE_BEHAVIOR_FLAGS

from harness import write_snapshot
from workaudit.audit.run import audited
from workaudit.evidence.snapshots import StatedCut
from workaudit.warehouse import Location, open_warehouse


@pytest.mark.slow
def test_two_warehouses_are_open_at_once(tmp_path):
    def audit(name):
        return audited(Location(tmp_path / f"{name}.duckdb"), write_snapshot(tmp_path, name), StatedCut(), {}, str)

    with audit("one") as (one, _), audit("two") as (two, _):
        stored = [w.query("select snapshot_id from workaudit__snapshots") for w in (one, two)]
        assert "WORKAUDIT_SCHEMA" not in os.environ
    assert stored == [[{"snapshot_id": "one"}], [{"snapshot_id": "two"}]]
    with open_warehouse(Location(tmp_path / "three.duckdb")) as three:
        assert three.target.environment == one.target.environment, "or else dbt would parse the project again"


@pytest.mark.parametrize("during", ["dbt", "the load"])
def test_ctrl_c_says_interrupted(duck, tmp_path, monkeypatch, during):
    def press():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def slow_query(warehouse, *_, **__):
        threading.Timer(0.2, press).start()
        warehouse.fetch("select max(hash(range)) from range(100_000_000_000)")

    if during == "dbt":
        from dbt.task.compile import CompileTask

        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "no plan yet"))
        monkeypatch.setattr(CompileTask, "run_queue", lambda *_: (press(), threading.Event().wait(30)))
    else:
        monkeypatch.setattr("workaudit.audit.run.load", slow_query)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        stopped = duck.audit(write_snapshot(tmp_path, "s"), expect=2)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert stopped.err.strip().endswith("error: interrupted")


def test_a_warehouse_opens_again_after_an_audit_has_spilled(tmp_path):
    location = Location(tmp_path / "large.duckdb", memory_limit="100MB")
    with open_warehouse(location) as warehouse:
        kept_as_by_dbt = warehouse.workbench.cursor()
        warehouse.fetch("create temporary table spilt as select md5(range::text) from range(4_000_000)")
        assert warehouse.query("from duckdb_temporary_files()")
    with kept_as_by_dbt, open_warehouse(location) as warehouse:
        assert warehouse.query("select 1 as opened") == [{"opened": 1}]


def test_audits_leave_nothing_that_grows(tmp_path):
    location, flags = Location(tmp_path / "audit.duckdb"), []
    for name in ("one", "two"):
        with audited(location, write_snapshot(tmp_path, name), StatedCut(), {}, str) as (warehouse, _):
            warehouse.fetch("create or replace table memory.left_behind as select 1")
        flags.append(len(DEFAULT_BASE_BEHAVIOR_FLAGS))
    assert flags[0] == flags[1]
    with open_warehouse(location) as warehouse:
        assert not warehouse.query("from duckdb_tables() where table_name = 'left_behind'")
