"""The command runs what dbt compiled, and leaves what dbt would."""

import subprocess
import sys

import pytest

from audit import released
from harness import Site, write_snapshot
from workaudit.audit import project, runner
from workaudit.views import tables


def plans(cache):
    return sorted(cache.glob("workaudit/*.plan"))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duck", "pg"])
def test_both_ways_leave_equal_tables(engine, request, tmp_path, monkeypatch):
    site = request.getfixturevalue(engine)
    other = Site(tmp_path / "other", {"type": "duckdb", "path": str(tmp_path / "other" / "dbt.duckdb")})
    for day in (1, 2, 3):
        released.write_day(tmp_path, day)
        site.audit(tmp_path / "workaudit.yml", expect=1)
        with monkeypatch.context() as patch:
            patch.setattr(runner, "audit", lambda warehouse, variables, *_: project.build(warehouse, variables))
            other.audit(tmp_path / "workaudit.yml", expect=1)
    for name in (*tables.OF_AUDIT, "workaudit__gate", "workaudit__endings", "workaudit__open_work"):
        # A bookmark says which files had settled by then.
        ours, dbts = (
            sorted((row[:-1] if name == "workaudit__snapshots" else row for row in one.table(name)), key=str)
            for one in (site, other)
        )
        assert ours
        assert set(ours) == set(dbts), name


@pytest.mark.slow
def test_a_second_audit_imports_no_dbt_and_a_damaged_plan_is_compiled_again(duck, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = write_snapshot(tmp_path, "s", missing=["lost"])
    duck.audit(folder, expect=1)
    script = "import sys; from workaudit import cli; print(cli.run(sys.argv[1:]), 'dbt' in sys.modules)"
    command = [sys.executable, "-c", script, "audit", folder, "--max-age=off", "--warehouse", tmp_path / "new.duckdb"]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "1 False"

    [plan] = plans(tmp_path / "cache")
    plan.write_bytes(plan.read_bytes().replace(b"'MISSING'", b"'CONSERVED'"))
    duck.audit(write_snapshot(tmp_path, "next", 1, missing=["lost"]), expect=1)
    assert b"'MISSING'" in plan.read_bytes()


@pytest.mark.parametrize("engine", ["duck", pytest.param("pg", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_views_are_made_again_when_one_is_gone_or_from_another_release(engine, request, tmp_path):
    site = request.getfixturevalue(engine)
    wrong = ["drop view {workaudit__timeseries}", "create view {workaudit__timeseries} as select 1 as one"]
    for second, statements in enumerate([[], wrong[:1], [*wrong, "update {workaudit_raw__views} set digest = ''"]]):
        site.execute(*statements)
        write_snapshot(tmp_path / "e", f"s{second}", second, missing=["lost"])
        site.audit(tmp_path / "e", expect=1)
        assert site.rows("select missing_count from {workaudit__timeseries}") == [(1,)] * (second + 1)
