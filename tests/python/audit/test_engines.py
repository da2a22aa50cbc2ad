"""The suite that every engine must pass."""

import csv
import random
import shutil
from collections import Counter

import reference
from harness import CASES, at, cut, write_evidence, write_snapshot

AWKWARD_IDS = ["7", "007", "Job", "job", "null", "a'b", "a\\", '"q"', "${x}", "{{ x }}", "%s", "é", "e\u0301"]


def random_ledgers(rng):
    """Few values for each column, and those on the edges of the rules."""
    pick = rng.choice
    times = [at(s) for s in (-7200, -3600.000001, -3600, -60, -60, -60, -0.000001, 0, 0.000001, 60)]

    def required(values):
        return None if rng.random() < 0.02 else pick(values)

    def optional():
        return pick([None, pick(times)])

    columns = {
        "accepted": lambda: {"accepted_at": required(times), "acknowledged": pick([None, True, True, False])},
        "queued": lambda: {"enqueued_at": optional(), "available_at": optional()},
        "leased": lambda: {
            "leased_at": optional(),
            "worker_id": pick([None, "w1", "w2"]),
            "lease_expires_at": required([*times[-4:], at(60)]),
        },
        "terminal": lambda: {
            "outcome": required(
                [
                    "completed",
                    "COMPLETED",
                    "failed",
                    "dead_lettered",
                    "Canceled",
                    "cancelled",
                    "x",
                    "SUCCESS",
                    "Timed out",
                    "abandoned",
                ]
            ),
            "recorded_at": required(times),
            "authorized_by": pick([None, "ops"]),
            "reopened_at": pick([None, optional()]),
        },
    }
    ledgers = {name: [] for name in columns}
    for namespace in (None, "a", "a-b"):
        for work_id in [*AWKWARD_IDS, *(f"w{n}" for n in range(120))]:
            for name, values in columns.items():
                for _ in range(pick([0, 1, 1, 1, 1, 2] if name == "accepted" else [0, 0, 0, 0, 1, 1, 2])):
                    attempt = {} if name == "accepted" else {"attempt_id": pick([None, "1", "1", "2"])}
                    ledgers[name].append({"namespace": namespace, "work_id": work_id, **attempt, **values()})
    return ledgers


def test_rule_cases_and_random_evidence(site, tmp_path):
    evidence = tmp_path / "evidence"
    shutil.copytree(CASES / "rules", evidence / "rules")
    with (CASES / "rules.expected.csv").open() as file:
        cases = list(csv.DictReader(file))

    by_reference = {}
    for seed in range(6):
        rng = random.Random(seed)
        ledgers = random_ledgers(rng)
        stirred = {
            name: rng.sample(both := rows + rng.choices(rows, k=len(rows)), len(both)) for name, rows in ledgers.items()
        }
        for name, rows in ((f"random{seed}", ledgers), (f"stirred{seed}", stirred)):
            snapshot = cut(name, source=name, terminal_complete_since=at(-3600) if seed % 2 else None)
            write_evidence(evidence / name, [snapshot], **rows)
            by_reference |= {(name, *key): v for key, v in reference.judge(snapshot, ledgers).items()}
    assert len(Counter(by_reference.values())) == 12, "every verdict, bucket and attention must occur"

    site.audit(evidence, expect=1)

    rows = site.rows("select snapshot_id, namespace, work_id, verdict, bucket, attention from {workaudit__verdicts}")
    verdicts = {row[:3]: row[3:] for row in rows}
    assert len(verdicts) == len(rows)
    assert {key: v for key, v in verdicts.items() if key[0].startswith(("random", "stirred"))} == by_reference
    assert {key: v[:2] for key, v in verdicts.items() if key not in by_reference} == {
        (case["snapshot_id"], case["namespace"], case["work_id"]): (case["verdict"], case["bucket"] or None)
        for case in cases
        if case["work_id"]
    }

    columns = "snapshot_id, verdict, reason, totals_balance, skew_seconds, is_coherent"
    snapshots = {row[0]: row[1:] for row in site.rows(f"select {columns} from {{workaudit__snapshots}}")}
    for case in cases:
        assert snapshots[case["snapshot_id"]][0] == case["snapshot_verdict"], case
    assert snapshots["equal_totals"] == ("MISSING", "no_claim", True, 0, True)
    assert snapshots["terminal_read_early"] == ("UNVERIFIABLE", "skew_above_bound", False, 8, False)
    assert snapshots["truncated_export"][1] == "row_count_differs"
    assert snapshots["all_accepted_after_cutoff"][1] == "all_after_cutoff"
    assert snapshots["two_live_leases"][1] == "two_leases"
    assert snapshots["cancelled_by_nobody"][1] == "unauthorized_cancellation"

    findings = site.rows("select snapshot_id, namespace, work_id, next_step from {workaudit__findings}")
    assert sorted(row[:3] for row in findings) == sorted(
        key for key, (verdict, *_) in verdicts.items() if verdict != "CONSERVED" and snapshots[key[0]][-1]
    )
    assert all(row[3] for row in findings)
    kept = "select snapshot_id, ledger from {workaudit__finding_rows} where work_id is null"
    assert site.rows(kept) == [("row_without_id", "queued")]


def test_history_with_a_late_and_a_corrected_snapshot(site, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    odd = "it's \\ ${x}"
    write_snapshot(first, "s1", 0, missing=["a", "b"], max_skew_seconds=5)
    write_snapshot(first, "s3", 20, missing=["a", "b"], max_skew_seconds=5)
    write_snapshot(first, "t1", 0, missing=["c"], source="t")
    write_snapshot(first, "u1", 0, phantom=[odd], source="u")
    site.audit(first, expect=1)
    assert site.run("acknowledge", odd, "--verdict=PHANTOM", "--by=ops", "--why=known", "--for=1d").code == 0
    assert site.run("resolve", odd, "--by=ops", "--why=a test order").code == 0

    write_snapshot(second, "s2", 10, missing=["a"], fine=["ok", "b"], max_skew_seconds=5)
    shutil.copytree(first / "s3", second / "s3")
    write_snapshot(second, "t1", 0, fine=["ok", "c"], source="t")
    write_snapshot(second, "u1", 0, phantom=[odd], source="u")
    site.audit(second, expect=1)

    findings = """
        select snapshot_id, work_id, first_seen_at, is_confirmed, is_acknowledged
        from {workaudit__findings} order by snapshot_id, work_id"""
    history = [
        ("s1", "a", at(0), False, False),
        ("s1", "b", at(0), False, False),
        ("s2", "a", at(0), True, False),
        ("s3", "a", at(0), True, False),
        ("s3", "b", at(20), False, False),
        ("u1", odd, at(0), True, True),
    ]
    assert site.rows(findings) == history
    assert site.rows("select snapshot_id, verdict, open_count from {workaudit__snapshots} order by 1") == [
        ("s1", "MISSING", 0),
        ("s2", "MISSING", 1),
        ("s3", "MISSING", 1),
        ("t1", "CONSERVED", 0),
        ("u1", "PHANTOM", 0),
    ]

    decided = "select acknowledged_why, resolved_why from {workaudit__incidents} where source = 'u'"
    assert site.rows(decided) == [("known", "a test order")]

    assert "forgotten: 2. Kept: 3." in site.run("prune", "--before", at(60)).out
    assert site.rows(findings) == history[3:]
    kept = "select snapshot_id, work_id, counted_as from {workaudit__finding_rows} order by 1, 2"
    assert site.rows(kept) == [
        ("s3", "a", "acceptance"),
        ("s3", "b", "acceptance"),
        ("u1", odd, "queue_entry"),
    ]
