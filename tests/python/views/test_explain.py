import re
import subprocess
import sys

import pytest

from harness import ROOT, at, workaudit, write_csv
from workaudit.text import printable, utc
from workaudit.views import words


def test_job_17_is_explained_after_its_files_are_gone(story):
    result = story.run("explain", "17")
    text = " ".join(result.out.split())
    assert result.code == 0
    assert text.startswith("DUPLICATE_STATE 17 (source pgqueuer, namespace default) leased_and_terminal:")
    assert "terminal completed at 2027-01-01T05:47:24.221742Z" in text
    assert "leased valid_lease at 2027-01-01T05:48:02.690558Z, attempt 0, worker 19945de0-" in text
    assert "First found at 2027-01-01T05:48:02.718227Z" in text
    assert "Next: Put the id on a hold" in text


def test_verdicts_since_it_first_went_wrong(story):
    def history(work_id):
        [place] = story.run("explain", work_id, "--json").json()["places"]
        assert place["last_finding"]["first_seen_at"] == utc(at(60))
        return [(spell["verdict"], spell["from"], spell["snapshots"]) for spell in place["history"]]

    start = [("MISSING", utc(at(60)), 1), ("UNVERIFIABLE", utc(at(120)), 1)]
    assert history("lost") == [*start, ("MISSING", utc(at(180)), 2)]
    assert history("healed") == [*start, (None, utc(at(180)), 1), ("CONSERVED", utc(at(240)), 1)]
    healed = story.run("explain", "healed").out
    assert healed.startswith("CONSERVED  healed")
    assert "It was last MISSING" in healed
    assert "Next:" not in healed


def test_an_incoherent_snapshot_does_not_clear_a_finding(story):
    text = story.run("explain", "stranded").out
    assert text.startswith("MISSING  stranded")
    assert "The source is failing" in text
    assert "not read: leased" in text


def test_each_namespace_is_shown_with_findings_first(story):
    def places(*options):
        found = story.run("explain", "twin", "--json", *options).json()["places"]
        return [(place["namespace"], place["now"]["verdict"]) for place in found]

    assert places() == [("b", "MISSING"), ("c", "MISSING"), ("a", "CONSERVED")]
    assert places("--namespace=a") == [("a", "CONSERVED")]


def test_pending_and_attention_are_named(duck_story):
    assert "It is pending" in duck_story.run("explain", "maybe").out
    [(failed,)] = duck_story.rows("select min(work_id) from {workaudit__verdicts} where attention = 'failed'")
    assert "Needs attention (failed)" in duck_story.run("explain", failed).out


def test_every_reason_has_plain_words():
    rule = (ROOT / "models" / "intermediate" / "int_workaudit__disjoint_union.sql").read_text()
    steps = (ROOT / "macros" / "verdicts.sql").read_text()
    reasons = {*re.findall(r"(?:then|else) '([a-z]+_\w+)'", rule), *re.findall(r"'([a-z_]+)': '", steps)}
    assert len(reasons) > 25
    assert reasons - {"one_claim"} <= words.MEANINGS.keys()


def test_the_order_of_verdicts_is_read_from_the_models():
    assert words.FINDINGS[:2] == ("MISSING", "DUPLICATE_STATE")
    assert words.FINDINGS[-1] == "UNVERIFIABLE"


def test_who_has_it_and_when_that_has_ended(own_story, edit):
    def said(work_id):
        return " ".join(own_story.run("explain", work_id).out.split())

    assert "acknowledged by ada until 2099-01-01T00:00:00Z: <i>bank</i> is down" in said("c1")
    assert "resolved by ada: <i>bank</i> is down" in said("r1")
    edit("workaudit__incidents", "update {} set acknowledged_until = '2026-08-01' where work_id = 'c1'")
    edit("workaudit__incidents", "update {} set state = 'open' where work_id = 'c2'")  # Revoked.
    for work_id in ("c1", "c2"):
        assert "acknowledged by ada (<i>bank</i> is down), but that has ended" in said(work_id)


@pytest.mark.slow
def test_the_worker_the_release_the_deadline_and_who_asked_for_it(duck, reader, tmp_path):
    def event(work_id, name, seconds, **more):
        return {"work_id": work_id, "event": name, "at": at(seconds), **more}

    events = [
        *(
            event(name, "enqueued", 0, parent_id=parent)
            for name, parent in {"run": "", "step": "run", "call": "step"}.items()
        ),
        *(event(name, "started", 1, worker_id="w7", release="2027.1.4") for name in ("run", "step", "call")),
        event("run", "completed", 2),
    ]
    write_csv(tmp_path / "log.csv", ["work_id", "event", "at", "parent_id", "worker_id", "release"], events)
    (config := tmp_path / "workaudit.yml").write_text("sources: {agents: {events: log.csv, lease: 1d, deadline: 1m}}")
    duck.audit(config, "--cutoff", utc(at(600)), expect=1)
    text = " ".join(duck.run("explain", "call").out.split())
    assert "missed_deadline: It is accounted for, but it did not end by its deadline." in text
    assert f"last worker w7, release 2027.1.4. Its deadline is {utc(at(60))}" in text
    assert "It was asked for by step, which is MISSED_DEADLINE (missed_deadline)." in text
    assert "That was asked for by run, which is CONSERVED (completed)." in text

    path = tmp_path / "page.html"
    assert duck.run("report", "--out", path).code == 0
    page = reader.open(path.as_uri() + "?verdict=MISSED_DEADLINE&search=call")
    assert "release 2027.1.4, asked for by step" in page.inner_text(".kind")
    assert page.locator(".groups td", has_text="due").locator(".age").get_attribute("data-since") == utc(at(60))


def test_an_unknown_id_is_an_error(duck_story):
    for arguments in (["017"], ["17", "--source=billing"], ["' or true --"]):
        result = duck_story.run("explain", *arguments)
        assert (result.code, result.out) == (2, "")
        assert "Ids are exact text" in result.err


def test_hostile_ids_stay_text(story):
    for work_id in story.hostile_ids:
        text = workaudit("explain", *story.options, "--", work_id).out
        assert text.startswith(f"EXPIRED_LEASE  {printable(work_id)}  (source ")
        assert text.replace("\n", "").isprintable()
        assert "\nCONSERVED" not in text


def test_a_file_is_explained_without_the_slow_imports(duck_story):
    script = "import sys; from workaudit import cli; cli.run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "explain", "17", *duck_story.options]
    words = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "DUPLICATE_STATE" in words
    assert not words & {"dbt", "pandas", "pyarrow", "jinja2", "great_expectations"}
