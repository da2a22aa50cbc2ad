"""History that a release wrote opens whole."""

import signal
import subprocess
import sys
from decimal import Decimal

import duckdb
import pytest

from audit import released
from harness import CASES, at, write_snapshot
from workaudit.warehouse import open_warehouse

pytestmark = pytest.mark.slow

FORMAT_1, FORMAT_2 = CASES / "history_format_1", CASES / "history_format_2"
BILLING = {"source": "billing", "max_skew_seconds": 5}
# Runs the command, and is killed as it is about to send the statement that has this text.
KILLED = """
import os, signal, sys
from dbt.adapters.sql import SQLConnectionManager as Manager
from workaudit import cli

def add_query(self, sql, *more, send=Manager.add_query, **options):
    if all(word in sql for word in sys.argv[1].split("+")):
        os.kill(os.getpid(), signal.SIGKILL)
    return send(self, sql, *more, **options)

Manager.add_query = add_query
cli.run(sys.argv[2:])
"""


def restore(site, cases=FORMAT_1):
    with open_warehouse(site.location) as warehouse:
        for path in cases.glob("*.parquet"):
            if not path.stem.startswith("workaudit__"):
                warehouse.append(path.stem, f"from '{path}'")


def assert_shows_what_the_release_showed(site, where="true", cases=FORMAT_1):
    for path in cases.glob("workaudit__*.parquet"):
        shown = duckdb.sql(f"from '{path}' where {where}")
        columns = [name for name in shown.columns if name != "next_step"]
        now = site.rows(f"select {', '.join(columns)} from {{{path.stem}}} where {where}")
        before = shown.select(*columns).fetchall()
        now, before = (
            [tuple(float(v) if isinstance(v, Decimal) else v for v in row) for row in rows] for rows in (now, before)
        )
        assert (len(now), set(now) - set(before), set(before) - set(now)) == (len(before), set(), set()), path.stem


def test_it_migrates_by_itself_and_open_findings_become_owed(site, tmp_path):
    write_snapshot(tmp_path / "e", "b4", 180, missing=["lost"], fine=["ok", "healed"], phantom=["known"], **BILLING)
    write_snapshot(tmp_path / "e", "b5", 240, fine=["healed"], **BILLING)
    if site.engine == "postgres":  # As a package's user would.
        assert site.run("load", tmp_path / "e").code == 0
        restore(site)
        assert site.dbt("build").code == 1
    else:
        restore(site)
        site.audit(tmp_path / "e", expect=1)

    assert_shows_what_the_release_showed(site, "snapshot_id not in ('b4', 'b5')")
    assert site.rows("""
        select source, namespace, work_id, verdict, opened_at, closed_at from {workaudit__incidents} order by 1, 2, 3
    """) == [
        ("billing", "default", "healed", "MISSING", at(0), at(180)),
        ("billing", "default", "known", "PHANTOM", at(0), None),
        ("billing", "default", "lost", "MISSING", at(-60), None),
        ("billing", "default", "ok", "UNVERIFIABLE", at(240), None),
        ("elsewhere", "default", "owed", "MISSING", at(0), None),
        ("tenants", "eu", "j", "DUPLICATE_STATE", at(0), None),
        ("tenants", "us", "j", "EXPIRED_LEASE", at(0), None),
    ]
    assert site.rows("select distinct source from {workaudit__last_run} order by 1") == [
        ("billing",),
        ("elsewhere",),
        ("tenants",),
    ]


@pytest.mark.parametrize("engine", ["duck", "pg"])
def test_a_reader_migrates_too_and_a_kill_loses_nothing(engine, request):
    site = request.getfixturevalue(engine)
    restore(site)
    for statement in ('insert into+hist_workaudit__snapshots" (', "create view+workaudit__findings"):
        killed = subprocess.run([sys.executable, "-c", KILLED, statement, "explain", "lost", *site.options])
        assert killed.returncode == -signal.SIGKILL
    assert site.run("explain", "lost").out.startswith("MISSING  lost")
    assert "open incident" in site.run("report", "--out", site.folder / "page.html").out
    assert_shows_what_the_release_showed(site)

    site.execute("update {hist_workaudit__snapshots} set format_version = 4")
    assert "from a later workaudit" in site.run("prune", "--older-than=1d").err


def assert_the_next_day_follows_on(site, folder):
    released.write_day(folder, 3)
    site.audit(folder / "workaudit.yml", expect=1)
    rows = site.rows("select source, work_id, coalesce(resolution, reason), state from {workaudit__incidents}")
    assert {row[1]: row[2:] for row in rows} == {
        "lost": ("no_claim", "open"),
        "acknowledged": ("no_claim", "acknowledged"),
        "resolved": ("resolved", "closed"),
        "came back": ("returned", "closed"),
        "back in its queue": ("queued_and_terminal", "open"),
        "vanishes later": ("left_the_evidence", "open"),
        "runs again later": ("leased_and_terminal", "open"),
        "stuck": ("lease_expired", "open"),
        "twice": ("finished_twice", "open"),
        "completes again later": ("finished_twice", "open"),
        "dies in the tail": ("lease_expired", "open"),
        "hung": ("lease_expired", "open"),
    }
    accepted = dict(site.rows("select source, sum(accepted) from {workaudit__daily} group by source"))
    assert accepted == {"ledgers": len(released.LEDGERS), "log": len(released.LOG) - 1, "table": 2}


def test_format_2_opens_whole_and_owes_what_it_owed(site, tmp_path):
    restore(site, FORMAT_2)
    assert site.run("explain", "lost").out.startswith("MISSING  lost")
    assert_shows_what_the_release_showed(site, cases=FORMAT_2)
    assert_the_next_day_follows_on(site, tmp_path)


@pytest.mark.parametrize(
    "last_words", ["drop table+__rows", "create table+__owed", "insert into+__owed", "drop table+snapshots_before"]
)
def test_format_2_outlasts_a_kill_where_no_transaction_undoes_it(duck, tmp_path, last_words):
    restore(duck, FORMAT_2)
    # Each statement commits by itself, as on Spark.
    script = KILLED.replace(
        "    return send(",
        "    sql = 'select 1' if sql.split('*/')[-1].strip() in ('BEGIN', 'COMMIT') else sql\n    return send(",
    )
    killed = subprocess.run([sys.executable, "-c", script, last_words, "explain", "lost", *duck.options])
    assert killed.returncode == -signal.SIGKILL
    assert "hist_workaudit__snapshots_before_format_3" in str(duck.rows("show tables"))
    assert duck.run("explain", "lost").out.startswith("MISSING  lost")
    assert_shows_what_the_release_showed(duck, cases=FORMAT_2)
    assert_the_next_day_follows_on(duck, tmp_path)
