"""The more snapshots an audit reads, the fewer ids take a shortcut past the rule. The results must agree."""

import random

import pytest

from harness import Site, at, cut, write_csv, write_evidence

ROUNDS, GAP, IDS = 6, 100, 3000
TABLES = ["snapshots", "findings", "finding_rows", "incidents", "verdicts", "endings", "open_work", "daily"]


def random_row(rng, now):
    attempt, when = {"attempt_id": rng.choice([None, "1", "2"])}, at(now - rng.choice([60, 30, 30, -20]))
    lease = {"leased_at": rng.choice([when, when, None]), "worker_id": rng.choice(["a", "b"]), **attempt}
    return rng.choice(
        [
            ("queued", {"enqueued_at": when, **attempt}),
            ("leased", {"lease_expires_at": at(now + rng.choice([-5, -5, 50, 999])), **lease}),
            ("terminal", {"outcome": "completed", "recorded_at": at(now - 25), **attempt}),
            ("terminal", {"outcome": rng.choice(["completed", "failed", "lost"]), "recorded_at": when, **attempt}),
        ]
    )


def write_rounds(root):
    """Each id's rows mostly stay as they were. Now and then they gain one, or are replaced."""
    rng, rows = random.Random(0), {}
    for now in range(0, ROUNDS * GAP, GAP):
        ledgers = {"accepted": [], "queued": [], "leased": [], "terminal": []}
        for number in range(IDS * (now + GAP) // (ROUNDS * GAP)):
            if number not in rows:
                acceptance = ("accepted", {"accepted_at": at(now - 90), "task": f"t{number % 3}"})
                rows[number] = [acceptance] * (rng.random() < 0.95) + [random_row(rng, now)]
            if (luck := rng.random()) < 0.15:
                rows[number] = [*rows[number], random_row(rng, now)]
            elif luck < 0.4:
                kept = rows[number][: rng.choice([0, 1, 1, 1, 1])]
                rows[number] = kept + [random_row(rng, now)] * (rng.random() < 0.7)
            for ledger, row in rows[number]:
                ledgers[ledger].append({"work_id": number, **row})
        yield write_evidence(root / str(now), [cut(str(now), now, terminal_complete_since=at(-GAP))], **ledgers)


@pytest.mark.parametrize("in_a_run", [1, 2])
def test_snapshots_in_several_runs_give_what_they_give_at_once(duck, tmp_path, in_a_run):
    for written, _ in enumerate(write_rounds(tmp_path / "e"), 1):
        if written % in_a_run == 0:
            duck.audit(tmp_path / "e", expect=1)
    at_once = Site(tmp_path / "other", {"type": "duckdb", "path": str(tmp_path / "other" / "once.duckdb")})
    at_once.audit(tmp_path / "e", expect=1)
    for name in TABLES:
        # An ending does not remember who held the tries before it.
        rows = f"select columns(name -> name <> 'worker_id') from {{workaudit__{name}}}"
        in_turns, together = (set(site.rows(rows)) for site in (duck, at_once))
        assert in_turns
        assert in_turns == together, name


def test_two_outcomes_in_one_snapshot_do_not_make_up_for_none_in_another(duck, tmp_path):
    accepted = [{"work_id": "job", "accepted_at": at(-90)}]
    outcome = {"work_id": "job", "outcome": "completed", "recorded_at": at(-30)}
    write_evidence(tmp_path / "e/a", [cut("a")], accepted=accepted)
    twice = [outcome, outcome | {"attempt_id": 2}]
    write_evidence(tmp_path / "e/b", [cut("b", GAP)], accepted=accepted, terminal=twice)
    duck.audit(tmp_path / "e", expect=1)
    assert duck.rows("select verdict, reason from {workaudit__verdicts}") == [("DUPLICATE_STATE", "finished_twice")]


def random_log(rng, completion):
    """Each job is accepted at 0. Most then complete last, after any events at all, near in time or far."""
    words = ["enqueued", "started", "started", "heartbeat", "retried", "failed", "paused", "cancelled", "dead"]
    words += ["rendered", "absent", "unanswered", "stalled", "reopened", "worker_lost", completion]
    for work_id in range(IDS):
        steps = [(rng.choice(words), rng.choice([100, 480, 499, 500])) for _ in range(rng.randrange(5))]
        attempts = rng.choice([[None], ["1", "2", "2", None], ["9", "10"], ["a", "b"]])
        for event, second in [("accepted", 0), *steps, (completion, rng.choice([490, 500, 500, 500]))]:
            who = {"attempt_id": rng.choice(attempts), "worker_id": rng.choice(["a", "a", "a", "b"])}
            yield {"work_id": work_id, "event": event, "occurred_at": at(second), **who}


@pytest.mark.parametrize("completion", ["completed", "finished"])
def test_a_log_read_at_once_gives_what_the_rule_gives(duck, tmp_path, completion):
    """An id that was open at an earlier audit takes no shortcut."""
    rows, log = list(random_log(random.Random(0), completion)), tmp_path / "log.csv"
    (config := tmp_path / "workaudit.yml").write_text("sources: {log: {events: log.csv}}")
    write_csv(log, rows[0], [row for row in rows if row["event"] == "accepted"])
    duck.audit(config, "--cutoff", at(1).isoformat(), expect=0)
    write_csv(log, rows[0], rows)
    at_once = Site(tmp_path / "other", {"type": "duckdb", "path": str(tmp_path / "other" / "once.duckdb")})
    for site in (duck, at_once):
        site.audit(config, "--cutoff", at(600).isoformat(), expect=1)
    for query in [
        "select work_id, verdict, reason, attention from {workaudit__verdicts}",
        "select * exclude (revision, replaces) from {hist_workaudit__endings}",
    ]:
        assert set(duck.rows(query)) == set(at_once.rows(query))
