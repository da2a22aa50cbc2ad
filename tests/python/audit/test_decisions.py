"""`resolve`, and selection in bulk."""

import pytest

from harness import at, cut, write_evidence, write_snapshot

WHO = ("--by=ops", "--why=ticket 481")


@pytest.mark.parametrize("engine", ["duck", "pg"])
@pytest.mark.slow
def test_a_resolution_ends_one_incident_for_good(engine, request, tmp_path):
    site = request.getfixturevalue(engine)
    root, incidents = (
        tmp_path / "e",
        "select work_id, verdict, state, resolution, resolved_by from {workaudit__incidents}",
    )
    write_snapshot(root, "s1", 0, missing=["stays", "ages", "returns", "doubles"])
    site.audit(root, expect=1)
    assert site.run("resolve", "--all", "--source=default", *WHO).out.count("is resolved") == 4

    write_snapshot(root, "s2", 60, missing=["stays"], fine=["ok", "returns"])
    folder = write_snapshot(root, "s3", 120, missing=["stays", "returns"], fine=["ok", "doubles"])
    (folder / "queued.csv").write_text("work_id,attempt_id\nok,1\ndoubles,1\ndoubles,2\n")
    site.audit(root, expect=1)
    assert sorted(site.rows(incidents), key=str) == [
        ("ages", "MISSING", "closed", "resolved", "ops"),
        ("doubles", "DUPLICATE_STATE", "open", None, None),
        ("returns", "MISSING", "closed", "returned", None),
        ("returns", "MISSING", "open", None, None),
        ("stays", "MISSING", "closed", "resolved", "ops"),
    ]
    assert site.rows("select snapshot_id, open_count from {workaudit__snapshots} order by 1")[1:] == [
        ("s2", 0),
        ("s3", 2),
    ]
    assert site.rows("select snapshot_id from {workaudit__findings} where work_id = 'stays'") == [("s1",)]


@pytest.mark.slow
def test_work_that_is_tried_again_after_its_resolution_can_be_lost_anew(duck, tmp_path):
    def audit(now, again_at, expect):
        leases = {"tried again": again_at, "left alone": -50}
        write_evidence(
            tmp_path / "e" / str(now),
            [cut(f"s{now}", now)],
            accepted=[{"work_id": name, "accepted_at": at(-60)} for name in leases],
            leased=[{"work_id": n, "leased_at": at(t), "lease_expires_at": at(t + 1)} for n, t in leases.items()],
        )
        duck.audit(tmp_path / "e", expect=expect)
        return duck.rows("select work_id from {workaudit__incidents} where state = 'open'")

    audit(0, -50, expect=1)
    duck.run("resolve", "--all", "--source=default", *WHO)
    assert audit(100, 50, expect=1) == [("tried again",)]
    [refusal] = duck.run("prune", "--source=default").err.splitlines()
    assert refusal.startswith("error: Nothing was pruned: the source default still owes 1 id")
    duck.run("resolve", "tried again", *WHO)
    assert audit(200, 50, expect=0) == []


RUNS, TWICE = "accepted 0, started 1", "accepted 0, started 1, completed 2, started 100, completed 101"
THIRD = "started 9100, completed 9101"
# An id's events before everything is resolved, those after it, and whether it is then a finding again.
AFTER_A_RESOLUTION = {
    "its queue gives up": (RUNS, "abandoned 9100", False),
    "retried and abandoned": (RUNS, "retried 9100, started 9101, abandoned 9102", True),
    "found and abandoned": ("accepted 0", "started 9101, abandoned 9102", True),
    "retried and completed": (RUNS, "started 9101, completed 9102", False),
    "left alone": (TWICE, "", False),
    "its second run ends": ("accepted 0, started 1, completed 2, started 8000", "completed 9100", False),
    "its second run ended after the cutoff": ("accepted 0, completed 2, started 8990, completed 9000", "", False),
    "a third run": (TWICE, THIRD, True),
    "its second run falls silent and a third ends": (f"{RUNS}, completed 2, started 99", THIRD, True),
    "its second run fails and a third ends": (f"{RUNS}, completed 2, started 99, failed 100", THIRD, True),
    "its second run is given up": (f"{RUNS}, completed 2, started 99, failed 100", "dead_lettered 9100", False),
    "a stale entry runs": ("accepted 0, started 1, completed 2, enqueued 8000", THIRD, True),
}


@pytest.mark.slow
def test_a_whole_run_between_two_audits_is_a_new_try(site, tmp_path):
    (config := tmp_path / "workaudit.yml").write_text("sources: {log: {events: log.csv}}")

    def open_after(part, *more):
        events = [(name, *one.split()) for name, story in AFTER_A_RESOLUTION.items() for one in story[part].split(",")]
        rows = [f"{name},{step[0]},{at(int(step[1]))}\n" for name, *step in [*events, *more] if step]
        (tmp_path / "log.csv").write_text("".join(["work_id,event,occurred_at\n", *rows]))
        site.audit(config, expect=1)
        return {name for (name,) in site.rows("select work_id from {workaudit__incidents} where state = 'open'")}

    assert open_after(0) == AFTER_A_RESOLUTION.keys()
    site.run("resolve", "--all", "--source=log", *WHO)
    site.audit(config, expect=0)
    expected = {name for name, (*_, is_finding) in AFTER_A_RESOLUTION.items() if is_finding}
    for now in (9500, 9600):
        assert open_after(1, ("other", "accepted", now), ("other", "paused", now)) == expected


@pytest.mark.slow
def test_a_status_table_shows_a_new_try_by_its_start_or_its_attempt(duck, tmp_path):
    (config := tmp_path / "workaudit.yml").write_text("sources: {table: {jobs: jobs.csv}}")

    def open_at(now, **jobs):
        rows = [
            f"{name},{status},{attempt},{at(0)},{started and at(started)},{at(ended)},{at(now)}\n"
            for name, (status, attempt, started, ended) in jobs.items()
        ]
        header = "work_id,status,attempt_id,accepted_at,started_at,updated_at,loaded_at\n"
        (tmp_path / "jobs.csv").write_text("".join([header, *rows]))
        duck.audit(config, expect=1)
        return {name for (name,) in duck.rows("select work_id from {workaudit__incidents} where state = 'open'")}

    names = ["given_up", "started", "attempted"]
    assert open_at(9000, touched=("lost", 1, 1, 2), **dict.fromkeys(names, ("running", 1, 1, 1))) == {"touched", *names}
    duck.run("resolve", "--all", "--source=table", *WHO)
    later = {"given_up": ("lost", 1, 1, 9200), "started": ("lost", 1, 9100, 9200), "attempted": ("lost", 2, "", 9200)}
    assert open_at(9500, touched=("lost", 1, 1, 9200), **later) == {"started", "attempted"}


@pytest.mark.slow
def test_resolving_gives_exit_0_and_history_keeps_it(duck, tmp_path):
    write_snapshot(root := tmp_path / "e", "s1", 0, missing=["lost"])
    duck.audit(root, expect=1)
    assert "No audit has found lots" in duck.run("resolve", "lost", "lots", *WHO).err
    assert "Give ids, or --all with --source" in duck.run("resolve", "--all", *WHO).err
    assert duck.run("resolve", "lost", *WHO).code == 0
    assert "lost  (no_claim, resolved)" in duck.audit(root, expect=0).out
    assert "resolved by ops: ticket 481" in duck.run("explain", "lost").out

    write_snapshot(root, "s2", 60, missing=["lost"])
    assert "Exit 0: every accepted id is accounted for" in duck.audit(root, expect=0).out
    duck.execute("delete from {workaudit_raw__acknowledgements}")
    duck.audit(root, expect=0)
    assert "No open incident matches" in duck.run("resolve", "--all", "--source=default", *WHO).err


def test_selection_by_verdict_and_task(duck, tmp_path):
    accepted = [{"work_id": str(n), "accepted_at": at(-9), "task": "mail" if n < 30 else "pdf"} for n in range(32)]
    folder = write_evidence(tmp_path / "e", [cut("s")], accepted=accepted, queued=[{"work_id": "x", "task": "mail"}])
    duck.audit(folder, expect=1)
    chosen = ("--all", "--source=default", *WHO)
    assert "for 10 more" in duck.run("resolve", *chosen, "--task=mail", "--verdict=missing").out
    assert duck.run("acknowledge", *chosen, "--task=pdf", "--for=1d").code == 0
    duck.audit(folder, expect=1)
    states = "select task, state, acknowledged_by, count(*) from {workaudit__incidents} group by all order by 1, 2"
    assert duck.rows(states) == [
        ("mail", "closed", None, 30),
        ("mail", "open", None, 1),
        ("pdf", "acknowledged", "ops", 2),
    ]
    assert "acknowledged by ops until" in duck.run("explain", "31").out
