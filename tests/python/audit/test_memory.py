"""What the audit remembers from one snapshot to the next."""

import json

import pytest

from harness import at, cut, write_evidence, write_snapshot

ACCEPTED = ("accepted", {"accepted_at": at(-600)})
AGAIN = ("accepted", {"accepted_at": at(90)})
ANCIENT = ("accepted", {"accepted_at": at(-999999)})
QUEUED = ("queued", {})
STRANDED = ("queued", {"stranded": "its parent failed"})
EXPIRED = ("leased", {"lease_expires_at": at(-1)})
LAPSED = ("leased", {"lease_expires_at": at(50)})


def ended(outcome, **more):
    return "terminal", {"outcome": outcome, "recorded_at": at(-5), **more}


def kept_for(seconds):
    return "accepted", {"accepted_at": at(-600), "retention_seconds": seconds}


DONE, FAILED, REOPENED = ended("completed"), ended("failed"), ended("done", reopened_at=at(1))
EARLIER, LATER = ended("completed", recorded_at=at(-9)), ended("completed", recorded_at=at(150))
RUNNING, SECOND_LEASE = (
    ("leased", {"lease_expires_at": at(999)}),
    ("leased", {"leased_at": at(-3), "lease_expires_at": at(-1)}),
)
AGAIN_STANDS = "DUPLICATE_STATE leased_and_terminal"
OPEN = [ACCEPTED, QUEUED]
SINCE_0, SINCE_50 = {"terminal_complete_since": at(0)}, {"terminal_complete_since": at(50)}
SKEWED, REUSING = {"max_skew_seconds": 5}, {"reuse_after_seconds": 60}
# One id in snapshots 100 s apart: its rows, and as a dict what a snapshot states. Then its last verdict and reason.
STORIES = {
    "a lost id ages out": ([[ACCEPTED], []], "MISSING no_claim"),
    "a lost id grows older than the retention": ([[ACCEPTED], [ACCEPTED, SINCE_50], [SINCE_50]], "MISSING no_claim"),
    "an expired lease ages out": ([[ACCEPTED, EXPIRED], [], []], "EXPIRED_LEASE lease_expired"),
    "an unknown outcome ages out": ([[ACCEPTED, ended("frozen")], []], "UNVERIFIABLE unrecognised_outcome"),
    "abandoned work ages out": ([[ACCEPTED, ended("abandoned")], []], "MISSING abandoned"),
    "open work leaves": ([OPEN, []], "UNVERIFIABLE left_the_evidence"),
    "open work leaves within the retention": ([OPEN, [SINCE_0], [SINCE_50]], "MISSING vanished"),
    "open work leaves past the retention": ([OPEN, [SINCE_50]], "UNVERIFIABLE left_the_evidence"),
    "its own retention is long": ([[kept_for(100), QUEUED], [SINCE_50]], "MISSING vanished"),
    "its own retention is short": ([[kept_for(99), QUEUED], [SINCE_0]], "UNVERIFIABLE left_the_evidence"),
    "old work loses its entry": ([[*OPEN, SINCE_0], [ACCEPTED, SINCE_0]], "MISSING no_claim"),
    "old work may have been pruned": ([OPEN, [ACCEPTED, SINCE_50]], "UNVERIFIABLE outcome_may_be_pruned"),
    "it may be running": ([OPEN, [ACCEPTED, {"runs_unseen": True}]], "UNVERIFIABLE may_be_running"),
    "it leaves and is listed again": ([OPEN, [], [ACCEPTED]], "MISSING no_claim"),
    "it leaves and comes back": ([OPEN, [], OPEN], "CONSERVED in_queue"),
    "it leaves and ends": ([OPEN, [], [DONE]], "CONSERVED completed"),
    "finished work ages out": ([OPEN, [ACCEPTED, DONE], []], "CONSERVED completed"),
    "a phantom ages out": ([[QUEUED], []], "PHANTOM never_accepted"),
    "a pending phantom ages out": ([[QUEUED, SKEWED], [SKEWED]], None),
    "a phantom is accepted after all": ([[QUEUED], OPEN], "CONSERVED in_queue"),
    "two completions are pruned": ([[ACCEPTED, DONE, EARLIER], [ACCEPTED, DONE], []], "DUPLICATE_STATE finished_twice"),
    "done, running again, done again": ([[ACCEPTED, DONE], [ACCEPTED, RUNNING], [ACCEPTED, DONE]], AGAIN_STANDS),
    "a second lease expires beside the outcome": ([[ACCEPTED, DONE, SECOND_LEASE]], AGAIN_STANDS),
    "a later ending": ([[ACCEPTED, DONE], [ACCEPTED, ended("ok", recorded_at=at(1))]],
        "DUPLICATE_STATE finished_twice"),
    "an ending moves a little": ([[ACCEPTED, DONE], [ACCEPTED, EARLIER]], "CONSERVED completed"),
    "an ending was dated at the cutoff": (
        [[ACCEPTED, ended("done", recorded_at=at(0))], [ACCEPTED, ended("done", recorded_at=at(2))]],
        "CONSERVED completed"
    ),
    "another attempt completes": (
        [[ACCEPTED, ended("done", attempt_id=1)], [ACCEPTED, ended("done", attempt_id=2)]],
        "DUPLICATE_STATE finished_twice"
    ),
    "lost work is accepted again": ([[ACCEPTED], [AGAIN, QUEUED]], "CONSERVED in_queue"),
    "new work takes a lost id": ([[ACCEPTED], [AGAIN, QUEUED, REUSING], [AGAIN, LATER]], "MISSING id_reused"),
    "unacknowledged work leaves": ([[("accepted", {"accepted_at": at(-9), "acknowledged": False}), QUEUED], []], None),
    "an outcome outlives its acceptance": ([[ACCEPTED, DONE], [DONE], [DONE]], "CONSERVED completed"),
    "an entry outlives its acceptance": ([OPEN, [QUEUED]], "CONSERVED in_queue"),
    "an acceptance outlives its outcome": ([[ACCEPTED, FAILED], [ACCEPTED], [ACCEPTED]], "CONSERVED failed"),
    "completed work is open again": ([[ACCEPTED, DONE], [], OPEN], "DUPLICATE_STATE queued_and_terminal"),
    "an old lease is all that is left": ([[ACCEPTED, DONE], [ACCEPTED, EXPIRED]], "CONSERVED completed"),
    "a second run dies": ([[ACCEPTED, DONE], [ACCEPTED, LAPSED]], "DUPLICATE_STATE leased_and_terminal"),
    "a stale lease outlives the outcome": ([[ACCEPTED, LAPSED, DONE], [ACCEPTED, LAPSED]], "CONSERVED completed"),
    "a duplicate entry is removed": ([[ACCEPTED, DONE], OPEN, []], "CONSERVED completed"),
    "completed work is reopened": ([[ACCEPTED, DONE], [*OPEN, REOPENED], OPEN], "CONSERVED in_queue"),
    "failed work is redriven": ([[ACCEPTED, FAILED], OPEN], "CONSERVED in_queue"),
    "a redrive is lost": ([[ACCEPTED, FAILED], OPEN, [ACCEPTED]], "MISSING no_claim"),
    "a redrive fails again and ages out": ([[ACCEPTED, FAILED], OPEN, [ACCEPTED, FAILED], []], "CONSERVED failed"),
    "a redrive is stranded": ([[ACCEPTED, FAILED], [ACCEPTED, STRANDED]], "MISSING stranded"),
    "an id is accepted anew and lost": ([[ACCEPTED, DONE], [AGAIN]], "MISSING no_claim"),
    "an id is used again soon": ([[ACCEPTED, DONE], [AGAIN, QUEUED]], "DUPLICATE_STATE queued_and_terminal"),
    "an id is used again later": ([[ACCEPTED, DONE], [AGAIN, QUEUED, REUSING]], "CONSERVED in_queue"),
    "an id that ended long ago is used again": (
        [[ANCIENT, ended("done", recorded_at=at(-999990))], [AGAIN, EXPIRED]], "EXPIRED_LEASE lease_expired"
    ),
    "an id that waited long is used again soon": (
        [[ANCIENT, QUEUED], [ANCIENT, DONE], [("accepted", {"accepted_at": at(190)}), QUEUED]],
        "DUPLICATE_STATE queued_and_terminal",
    ),
    "a pending loss may have ended": ([[ACCEPTED, SKEWED], [SKEWED | SINCE_50]], "UNVERIFIABLE outcome_may_be_pruned"),
    "a pending loss ages out": ([[ACCEPTED, SKEWED], [SKEWED]], "MISSING no_claim"),
    "a confirmed loss stands": ([[ACCEPTED, SKEWED], [ACCEPTED, SKEWED], [SKEWED | SINCE_50]], "MISSING no_claim"),
}  # fmt: skip


def tell(root, steps):
    for number, (name, (snapshots, _)) in enumerate(STORIES.items()):
        for step in set(steps) & set(range(len(snapshots))):
            stated, ledgers = {}, {}
            for part in snapshots[step]:
                if isinstance(part, dict):
                    stated |= part
                else:
                    ledgers.setdefault(part[0], []).append({"work_id": "j", **part[1]})
            write_evidence(
                root / f"{number}-{step}", [cut(f"{number}-{step}", 100 * step, source=name, **stated)], **ledgers
            )


def check_stories(site):
    found = {
        row[0]: " ".join(row[1:]) for row in site.rows("select source, verdict, reason from {workaudit__verdicts}")
    }
    assert {name: found.get(name) for name in STORIES} == {name: right for name, (_, right) in STORIES.items()}
    statuses = {None: "ok", "CONSERVED": "ok", "UNVERIFIABLE": "unverifiable"}
    assert dict(site.rows("select source, status from {workaudit__source_status}")) == {
        name: statuses.get(right and right.split()[0], "failing") for name, (_, right) in STORIES.items()
    }
    closed = dict(site.rows("select source, resolution from {workaudit__incidents} where closed_at is not null"))
    assert closed == {
        "a pending phantom ages out": "cleared",
        "a phantom is accepted after all": "returned",
        "a duplicate entry is removed": "ended",
        "a stale lease outlives the outcome": "ended",
        "it leaves and comes back": "returned",
        "it leaves and ends": "ended",
        "lost work is accepted again": "redriven",
    }


def test_each_story_in_two_audits(site, tmp_path):
    for steps in ([0], [1, 2, 3]):
        tell(tmp_path / "e", steps)
        site.audit(tmp_path / "e", expect=1)
    check_stories(site)


@pytest.mark.slow
def test_each_story_a_snapshot_at_a_time(duck, tmp_path):
    for step in range(4):
        tell(tmp_path / "e", [step])
        duck.audit(tmp_path / "e", expect=1)
    check_stories(duck)
    assert duck.run("explain", "j", "--source=finished work ages out").out.startswith("CONSERVED  j")


def test_a_standing_finding_is_stored_once_and_shown_at_each_snapshot(duck, tmp_path):
    for batch in (range(20), [20], [21]):
        for number in batch:
            write_snapshot(tmp_path / "e", f"s{number}", number, missing=["a", "b"])
        duck.audit(tmp_path / "e", expect=1)
    counts = {name: duck.rows(f"select count(*) from {{{name}}}")[0][0] for name in (
        "hist_workaudit__owed", "hist_workaudit__rows",
        "workaudit__incidents", "workaudit__findings", "workaudit__finding_rows",
    )}  # fmt: skip
    assert list(counts.values()) == [3, 2, 2, 44, 44], counts


def test_two_systems_without_names_do_not_clear_each_other(duck, tmp_path):
    duck.audit(write_snapshot(tmp_path, "one", 0, fine=[], missing=["lost"]), expect=1)
    out = duck.audit(write_snapshot(tmp_path, "other", 60), expect=1).out
    assert "lost  (no_claim: no longer in the evidence)" in out
    assert "no source is named" in out


def test_a_folder_exported_again_under_its_id_erases_nothing(duck, tmp_path):
    duck.audit(write_snapshot(tmp_path, "latest", 0, missing=["lost"]), expect=1)
    duck.audit(write_snapshot(tmp_path, "latest", 60, fine=["ok", "lost"]), expect=0)
    assert duck.rows("select cutoff_at, work_id from {workaudit__findings}") == [(at(0), "lost")]
    assert duck.rows("select opened_at, closed_at, resolution from {workaudit__incidents}") == [
        (at(0), at(60), "returned")
    ]


def test_what_a_late_snapshot_shows_counts_from_then_on(duck, tmp_path):
    write_snapshot(tmp_path / "e", "s1", 0, fine=["ok", "ended unseen"])
    newest = write_snapshot(tmp_path / "e", "s3", 120)
    duck.audit(tmp_path / "e", expect=3)
    accepted = [{"work_id": name, "accepted_at": at(-600)} for name in ("ok", "ended unseen", "only here")]
    write_evidence(
        tmp_path / "late",
        [cut("s2", 60)],
        accepted=accepted,
        queued=[{"work_id": "ok"}, {"work_id": "only here"}],
        terminal=[{"work_id": "ended unseen", "outcome": "completed", "recorded_at": at(30)}],
    )
    # The newest is then corrected, which must not withdraw what the late one showed.
    for folder in (tmp_path / "late", newest):
        duck.audit(folder, expect=3)
        assert dict(duck.rows("select work_id, reason from {workaudit__verdicts}")) == {
            "ok": "in_queue",
            "ended unseen": "completed",
            "only here": "left_the_evidence",
        }
    counts = "select snapshot_id, queued_count, terminal_count from {workaudit__snapshots} order by 1"
    assert duck.rows(counts) == [("s1", 2, 0), ("s2", 2, 1), ("s3", 1, 0)]


@pytest.mark.slow
def test_a_range_can_be_audited_again(duck, tmp_path):
    for missing, fine in ((["x"], []), ([], ["x"])):
        for day in range(5):
            write_snapshot(tmp_path / "e", f"day{day}", day * 86400, missing=missing, fine=fine)
        duck.audit(tmp_path / "e", expect=len(missing))
    days = "select snapshot_id from {workaudit__findings} order by 1"
    assert len(duck.rows(days)) == 4
    duck.audit(tmp_path / "e", "--again-since", at(86400), expect=0)
    assert duck.rows(days) == [("day0",)]


def test_a_correction_that_is_incoherent_leaves_later_snapshots_whole(duck, tmp_path):
    for number in range(3):
        write_snapshot(tmp_path / "e", f"s{number}", number, missing=["x"])
    duck.audit(tmp_path / "e", expect=1)
    duck.audit(write_snapshot(tmp_path / "e", "s0", 0, missing=["x"], queued_read_at=None), expect=1)
    assert duck.rows("select snapshot_id, first_seen_at from {workaudit__findings} order by 1") == [
        ("s1", at(0)),
        ("s2", at(0)),
    ]
    assert duck.rows("select count(*) from {workaudit__finding_rows}") == [(2,)]


@pytest.mark.parametrize("engine", ["duck", "pg"])
@pytest.mark.slow
def test_task_queue_and_labels_outlive_the_rows_that_state_them(engine, request, tmp_path):
    site, folder = request.getfixturevalue(engine), write_snapshot(tmp_path / "e", "s1", 0)
    (folder / "accepted.csv").write_text(f'work_id,accepted_at,task,Customer\nj,{at(-9)},send,"A ""B"" Ltd"\n')
    (folder / "queued.csv").write_text("work_id,queue,region\nj,mail,eu\n")
    write_snapshot(tmp_path / "e", "s2", 60, **SINCE_0)
    assert "task send, queue mail" in site.audit(tmp_path / "e", "--label=customer", "--label=region", expect=1).out
    for table in ("workaudit__findings", "workaudit__incidents"):
        [(reason, task, queue, labels)] = site.rows(f"select reason, task, queue, labels from {{{table}}}")
        assert (reason, task, queue) == ("vanished", "send", "mail")
        assert json.loads(labels) == {"customer": 'A "B" Ltd', "region": "eu"}
