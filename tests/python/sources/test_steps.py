"""A seeded log is cut into parts, with rows late, repeated and rotated away, and its audits are killed at any point."""

import random

import pytest

from harness import at, write_csv
from sources.simulator import END, HOUR, simulate
from sources.tables import open_findings
from workaudit.evidence.mapped import parts

STEPS = 8
STYLES = ("none", "numbered", "opaque")
MODELS = [
    *(f"int_workaudit__{name}" for name in ("cuts", "ids", "rows", "judged")),
    *(f"hist_workaudit__{name}" for name in ("endings", "owed", "rows", "events", "namespaces", "snapshots")),
    "workaudit__gate",
]
COLUMNS = ["work_id", "event", "occurred_at", "attempt_id", "task"]
HEALTHY = ("completes ", "fails", "is cancelled", "waits", "runs")


def is_healthy(work_id):
    return work_id.startswith(HEALTHY) and "twice" not in work_id


def logs(seed):
    """Of each style, a log with planted faults and late rows, and one with neither."""
    for style in STYLES:
        rows, planted = simulate(seed, None if style == "none" else style)
        yield style, rows, planted
        yield f"healthy_{style}", [(row["occurred_at"], row) for _, row in rows if is_healthy(row["work_id"])], {}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3))])
@pytest.mark.slow
def test_nothing_is_forgotten_and_healthy_logs_stay_green(duck, tmp_path, monkeypatch, kill_before, seed):
    monkeypatch.setattr(parts, "SETTLED_AFTER_SECONDS", -1)
    chance, sources = random.Random(seed), list(logs(seed))
    listed = ", ".join(f"{name}: {{events: {name}}}" for name, _, _ in sources)
    (config := tmp_path / "workaudit.yml").write_text(f"sources: {{{listed}}}")
    ends = [-HOUR, *sorted(chance.uniform(6 * HOUR, END - HOUR) for _ in range(STEPS - 1)), END]

    for step in range(STEPS):
        for name, rows, _ in sources:
            arrived = [row for arrives, row in rows if ends[step] < arrives <= ends[step + 1]]
            earlier = [row for arrives, row in rows if arrives <= ends[step]]
            clock = {"work_id": "clock", "event": "ignored", "occurred_at": ends[step + 1] + 300}
            part = [*arrived, *chance.sample(earlier, len(earlier) // 20), clock]
            write_csv(
                tmp_path / name / f"{step}.csv",
                COLUMNS,
                [row | {"occurred_at": at(row["occurred_at"])} for row in part],
            )
            if chance.random() < 0.7:
                (tmp_path / name / f"{step - 2}.csv").unlink(missing_ok=True)
        with kill_before(chance.choice(MODELS)):
            assert duck.run("audit", config).code == 2
        assert duck.run("audit", config).code != 2
        assert (
            duck.rows("select source, work_id, reason from {workaudit__incidents} where source like 'healthy%'") == []
        )

    for name, _, planted in sources:
        assert open_findings(duck, name) == planted, name
    closed = duck.rows("select verdict, reason, resolution from {workaudit__incidents} where closed_at is not null")
    assert {resolution for _, _, resolution in closed} <= {"ended", "returned"}
    assert not [row for row in closed if row[1] in ("finished_twice", "leased_and_terminal")]
