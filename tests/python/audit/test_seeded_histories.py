"""Seeded histories of windowed exports, against a reference that reads them one by one and forgets nothing."""

import random

import pytest

from harness import Site, at, cut, write_evidence

pytestmark = pytest.mark.slow

ROUNDS, GAP, SOURCES, REUSE_AFTER = 8, 100, 40, 150
FIRST_PRUNED = 3  # After this round no work runs again: a repeat of pruned work looks like new work.
TABLES = ["snapshots", "findings", "finding_rows", "incidents", "source_status", "current_state"]
GRAINS = {
    "source_status": "source",
    "snapshots": "source, snapshot_id, cutoff_at",
    "current_state": "source, namespace",
    "verdicts": "source, snapshot_id, namespace, work_id",
    "findings": "source, snapshot_id, cutoff_at, namespace, work_id",
    "incidents": "source, namespace, work_id, opened_at",
}


def play(seed):
    """Each snapshot as (what it states, {id: (accepted, state, changed)}).

    Even seeds lose nothing, export all open work, and reuse ids. Odd ones also run finished work again.
    """
    rng, is_healthy, jobs, exports = random.Random(seed), seed % 2 == 0, {}, []
    fates = ["queued", "leased", "done", "done"] + ([] if is_healthy else ["lost", "erased", "expired"])
    window, kept = rng.choice([150, 250, 9999]), rng.choice([150, 250])
    states_retention, skew = rng.random() < 0.5, rng.choice([0, 0, 5])
    for now in range(0, ROUNDS * GAP, GAP):
        for job in jobs.values():
            if job["state"] != "done":
                job |= {"state": rng.choice(fates), "changed": now - 10} if rng.random() < 0.6 else {}
            elif is_healthy and now - 20 - job["changed"] > REUSE_AFTER and rng.random() < 0.2:
                job |= {"state": "queued", "accepted": now - 20, "changed": now - 20}
            elif not is_healthy and now <= FIRST_PRUNED * GAP and rng.random() < 0.25:
                job |= {"state": rng.choice(["queued", "leased", "done", "expired"]), "changed": now - 10}
        jobs |= {f"{now}-{n}": {"state": "queued", "accepted": now - 20, "changed": now - 20} for n in range(2)}
        export = {}
        for name, job in jobs.items():
            state = job["state"]
            is_listed = state != "erased" and now - job["accepted"] < window
            if state in ("lost", "erased") or (state == "done" and now - job["changed"] > kept):
                state = None
            if state == "expired" and not is_listed:
                state = None
            if is_listed or state:
                export[name] = (is_listed and job["accepted"], state, job["changed"])
        stated = {"max_skew_seconds": 0 if states_retention else skew, "reuse_after_seconds": REUSE_AFTER}
        if states_retention:
            stated["terminal_complete_since"] = at(now - kept)
        if not is_healthy and now and rng.random() < 0.2:
            stated["queued_read_at"] = None
        exports.append((now, stated, export))
    return exports


def write(root, seed, now, stated, export):
    ledgers = {"accepted": [], "queued": [], "leased": [], "terminal": []}
    for name, (accepted, state, changed) in export.items():
        if accepted:
            ledgers["accepted"].append({"work_id": name, "accepted_at": at(accepted), "task": f"t{name[-1]}"})
        if state == "queued":
            ledgers["queued"].append({"work_id": name})
        elif state == "done":
            ledgers["terminal"].append({"work_id": name, "outcome": "completed", "recorded_at": at(changed)})
        elif state:
            ledgers["leased"].append(
                {"work_id": name, "lease_expires_at": at(now + 9 if state == "leased" else changed)}
            )
    write_evidence(root / f"{seed}-{now}", [cut(f"{seed}-{now}", now, source=str(seed), **stated)], **ledgers)


def reference(exports):
    """{cutoff: {id: verdict}} for the ids that are findings in each coherent snapshot."""
    accepted, completed, ran_twice, last, first_seen_at, seen_at, findings = {}, {}, set(), {}, {}, {}, {}
    for now, stated, export in exports:
        if "queued_read_at" in stated:
            continue
        horizon = stated.get("terminal_complete_since")
        for name in last.keys() | export.keys():
            listed, state, changed = export.get(name, (None, None, None))
            if listed and listed != accepted.get(name, listed):
                del completed[name]
            accepted |= {name: listed} if listed else {}
            before = last.get(name)
            was_kept = horizon and name in seen_at and at(seen_at[name]) >= horizon
            if name in completed and state not in (None, "queued") and (state, changed) != ("done", completed[name]):
                ran_twice.add(name)
            completed |= {name: changed} if state == "done" else {}
            if state:
                first_seen_at[name] = now if before in (None, "gone") else first_seen_at.get(name, now)
                seen_at[name] = now

            if name not in accepted:
                is_confirmed = not stated["max_skew_seconds"] or seen_at[name] > first_seen_at[name]
                last[name] = "PHANTOM" if state or is_confirmed else "gone"
            elif name in ran_twice or (name in completed and state == "queued"):
                last[name] = "DUPLICATE_STATE"
            elif name in completed:
                last[name] = "done"
            elif state:
                last[name] = {"expired": "EXPIRED_LEASE"}.get(state, state)
            elif listed and (not horizon or at(listed) >= horizon or was_kept):
                last[name] = "MISSING"
            elif before in (None, "queued", "leased"):
                last[name] = "MISSING" if was_kept else "UNVERIFIABLE"
        findings[now] = {name: verdict for name, verdict in last.items() if verdict.isupper()}
    return findings


def check(site, histories):
    expected = {str(seed): reference(exports) for seed, exports in histories.items()}
    shown = set(site.rows("select source, cutoff_at from {workaudit__snapshots}"))
    assert set(site.rows("select source, cutoff_at, work_id, verdict from {workaudit__findings}")) == {
        (source, at(now), name, verdict)
        for source, findings in expected.items()
        for now, verdicts in findings.items()
        if (source, at(now)) in shown
        for name, verdict in verdicts.items()
    }
    for table, grain in GRAINS.items():
        assert site.rows(f"select {grain} from {{workaudit__{table}}} group by {grain} having count(*) > 1") == []
    with_rows = "select distinct source, cutoff_at, work_id from {workaudit__%s}"
    assert set(site.rows(with_rows % "finding_rows")) == set(site.rows(with_rows % "findings"))
    statuses = dict(site.rows("select source, status from {workaudit__source_status}"))
    standing = set(site.rows("select source, work_id from {workaudit__incidents} where closed_at is null"))
    for source, findings in expected.items():
        owed = findings[max(findings)]
        assert {name for of, name in standing if of == source} == owed.keys()
        assert not (owed and statuses[source] == "ok"), "green while an id is owed"
        assert int(source) % 2 or statuses[source] == "ok", "a healthy windowed export is green"


def tables(site):
    return {name: site.table(f"workaudit__{name}") for name in TABLES}


@pytest.fixture(scope="module")
def histories():
    played = {seed: play(seed) for seed in range(SOURCES)}
    verdicts = {
        verdict for exports in played.values() for found in reference(exports).values() for verdict in found.values()
    }
    assert verdicts >= {"MISSING", "EXPIRED_LEASE", "UNVERIFIABLE", "DUPLICATE_STATE"}
    return played


def test_in_order_with_kills_and_pruning(duck, tmp_path, histories, kill_before):
    steps = ["endings", "owed", "rows", "namespaces", "snapshots"]
    for turn in range(ROUNDS):
        for seed, exports in histories.items():
            write(tmp_path / "e", seed, *exports[turn])
        with kill_before(f"hist_workaudit__{steps[turn % len(steps)]}"):
            assert duck.run("audit", tmp_path / "e").code == 2
        assert duck.run("audit", tmp_path / "e").code != 2
        check(duck, {seed: exports[: turn + 1] for seed, exports in histories.items()})
        if turn in (FIRST_PRUNED, 5, 6):
            assert duck.run("prune", "--before", at(turn * GAP)).code == 0
    assert (
        duck.rows("select max(cutoff_at) - min(cutoff_at) from {workaudit__snapshots} where source = '0'")[0][0].seconds
        == GAP
    )


@pytest.mark.parametrize("engine", ["duck", "pg"])
def test_late_repeated_and_corrected_snapshots_equal_all_at_once(engine, request, tmp_path, histories):
    site, rng, root = request.getfixturevalue(engine), random.Random(1), tmp_path / "e"
    turns = [[] for _ in range(4)]
    for seed, exports in histories.items():
        for now, stated, export in exports:
            first, second = sorted(rng.sample(range(len(turns)), 2))
            turns[second].append((seed, now, stated, export))
            if rng.random() < 0.3:  # It came before too: the same, or with its outcomes left out.
                wrong = {name: (listed, None, 0) for name, (listed, _, _) in export.items() if listed}
                turns[first].append((seed, now, stated, rng.choice([export, wrong])))
    for turn in turns:
        for snapshot in turn:
            write(root, *snapshot)
        assert site.run("audit", root, "--again-since", at(0)).code != 2
    check(site, histories)

    at_once = Site(tmp_path / "other", {"type": "duckdb", "path": str(tmp_path / "other" / "once.duckdb")})
    at_once.audit(root, expect=1)
    assert tables(site) == tables(at_once)


def test_what_is_resolved_stays_resolved_and_hides_nothing_new(duck, tmp_path, histories):
    lossy = {seed: exports for seed, exports in histories.items() if seed in (1, 3, 5, 7)}
    resolved = {}
    for turn in range(ROUNDS):
        for seed, exports in lossy.items():
            write(tmp_path / "e", seed, *exports[turn])
        assert duck.run("audit", tmp_path / "e").code != 2
        standing = set(duck.rows("select source, work_id from {workaudit__incidents} where closed_at is null"))
        for seed, exports in lossy.items():
            owed = list(reference(exports[: turn + 1]).values())[-1]
            before = resolved.get(seed, {})
            # What a person resolved may stay quiet until it is well again. Nothing else may.
            resolved[seed] = before = {name: verdict for name, verdict in before.items() if name in owed}
            assert owed.keys() - before.keys() <= {name for of, name in standing if of == str(seed)} <= owed.keys()
            if turn == 4 and owed:
                assert duck.run("resolve", "--all", f"--source={seed}", "--by=ops", "--why=looked").code == 0
                resolved[seed] = owed
        if turn == 4:
            duck.run("audit", tmp_path / "e")
            assert duck.rows("select work_id from {workaudit__incidents} where closed_at is null") == []
