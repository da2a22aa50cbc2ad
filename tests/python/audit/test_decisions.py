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
    assert "still owes 1 id" in duck.run("prune", "--source=default").err
    duck.run("resolve", "tried again", *WHO)
    assert audit(200, 50, expect=0) == []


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
