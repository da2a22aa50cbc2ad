"""Every planted fault is named, nothing else is, and audits in steps equal one audit of the whole."""

import os

import pytest

from harness import at
from sources.simulator import END, HOUR, simulate
from sources.tables import audit, open_findings, put

SEED = int(os.environ.get("SEED", "1"))
JOBS = int(os.environ.get("JOBS", "240"))
LOGS = {str(ids).lower(): simulate(SEED, ids, JOBS) for ids in (None, "numbered", "opaque")}


def arrived_by(cutoff):
    return {f"log_{name}": [row for arrives, row in rows if arrives <= cutoff] for name, (rows, _) in LOGS.items()}


def sources(way):
    return {f"{way} {name}": {"events": f"log_{name}"} for name in LOGS}


@pytest.mark.slow
def test_steps_equal_the_whole(site):
    # The last step is audited twice on DuckDB, which makes it a correction.
    for cutoff in {"duckdb": [END // 2, END], "postgres": [END // 2], "spark": [END // 2]}[site.engine]:
        put(site, **arrived_by(cutoff))
        audit(site, sources("steps"), {name: {"cutoff_at": cutoff} for name in sources("steps")})

    put(site, **arrived_by(END))
    every = sources("steps") | sources("whole") | sources("backfill")
    runs = {name: {"cutoff_at": END, "backfill_seconds": END if "backfill" in name else None} for name in every}
    audit(site, every, runs)

    for name in every:
        assert open_findings(site, name) == LOGS[name.split()[1]][1], name
    assert set(site.rows("select count(*) from {workaudit__verdicts} group by source")) == {(JOBS,)}

    counts = "terminal_count, queued_count, leased_count, missing_count, duplicate_state_count, phantom_count"
    now = {row[0]: row[1:] for row in site.rows(f"select source, {counts} from {{workaudit__current_state}}")}
    daily = site.rows("select source, task, accepted_on, accepted, ended, lost, duplicated from {workaudit__daily}")
    for name in every:
        whole = "whole " + name.split()[1]
        assert now[name] == now[whole], name
        assert {row[1:] for row in daily if row[0] == name} == {row[1:] for row in daily if row[0] == whole}, name
    planted = [verdict for verdict, _ in LOGS["none"][1].values()]
    accepted, lost = (sum(row[column] for row in daily if row[0] == "whole none") for column in (3, 5))
    assert (accepted, lost) == (
        JOBS - planted.count("PHANTOM"),
        planted.count("MISSING") + planted.count("EXPIRED_LEASE"),
    )

    # A loss is dated by the first midnight at which it showed.
    lost = site.rows("""
        select accepted_at, opened_at from {workaudit__incidents}
        where source = 'backfill none' and reason = 'no_claim'
    """)
    assert len({opened for _, opened in lost}) > 2
    assert all(300 < (opened - accepted).total_seconds() <= 24 * HOUR + 300 for accepted, opened in lost)
    assert {opened for _, opened in lost} <= {at(day * 24 * HOUR) for day in range(5)}
