"""Two writers at once cannot damage history, also on an engine with no locks."""

import subprocess
from functools import partial

import pytest

from harness import BIN, ROOT, write_snapshot
from workaudit.audit.runner import _Run
from workaudit.warehouse import open_warehouse, spark_lock


@pytest.mark.xdist_group("spark")
def test_commands_on_spark_take_turns(spark, monkeypatch):
    monkeypatch.setattr(spark_lock, "LOCK_WAIT_SECONDS", 0)
    with open_warehouse(spark.location) as first:
        refused = spark.run("prune", "--snapshot=s")
        assert refused.code == 2
        assert "another workaudit command is writing" in refused.err
        assert spark.rows("select 1") == [(1,)], "a reader does not wait"
        assert first.has(spark_lock.LOCK)
    with open_warehouse(spark.location, read_only=True) as reader:
        assert not reader.has(spark_lock.LOCK)
        reader.fetch(f"create view {reader.table(spark_lock.LOCK)} as select 0 as taken_at")
    assert "has no workaudit__snapshots" in spark.run("prune", "--snapshot=s").err, "an abandoned lock is taken over"


OVERTAKEN = "has written here since this audit began"


@pytest.mark.slow
def test_an_audit_that_another_writer_overtakes_commits_nothing(duck, tmp_path):
    duck.audit(write_snapshot(tmp_path, "first", missing=["lost"]), expect=1)
    steps, beginning = "{hist_workaudit__steps}", "+int_workaudit__cuts"
    second = write_snapshot(tmp_path, "second", 5, fine=["lost"])
    for intrude in (
        partial(duck.run, "load", second),
        partial(duck.run, "prune", "--older-than=1d"),
        partial(duck.execute, f"insert into {steps} from {steps} where step = 'int_workaudit__cuts'"),
    ):
        assert duck.run("load", second).code == 0
        assert duck.dbt("run", f"--select={beginning}").code == 0
        intrude()
        assert OVERTAKEN in duck.dbt("run", f"--exclude={beginning}").out
    assert duck.rows("select snapshot_id, verdict from {workaudit__snapshots}") == [("first", "MISSING")]


def test_the_command_commits_nothing_once_another_audit_has_begun(duck, tmp_path, monkeypatch):
    duck.audit(write_snapshot(tmp_path / "e", "first"), expect=0)

    def build(run, model, *more, original=_Run.build):
        if model.name == "hist_workaudit__snapshots":
            run._warehouse.fetch("insert into hist_workaudit__steps values (99000000, 'begun')")
        original(run, model, *more)

    monkeypatch.setattr(_Run, "build", build)
    write_snapshot(tmp_path / "e", "second", 5)
    duck.audit(tmp_path / "e", expect=3)
    assert duck.rows("select snapshot_id from {workaudit__snapshots}") == [("first",)]


@pytest.mark.slow
def test_of_two_first_builds_on_postgres_the_later_finishes(pg, tmp_path):
    assert pg.run("load", write_snapshot(tmp_path, "s", missing=["lost"])).code == 0

    def build(name):
        paths = ["--project-dir", ROOT, "--profiles-dir", pg.folder, "--target-path", tmp_path / name]
        command = [BIN / "dbt", "run", *paths, "--log-path", tmp_path / name, "--no-send-anonymous-usage-stats"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path)

    # They start together, so the one that begins second has listed the tables before the other made any.
    said = [run.communicate()[0] for run in [build("one"), build("other")]]
    finished = [out for out in said if "Completed successfully" in out]
    assert finished, said
    assert all(out in finished or OVERTAKEN in out for out in said), said
    assert not any("Database Error" in out for out in said), said
    assert pg.rows("select work_id from {workaudit__incidents}") == [("lost",)]
