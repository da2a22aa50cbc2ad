"""Analysts group by a label with no JSON."""

import pytest

from harness import at, write_csv


@pytest.mark.parametrize("engine", ["duck", pytest.param("pg", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_incidents_and_days_by_label(engine, request, tmp_path):
    site = request.getfixturevalue(engine)
    jobs = [("done", "completed", 'O"Neil'), ("lost", "running", 'O"Neil'), ("other", "completed", None)]
    rows = [
        {"id": name, "status": status, "created_at": at(-9000), "updated_at": at(-8000), "shop": shop, "tier": "gold"}
        for name, status, shop in jobs
    ]
    write_csv(tmp_path / "jobs.csv", list(rows[0]), rows)
    (tmp_path / "workaudit.yml").write_text("{labels: [shop, tier], sources: {jobs: {jobs: jobs.csv}}}")
    site.audit(tmp_path / "workaudit.yml", "--cutoff", at(0), expect=1)

    assert site.rows("select label, value, work_id from {workaudit__incident_labels} order by 1") == [
        ("shop", 'O"Neil', "lost"),
        ("tier", "gold", "lost"),
    ]
    assert site.rows("select label, value, accepted, ended, lost from {workaudit__daily_labels} order by 1, 3") == [
        ("shop", None, 1, 1, 0),
        ("shop", 'O"Neil', 2, 1, 1),
        ("tier", "gold", 3, 2, 1),
    ]
