"""History, confirmation and acknowledgement across runs."""

import random
import shutil

import pytest

from harness import Site, at, write_snapshot

HISTORY = ["workaudit__snapshots", "workaudit__findings", "workaudit__finding_rows"]


@pytest.mark.slow
def test_one_at_a_time_in_any_order_equals_all_at_once(duck, tmp_path):
    rng = random.Random(7)
    rounds, ids = 6, ["a", "b", "c", "d"]
    expected = set()
    for source in ("p", "q", "r", "s"):
        since = {}
        for number, turn in enumerate(rng.sample(range(rounds), rounds)):
            name, seconds, missing = f"{source}{number}", 4 * number, rng.sample(ids, 3)
            skew = {"queued_read_at": at(seconds + (is_skewed := rng.random() < 0.2) * 9)}
            write_snapshot(
                tmp_path / "turns" / str(turn),
                name,
                seconds,
                missing=missing,
                fine=[work_id for work_id in ids if work_id not in missing],
                source=source,
                max_skew_seconds=8,
                **skew,
            )
            if not is_skewed:
                since = {work_id: since.get(work_id, seconds) for work_id in missing}
                expected |= {(name, work_id, at(first), seconds - first > 8) for work_id, first in since.items()}

    for turn in range(rounds):
        shutil.copytree(tmp_path / "turns" / str(turn), tmp_path / "so far" / str(turn))
        assert duck.run("audit", tmp_path / "so far", "--again-since", at(0)).code != 2
    at_once = Site(tmp_path / "other", {"type": "duckdb", "path": str(tmp_path / "other" / "once.duckdb")})
    assert at_once.run("audit", tmp_path / "turns").code != 2

    assert (
        set(duck.rows("select snapshot_id, work_id, first_seen_at, is_confirmed from {workaudit__findings}"))
        == expected
    )
    assert [duck.table(name) for name in HISTORY] == [at_once.table(name) for name in HISTORY]
    assert duck.rows("select max(largest_skew_seconds) from {workaudit__snapshots} where is_newest") == [(9,)]


def test_a_finding_is_pending_until_it_outlasts_the_bound(duck, tmp_path):
    root = tmp_path / "all"
    first = write_snapshot(root, "s1", 0, missing=["lost"], max_skew_seconds=5)
    write_snapshot(root, "s2", 5, missing=["lost"], max_skew_seconds=5)
    assert "lost  (no_claim, pending)" in duck.audit(root, expect=0).out

    (first / "accepted.csv").write_text("an older snapshot is not read again")
    write_snapshot(root, "s3", 5.000001, missing=["lost"], max_skew_seconds=5)
    duck.audit(root, expect=1)

    write_snapshot(
        root, "s4", 9, missing=["new"], fine=["ok", "lost"], max_skew_seconds=5, terminal_complete_since=at(0)
    )
    duck.audit(root, expect=3)
    assert duck.rows("select snapshot_id, verdict, is_confirmed from {workaudit__findings} order by 1") == [
        ("s1", "MISSING", False),
        ("s2", "MISSING", False),
        ("s3", "MISSING", True),
        ("s4", "UNVERIFIABLE", True),
    ]


@pytest.mark.slow
def test_a_finding_keeps_its_age_under_a_fixed_id_and_through_a_prune(duck, tmp_path):
    root = tmp_path / "all"
    for seconds, exit_code in ((0, 3), (9, 1)):
        write_snapshot(root, "live", seconds, missing=["lost"], max_skew_seconds=5, source="fixed id")
        write_snapshot(root, f"s{seconds}", seconds, missing=["lost"], max_skew_seconds=5)
        duck.audit(root, expect=exit_code)
    shutil.rmtree(root / "s0")
    assert "forgotten: 2." in duck.run("prune", "--older-than=1d").out
    duck.audit(root, expect=1)
    assert duck.rows("select snapshot_id, first_seen_at, is_confirmed from {workaudit__findings} order by 1") == [
        ("live", at(0), True),
        ("s9", at(0), True),
    ]


@pytest.mark.slow
def test_an_acknowledgement_covers_one_verdict_for_a_time(duck, tmp_path):
    def acknowledge(work_id, verdict, *options):
        return duck.run("acknowledge", work_id, "--verdict", verdict, "--by=ops", "--why=a test order", *options)

    folder = write_snapshot(tmp_path, "s1", phantom=["x"])
    duck.audit(folder, expect=1)
    assert "No audit has found y" in acknowledge("y", "PHANTOM", "--for=1d").err
    assert "has passed" in acknowledge("x", "PHANTOM", "--until=2026-01-01").err
    assert acknowledge("x", "phantom", "--until=2226-01-01").code == 0
    assert "x  (never_accepted, acknowledged)" in duck.audit(folder, expect=0).out
    assert duck.rows("select verdict from {workaudit__snapshots}") == [("PHANTOM",)]

    write_snapshot(tmp_path / "others", "s2", 5, missing=["x"])
    write_snapshot(tmp_path / "others", "t1", phantom=["x"], source="t")
    duck.audit(tmp_path / "others", expect=1)
    assert duck.rows("select source, verdict from {workaudit__gate} order by 1") == [
        ("default", "MISSING"),
        ("t", "PHANTOM"),
    ]

    assert "--source t" in duck.run("acknowledge", "x", "--by=ops", "--why=known", "--for=1d").err
    assert acknowledge("x", "MISSING", "--for=1d").code == acknowledge("x", "MISSING", "--revoke").code == 0
    assert acknowledge("x", "PHANTOM", "--for=1d").code == 0
    duck.audit(tmp_path / "others", expect=1)
    assert duck.rows("select source from {workaudit__gate}") == [("default",)]


def test_forgetting_is_explicit(duck, tmp_path):
    root = tmp_path / "all"
    write_snapshot(root, "old", 0, missing=["lost"])
    write_snapshot(root, "last_coherent", 5, missing=["lost"])
    write_snapshot(root, "incoherent", 9, queued_read_at=None)
    write_snapshot(root, "retired", source="{{ it's }}")
    duck.audit(root, expect=1)
    kept = "select snapshot_id from {workaudit__snapshots} order by 1"

    assert duck.run("prune").code == 2
    assert duck.run("prune", "--older-than=1d").code == 0
    assert duck.rows(kept) == [("incoherent",), ("last_coherent",), ("retired",)]
    assert duck.run("prune", "--source={{ it's }}").code == 0
    assert duck.rows(kept) == [("incoherent",), ("last_coherent",)]
    duck.audit(write_snapshot(tmp_path, "next", 20, missing=["lost"]), expect=1)
    assert duck.rows("select distinct first_seen_at from {workaudit__findings}") == [(at(0),)]

    assert duck.run("reset", "--yes").code == 0
    assert duck.table("workaudit__verdicts") == []
    assert [duck.table(name) for name in ("hist_workaudit__owed", "hist_workaudit__rows", *HISTORY)] == [[]] * 5
