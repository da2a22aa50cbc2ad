"""What happens to a source between two audits."""

import pytest

from sources.tables import audit, open_findings, put, ran, statuses

DAY = 86400


def job(work_id, status, at):
    return {"work_id": work_id, "status": status, "accepted_at": at}


@pytest.mark.slow
def test_nothing_done_to_a_source_hides_a_loss(duck):
    old = [row for number in range(50) for row in ran(f"old {number}", number, team="a")]
    stuck, new = ran("stuck", 100, None, team="eu"), ran("new", 2 * DAY)
    log = [*old, *ran("failed", 60, "failed"), *stuck, *ran("last", DAY)]
    jobs = [job("stuck", "running", 0), job("last", "done", DAY)]
    logs = ("grown", "edited", "rotated", "shortened", "emptied")
    sources = {name: {"events": name} for name in logs} | {"jobs": {"jobs": "jobs"}}
    settings = {"workaudit_max_age_seconds": "off", "workaudit_labels": ["team"]}
    put(duck, jobs=jobs, **dict.fromkeys(logs, log))
    audit(duck, sources, **settings)

    put(
        duck,
        grown=[
            *log,
            *new,
            *ran("old 1", DAY + 9),
            *ran("late", 70, None),
            {**stuck[0], "event": "completed", "occurred_at": 200},
        ],
        edited=[row for row in log + new if (row["work_id"], row["event"]) != ("failed", "failed")],
        rotated=ran("last", DAY) + new,
        shortened=old,
        jobs=jobs[1:],
    )
    duck.execute("delete from {emptied}")
    audit(duck, sources, **settings)

    expired = ("EXPIRED_LEASE", "lease_expired")
    assert open_findings(duck, "grown") == {"old 1": ("DUPLICATE_STATE", "finished_twice"), "late": expired}
    for name in ("edited", "rotated", "shortened", "emptied", "jobs"):
        assert open_findings(duck, name) == {"stuck": expired}, name
    assert {status for status, _ in statuses(duck).values()} == {"failing"}
    doubts = duck.rows("select source, doubt from {workaudit__source_status} where doubt is not null order by 1")
    assert doubts == [("emptied", "no_rows"), ("shortened", "cut_short")]
    assert duck.rows("select labels from {workaudit__incidents} where source = 'rotated'") == [('{"team":"eu"}',)]

    judged = duck.rows("select work_id from {workaudit__verdicts} where source = 'grown' order by 1")
    assert len(judged) == 54
    assert duck.rows("select terminal_count from {workaudit__current_state} where source = 'grown'") == [(52,)]
    assert duck.rows("""
        select accepted, ended, lost, recovered, duplicated, detected, resolved, max_seconds_to_resolve
        from {workaudit__daily} where source = 'grown' and accepted_on = '2026-07-27'
    """) == [(53, 52, 1, 1, 1, 3, 1, DAY)]


@pytest.mark.slow
def test_the_end_of_a_log_is_judged_after_it_rotates(site):
    def day(number, *rows, **settings):
        log = [*ran(f"first {number}", number * DAY + 10), *rows, *ran(f"last {number}", number * DAY + DAY - 9)]
        put(site, log=log)
        audit(site, {"log": {"events": "log"}}, workaudit_max_age_seconds="off", **settings)
        return open_findings(site, "log")

    late = {"work_id": "ends late", "event": "completed", "occurred_at": DAY - 60}
    assert day(0, *ran("lost late", DAY - 60, None), *ran("ends late", DAY - 900, None), late) == {}
    lost = {"lost late": ("EXPIRED_LEASE", "lease_expired")}
    assert [day(1), day(1, workaudit_labels=["event"]), day(2)] == [lost] * 3
    if site.engine != "spark":  # Which cannot delete.
        kept = site.rows("select distinct work_id from {hist_workaudit__events} order by 1")
        assert kept == [("last 2",), ("lost late",)]
