"""What `workaudit audit` prints and returns."""

import shutil
import sys

import pytest

from bench.evidence import expected_counts
from bench.evidence import write_snapshot as generate
from harness import CASES, ROOT, at, cut, process, workaudit, write_evidence, write_snapshot
from workaudit.evidence import load


@pytest.mark.slow
def test_a_real_pgqueuer_export(duck):
    [snapshot] = duck.audit(CASES / "pgqueuer", "--json", expect=1).json()["snapshots"]
    assert [(finding["verdict"], finding["work_id"]) for finding in snapshot["findings"]] == [
        ("MISSING", "420"),
        ("MISSING", "431"),
        ("DUPLICATE_STATE", "17"),
        ("PHANTOM", "9001"),
        *(("EXPIRED_LEASE", str(number)) for number in range(406, 410)),
    ]
    assert (snapshot["conserved_count"], snapshot["attention_count"], snapshot["totals_balance"]) == (448, 5, True)

    text = duck.audit(CASES / "pgqueuer", expect=1)
    for part in ("cutoff 2027-01-01T05:48:02.718227Z (", "Totals balance", "420  (no_claim)", "Next: ", "5 failed"):
        assert part in text.out
    assert "dbt" not in text.out + text.err
    assert duck.rows("select count(*) from {hist_workaudit__owed} where had_incident") == [(8,)], (
        "the first audit's were swept"
    )


def test_the_summary_is_short_safe_and_spots_lookalikes(duck, tmp_path):
    missing = ["\x1b[2Jx\nExit 0", "Job", "7", "here", *(f"lost-work-number-{n}" for n in range(30))]
    folder = write_evidence(
        tmp_path / "e",
        [cut("s")],
        accepted=[{"work_id": work_id, "accepted_at": at(-1)} for work_id in missing]
        + [{"work_id": "later", "accepted_at": at(1)}],
        queued=[{"work_id": "job"}, {"work_id": "7.0"}, {"work_id": "here", "namespace": "other"}],
    )
    out = duck.audit(folder, expect=1).out
    assert r"\x1b[2Jx\nExit 0  (no_claim)" in out
    assert "and 24 more" in out
    assert "1 left out" in out
    for difference in ("letter case", "namespace", "a trailing .0"):
        assert f"only by {difference}: 1." in out


def test_four_files_need_a_stated_cut(duck, tmp_path):
    folder = write_snapshot(tmp_path, "export")
    (folder / "snapshots.csv").unlink()
    assert "--cutoff TIME" in " ".join(duck.audit(folder, expect=3).out.split())
    assert "1 conserved: 1 queued" in duck.audit(folder, "--cutoff", "2026-07-27 05:30+05:30", expect=0).out
    assert duck.rows("select source, cutoff_at from {workaudit__snapshots} where is_newest") == [("export", at(0))]

    assert "all_after_cutoff" in duck.audit(folder, "--cutoff", "2026-07-26", "--source=x", expect=3).out

    (folder / "queued.csv").write_text("snapshot_id,work_id\nnamed,ok\n")
    assert duck.run("load", folder, "--cutoff", at(0), "--source", "shop").code == 0
    assert duck.rows("select snapshot_id, source from {workaudit_raw__snapshots}") == [("named", "shop")]
    assert "Leave out --cutoff" in duck.audit(write_snapshot(tmp_path, "s"), "--cutoff", at(0), expect=2).err


@pytest.mark.slow
def test_the_policy_and_the_attention_limits_are_settings(duck, tmp_path):
    outcomes = ["It's Done", "expired", "completed"]
    folder = write_evidence(
        tmp_path / "e",
        [cut("s")],
        accepted=[{"work_id": work_id, "accepted_at": at(-99)} for work_id in [*outcomes, "waiting"]],
        queued=[{"work_id": "waiting", "enqueued_at": at(-61)}],
        terminal=[{"work_id": outcome, "outcome": outcome, "recorded_at": at(0)} for outcome in outcomes],
    )
    policy = """workaudit_terminal_policy: {"IT'S done": {}, expired: {needs_attention: true}}"""
    duck.audit(folder, "--vars", f"{{{policy}, workaudit_starved_after_seconds: 60}}", expect=3)
    assert duck.rows("select work_id, reason, attention from {workaudit__verdicts} order by 1") == [
        ("It's Done", "it's done", None),
        ("completed", "unrecognised_outcome", None),
        ("expired", "expired", "expired"),
        ("waiting", "in_queue", "starved"),
    ]
    mistyped = "workaudit_terminal_policy: {cancelled: {needs_authorisation: true}}"
    assert "may only set needs_authorization" in duck.audit(folder, "--vars", mistyped, expect=2).err


@pytest.mark.parametrize("shape", ["outage", "retry storm"])
@pytest.mark.slow
def test_parquet_read_where_it_lies(duck, tmp_path, monkeypatch, shape):
    monkeypatch.setattr(load, "LINK_FROM_BYTES", 0)
    monkeypatch.setattr("workaudit.views.summary.read.CROWDED", 5000)
    generate(tmp_path / "e", 20_000, shape)
    [snapshot] = duck.audit(tmp_path / "e", "--json", expect=1).json()["snapshots"]
    assert expected_counts(20_000, shape).items() <= snapshot.items()
    assert len(snapshot["findings"]) == 6 + min(snapshot["missing_count"], 1000)

    # The tables need neither the evidence nor the warehouse's first name.
    shutil.rmtree(tmp_path / "e")
    renamed = duck.file.rename(tmp_path / "renamed.duckdb")
    query = "select (select count(*) from workaudit__verdicts), (select count(*) > 0 from workaudit__finding_rows)"
    script = f"import duckdb; print(duckdb.connect({str(renamed)!r}).sql({query!r}).fetchall())"
    assert process("python", "-c", script).out == "[(20002, True)]\n"


@pytest.mark.slow
def test_the_fixture_script_passes():
    done = process("python", ROOT / "scripts" / "run_fixture.py")
    assert (done.code, done.out.split()[-1]) == (0, "PASS"), done.err


def test_an_argument_that_the_locale_cannot_decode_is_refused():
    result = workaudit("explain", "fäk".encode().decode("ascii", "surrogateescape"))
    assert result.code == 2
    assert result.err.startswith("error: An argument is not text in this locale.")


def test_help_imports_nothing_heavy():
    heavy = "{'dbt', 'duckdb', 'pyarrow', 'pandas'} & set(sys.modules)"
    done = process("python", "-c", f"import sys, workaudit.cli; workaudit.cli.run(['--help']); print({heavy})")
    assert done.out.endswith("set()\n"), done.out + done.err


@pytest.mark.parametrize("crash", [lambda *_: 1 / 0, lambda *_: sys.exit(0)])
def test_a_crash_is_neither_a_finding_nor_a_pass(monkeypatch, tmp_path, crash):
    monkeypatch.setattr("workaudit.audit.run.audited", crash)
    assert workaudit("audit", tmp_path).code == 2
