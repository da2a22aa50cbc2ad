"""A source's status, and that the exit code, the dbt tests, the summary, `explain` and the page all follow it."""

import shutil
from datetime import UTC, datetime

import pytest

from harness import T0, at, cut, write_evidence, write_snapshot

HOUR, DAY = 3600, 86400
STATUS = "select source, status from {workaudit__source_status}"


@pytest.fixture
def now(duck):
    duck.minds_age = True
    return round((datetime.now(UTC) - T0).total_seconds())


def page(site, tmp_path):
    headline = site.run("report", "--out", tmp_path / "page.html").out
    return headline, (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_a_source_goes_stale_by_its_own_rhythm(duck, now, tmp_path):
    ages = {
        "one recent": ([24 * HOUR], "ok"),
        "two old": ([26 * HOUR, 25.5 * HOUR], "stale"),
        "hourly": ([4.5 * HOUR, 3.5 * HOUR, 2.5 * HOUR], "ok"),
        "hourly, dead": ([5.5 * HOUR, 4.5 * HOUR, 3.5 * HOUR], "stale"),
        "each minute": ([720, 660, 600], "ok"),
        "each minute, dead": ([1080, 1020, 960], "stale"),
        "weekly": ([24 * DAY, 17 * DAY, 10 * DAY], "ok"),
        "a little ahead": ([-200], "ok"),
        "ahead": ([60, -400 - HOUR], "unverifiable"),
    }
    for name, (seconds, _) in ages.items():
        for age in seconds:
            write_snapshot(tmp_path / "e", f"{name} {age}", now - age, source=name)
    duck.audit(tmp_path / "e", expect=3)
    assert dict(duck.rows(STATUS)) == {name: status for name, (_, status) in ages.items()}
    duck.audit(tmp_path / "e", "--max-age=1h", expect=3)
    assert {name for name, status in duck.rows(STATUS) if status == "ok"} == {
        "each minute",
        "each minute, dead",
        "a little ahead",
    }


@pytest.mark.slow
def test_a_dead_collector_is_stale_everywhere(duck, now, tmp_path):
    folder = write_snapshot(tmp_path, "s", now - 90 * DAY)
    out = duck.audit(folder, expect=3).out
    assert out.startswith("UNVERIFIABLE")
    assert "The source is stale since" in out
    assert "The source is stale since" in duck.run("explain", "ok").out
    assert " is stale" in page(duck, tmp_path)[0]
    assert duck.rows("select verdict, is_failing from {workaudit__current_state}") == [("UNVERIFIABLE", True)]
    assert duck.dbt("build").code == 1
    assert duck.statuses()["workaudit_no_unverifiable_evidence"] == "fail"

    duck.audit(folder, "--max-age=off", expect=0)
    (folder / "snapshots.csv").unlink()
    duck.audit(folder.rename(tmp_path / "typed"), "--cutoff", at(0), expect=0)


@pytest.mark.slow
def test_an_export_dated_ahead_never_supersedes_a_true_one(duck, now, tmp_path):
    write_snapshot(tmp_path / "e", "ahead", now + 5 * HOUR, fine=["ok", "lost"])
    assert "cutoff_ahead" in duck.audit(tmp_path / "e", expect=3).out
    write_snapshot(tmp_path / "e", "true", now, missing=["lost"])
    duck.audit(tmp_path / "e", expect=1)

    # As if the clock had since caught up with it.
    duck.execute(f"update {{hist_workaudit__snapshots}} set cutoff_at = '{at(now + 1)}' where is_ahead")
    write_snapshot(tmp_path / "e", "ahead", now + 1, fine=["ok", "lost"])
    duck.audit(tmp_path / "e", expect=1)


@pytest.mark.slow
def test_a_run_answers_for_the_sources_that_it_held(duck, tmp_path):
    mine = tmp_path / "mine"
    gone = write_snapshot(mine, "g", missing=["lost"], source="gone")
    write_snapshot(mine, "h", source="here")
    duck.audit(mine, expect=1)
    shutil.rmtree(gone)
    assert "lost  (no_claim)" in duck.audit(mine, expect=1).out
    out = duck.audit(write_snapshot(tmp_path, "theirs", source="theirs"), expect=0).out
    assert "do not decide this run: gone (failing), here (ok)." in out

    assert "still owes 1 id" in duck.run("prune", "--source=gone").err
    assert "still owes 1 id" in duck.run("prune", "--snapshot=g").err
    assert duck.run("resolve", "--all", "--source=gone", "--by=ops", "--why=retired").code == 0
    duck.audit(mine, expect=0)
    assert duck.run("prune", "--source=gone").code == 0
    assert dict(duck.rows(STATUS)) == {"here": "ok", "theirs": "ok"}


@pytest.mark.slow
def test_a_pending_finding_needs_a_second_cut_and_then_warns(duck, tmp_path):
    write_snapshot(tmp_path / "e", "s1", 0, missing=["maybe"], max_skew_seconds=5)
    assert "second_cut_needed" in duck.audit(tmp_path / "e", expect=3).out
    write_snapshot(tmp_path / "e", "s2", 60, fine=["ok", "maybe"], missing=["new"], max_skew_seconds=5)
    duck.audit(tmp_path / "e", expect=0)
    assert duck.rows("select status, since, pending_incidents from {workaudit__source_status}") == [
        ("pending", at(0), 1)
    ]
    built = duck.dbt("build")
    assert (built.code, duck.statuses()["workaudit_nothing_is_pending"]) == (0, "warn")
    assert "pending: source default: MISSING no_claim, 1 id(s): new" in built.out


@pytest.mark.slow
def test_unreadable_evidence_turns_the_page_amber_until_it_is_mended(duck, tmp_path):
    duck.audit(folder := write_snapshot(tmp_path, "export"), expect=0)
    (folder / "leased.csv").write_text("work_id,lease_expires_at\nx,soon\n")
    duck.audit(folder, expect=2)
    headline, html = page(duck, tmp_path)
    assert "could not reach or read" in headline
    assert "leased.csv, line 2" in html
    duck.audit(write_snapshot(tmp_path, "export"), expect=0)
    assert "Every accepted id is accounted for" in page(duck, tmp_path)[0]


@pytest.mark.slow
def test_findings_stay_through_an_incoherent_cut_and_dbt_names_them(duck, tmp_path):
    write_snapshot(tmp_path / "e", "s1", 0, missing=["\x1b[2J", *map(str, range(10001, 10010))], source="billing")
    write_snapshot(tmp_path / "e", "s2", 60, source="billing", queued_read_at=None)
    duck.audit(tmp_path / "e", expect=1)
    assert "10 open incidents in billing" in page(duck, tmp_path)[0]
    assert duck.rows("select status, since, doubt, last_verified_at from {workaudit__source_status}") == [
        ("failing", at(0), "ledger_not_read", at(0))
    ]
    out = duck.dbt("build").out
    assert "source billing: MISSING no_claim, 10 id(s): ?[2J, 10001, 10002, 10003, 10004, .... Next: " in out
    assert "source billing: UNVERIFIABLE ledger_not_read (not read: queued)" in out


@pytest.mark.slow
def test_attention_names_its_ids_and_its_kinds_warn_apart(duck, tmp_path):
    outcomes = {"a": "SUCCESS", "b": "Succeeded", "c": "CANCELLED by 1001", "d": "TIMEOUT"}
    ledgers = {
        "accepted": [{"work_id": name, "accepted_at": at(-9000)} for name in [*outcomes, "slow"]],
        "leased": [{"work_id": "slow", "leased_at": at(-8000), "lease_expires_at": at(9)}],
        "terminal": [{"work_id": name, "outcome": word, "recorded_at": at(0)} for name, word in outcomes.items()],
    }
    out = duck.audit(write_evidence(tmp_path / "e", [cut("s")], **ledgers), expect=0).out
    assert "Needs attention: 1 overdue (slow)" in out
    assert "Needs attention: 1 failed (d)" in out
    assert duck.dbt("build").code == 0
    warned = {name for name, status in duck.statuses().items() if status == "warn"}
    assert warned == {"workaudit_nothing_is_overdue", "workaudit_nothing_needs_attention"}

    ledgers["terminal"][0]["outcome"] = "Shipped"
    assert (
        "a  (unrecognised_outcome: shipped)"
        in duck.audit(write_evidence(tmp_path / "e", [cut("s")], **ledgers), expect=3).out
    )
    ledgers["terminal"][0]["outcome"] = "abandoned"
    assert "a  (abandoned" in duck.audit(write_evidence(tmp_path / "e", [cut("s")], **ledgers), expect=1).out
    accepting = "workaudit_terminal_policy: {completed: {}, cancelled: {}, failed: {}, abandoned: {}}"
    duck.audit(tmp_path / "e", "--vars", accepting, expect=0)
