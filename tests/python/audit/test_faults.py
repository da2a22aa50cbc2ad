"""Kills, a full disk and a second audit leave history whole. WORKAUDIT_KILLS=30 runs the long version."""

import os
import random
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BIN, process, write_snapshot
from workaudit.warehouse import open_warehouse
from workaudit.warehouse.postgres import PostgresWarehouse

pytestmark = pytest.mark.slow

TABLES = ["workaudit__snapshots", "workaudit__findings", "workaudit__finding_rows", "workaudit__verdicts"]


@dataclass
class Run:
    """A second audit, which corrects one snapshot and adds another, and the tables on either side of it."""

    evidence: Path
    saved: Path
    before: list
    after: list


def tables(site):
    return [site.table(name) for name in TABLES]


@pytest.fixture
def run(duck, tmp_path):
    evidence, lost = tmp_path / "all", [f"lost-{n}" for n in range(500)]
    write_snapshot(evidence, "s1", missing=lost)
    write_snapshot(evidence, "t1", missing=lost, source="t")
    duck.audit(evidence, expect=1)
    saved, before = shutil.copy(duck.file, tmp_path / "saved"), tables(duck)
    write_snapshot(evidence, "s2", 5, missing=lost[100:])
    write_snapshot(evidence, "t1", missing=lost[:7], source="t")
    duck.audit(evidence, expect=1)
    after = tables(duck)
    shutil.copy(saved, duck.file)
    return Run(evidence, saved, before, after)


def assert_recovers(duck, run):
    assert tables(duck)[:3] in (run.before[:3], run.after[:3])
    duck.audit(run.evidence, expect=1)
    assert tables(duck) == run.after
    shutil.copy(run.saved, duck.file)


def test_killed_at_random_points(duck, run):
    log = Path(f"{duck.file}.wal")

    def start():
        audit = subprocess.Popen([BIN / "workaudit", "audit", run.evidence, *duck.options], stdout=subprocess.DEVNULL)
        while not log.exists() and audit.poll() is None:  # Until its first write there is nothing to break.
            time.sleep(0.005)
        return audit, time.monotonic()

    audit, started = start()
    assert audit.wait() == 1
    writing = time.monotonic() - started
    shutil.copy(run.saved, duck.file)

    rng, kills = random.Random(1), int(os.environ.get("WORKAUDIT_KILLS", 2))
    for _ in range(kills):
        audit, _ = start()
        time.sleep(rng.triangular(0, writing, writing * 0.8))
        audit.kill()
        audit.wait()
        assert_recovers(duck, run)


def test_a_full_disk(duck, run, tmp_path):
    # Writes past this size fail, as on a full disk: at first in the load, then among the models.
    for room in (4_000, 100_000):
        failed = process(
            "workaudit",
            *("audit", run.evidence, *duck.options),
            preexec_fn=lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )
        assert failed.code == 2, failed.out
        assert "File too large" in failed.err
        assert_recovers(duck, run)


def test_two_audits_at_once(duck, run):
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: process("workaudit", "audit", run.evidence, *duck.options), range(2)))
    assert any(audit.code == 1 for audit in both)
    assert all(audit.code == 1 or "still locked" in audit.err for audit in both)
    assert tables(duck) == run.after


def test_a_stop_ends_a_query_that_waits_on_postgres(pg, postgres_port, tmp_path):
    import psycopg

    command = [BIN / "workaudit", "audit", write_snapshot(tmp_path, "s"), *pg.options]
    waiting = "select count(*) from pg_stat_activity where wait_event = 'advisory'"
    with (
        open_warehouse(pg.location),
        psycopg.connect(f"postgresql://postgres@127.0.0.1:{postgres_port}", autocommit=True) as server,
    ):
        for_ever = os.environ | {"PGOPTIONS": "-c lock_timeout=0"}
        audit = subprocess.Popen(command, env=for_ever, stderr=subprocess.PIPE, text=True)
        while server.execute(waiting).fetchone() == (0,) and audit.poll() is None:
            time.sleep(0.05)
        audit.terminate()
        assert "interrupted" in audit.communicate(timeout=60)[1]
        assert audit.returncode == 2
        assert server.execute(waiting).fetchone() == (0,)


def test_an_outage_on_postgres_is_summarised_without_a_loop_over_its_findings(pg, tmp_path, monkeypatch):
    plans, fetch = [], PostgresWarehouse.fetch

    def explaining(warehouse, sql):
        if "workaudit__findings" in sql and "create " not in sql:
            plans.append(str(fetch(warehouse, f"explain {sql}")))
        return fetch(warehouse, sql)

    monkeypatch.setattr(PostgresWarehouse, "fetch", explaining)
    ids = [f"job-{n}" for n in range(2000)]
    audit = pg.audit(write_snapshot(tmp_path, "s", missing=ids, phantom=[*map(str.upper, ids)]), expect=1)

    assert "only by letter case: 2,000" in audit.out
    assert plans
    assert not [plan for plan in plans if "Nested Loop" in plan]
