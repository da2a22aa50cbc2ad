"""What the audit of effects remembers from one run to the next."""

import json
import os
import random
import time

import pytest

from harness import at, write_csv, write_snapshot
from workaudit.warehouse import open_warehouse

TOOL = "--tool=send=id"
NAMES = ["source", "tool_name", "call_id", "started_at", "ended_at", "status", "arguments", "receipt_id"]


def call(number, status="completed", id="a", **columns):
    stated = {"call_id": f"c{number}", "started_at": at(number), "arguments": json.dumps({"id": id, "n": number})}
    return {"tool_name": "send", "status": status, **stated, **columns}


def write(path, cases):
    write_csv(path, NAMES, [one | {"source": source} for source, calls in cases.items() for one in calls])
    return path


def decide(site, command, source, *options):
    result = site.run(command, "c1", f"--source={source}", "--by=ops", "--why=refunded", *options)
    assert result.code == 0, result.err


def incidents(site):
    found = {}
    for source, *rest in site.rows(
        "select source, work_id, verdict, state, resolution from {workaudit__effect_incidents} order by opened_at"
    ):
        found.setdefault(source, []).append(" ".join(filter(None, rest)))
    return found


@pytest.mark.slow
def test_incidents_over_three_exports(site, tmp_path):
    twice, retried = [call(1), call(2)], [call(1, "timeout", ended_at=at(2)), call(3)]
    reused, again = [call(1), call(2, call_id="c1", id="b")], ["c1 CONFIRMED closed resolved", "c1 CONFIRMED open"]
    # What each export holds, and the incidents after the last.
    stories = {
        "aged out": (twice, [], [], ["c1 CONFIRMED open"]),
        "repeat of a forgotten call": ([call(1)], [], [call(2)], ["c1 CONFIRMED open"]),
        "near repeat": ([call(1)], [call(2, id="A ")], [], ["c2 POSSIBLE open"]),
        "overlapping exports": ([call(1)], [call(1), call(2, id="b")], [call(2, id="b")], None),
        "corrected": (retried, [call(1, "no_effect", ended_at=at(9))], retried, ["c1 POSSIBLE closed corrected"]),
        "proved": (retried, [call(1, receipt_id="r1")], [call(1, "running")], ["c1 CONFIRMED open"]),
        "second receipt": ([call(1, receipt_id="a")], [call(1, receipt_id="b")], [], ["c1 CONFIRMED open"]),
        "replay of another effect": (
            *([call(1, receipt_id="a")], [], [call(2, "replayed", receipt_id="b")]),
            ["c1 POSSIBLE open"],
        ),
        "given twice after all": (
            *([call(1)], [call(1, arguments='{"id": "a", "id": "b"}')], []),
            ["field_given_twice UNVERIFIABLE open"],
        ),
        "redacted later": (twice, [call(1, id="***"), call(2, id="***")], [], ["c1 CONFIRMED open"]),
        "id reused": ([call(1)], [call(2, call_id="c1")], [], ["call_id_reused UNVERIFIABLE open"]),
        "id reused, old export": (reused[:1], reused[1:], reused[:1], ["call_id_reused UNVERIFIABLE open"]),
        "id reused, half aged out": (reused, reused[1:], reused[:1], ["call_id_reused UNVERIFIABLE open"]),
        "id mended": (
            *(reused[:1], reused[1:], [call(1), call(2, id="b")]),
            ["call_id_reused UNVERIFIABLE closed corrected"],
        ),
        "resolved reuse": (reused, reused[1:], reused, ["call_id_reused UNVERIFIABLE closed resolved"]),
        "resolved reuse, then again": (
            *(reused, reused, [*reused, call(3, "timeout", call_id="c1")]),
            ["call_id_reused UNVERIFIABLE closed resolved", "call_id_reused UNVERIFIABLE open"],
        ),
        "blind": ([call(1, arguments="")], [call(2)], [], ["arguments_not_recorded UNVERIFIABLE open"]),
        "mended": ([call(1, "fine")], [call(1)], [], ["unrecognised_status UNVERIFIABLE closed corrected"]),
        "acknowledged": (twice, twice, [], ["c1 CONFIRMED acknowledged"]),
        "acknowledged, then proved": (retried, [call(4)], [], ["c1 CONFIRMED open"]),
        "resolved": (twice, twice, twice, ["c1 CONFIRMED closed resolved"]),
        "resolved, then again": (twice, twice, [call(3)], again),
        "resolved, then a third effect": ([*twice, call(3, "running")], [], [call(3)], again),
        "resolved, then one for another": (
            *(retried, [call(3, "no_effect"), call(4, "timeout")], []),
            ["c1 POSSIBLE closed resolved", "c1 POSSIBLE open"],
        ),
        "resolved near repeat, then a retry": (
            *([call(0, id="A"), call(1)], [call(2, "timeout")], []),
            ["c1 POSSIBLE closed resolved", "c1 POSSIBLE open"],
        ),
        "resolved, then one less": ([*twice, call(3)], [call(3, "no_effect")], [], again[:1]),
    }
    rng = random.Random(0)
    stream = [call(n, id=rng.randrange(150)) for n in range(120)]
    windows = [stream[:50], stream[30:90], stream[85:]]

    def audit(number):
        cases = {source: story[number] for source, story in stories.items()} | {"random": windows[number]}
        result = site.run("effects", write(tmp_path / "calls.csv", cases), TOOL, "--json")
        assert result.code == 1, result.err
        return {row["source"]: row for row in result.json()["effects"]["duplicates"]}

    first = audit(0)
    decide(site, "acknowledge", "acknowledged", "--for=1d")
    decide(site, "acknowledge", "acknowledged, then proved", "--for=1d", "--verdict=POSSIBLE")
    for source in (source for source in stories if source.startswith("resolved")):
        assert (
            site.run("resolve", first[source]["work_id"], f"--source={source}", "--by=ops", "--why=refunded").code == 0
        )
    audit(1)
    last = audit(2)

    found = incidents(site)
    by_id = {}
    for one in stream:
        by_id.setdefault(json.loads(one["arguments"])["id"], []).append(one["call_id"])
    assert sorted(found.pop("random")) == sorted(f"{ids[0]} CONFIRMED open" for ids in by_id.values() if len(ids) > 1)
    assert found == {source: story[3] for source, story in stories.items() if story[3]}
    assert {"resolved", "corrected", "mended"}.isdisjoint(last)
    assert last["proved"]["opened_at"] == first["proved"]["opened_at"], "it pages once"
    assert last["repeat of a forgotten call"]["call_ids"] == "c1, c2"
    who = "select distinct acknowledged_by, resolved_why from {workaudit__effect_incidents}"
    assert set(site.rows(who)) == {(None, None), ("ops", None), (None, "refunded")}
    stored = "select source, count(*) from {%s} where source in ('random', 'resolved') group by 1 order by 1"
    assert site.rows(stored % "hist_workaudit__calls") == [("random", 120), ("resolved", 2)]
    assert site.rows(stored % "hist_workaudit__effects")[1] == ("resolved", 1)

    assert site.run("prune", "--before", at(1000).isoformat()).code == 0
    repeats = sum(len(ids) for ids in by_id.values() if len(ids) > 1)
    assert site.rows(stored % "hist_workaudit__calls") == [("random", repeats), ("resolved", 2)]
    assert site.run("prune", "--source=random").code == 2, "its incidents are open"
    assert site.run("resolve", "--all", "--source=random", "--by=ops", "--why=retired").code == 0
    assert site.run("prune", "--source=random").code == 0
    assert incidents(site) == found
    assert site.run("reset", "--yes").code == 0
    with open_warehouse(site.location) as warehouse:
        assert not warehouse.has("hist_workaudit__calls")


@pytest.mark.slow
def test_other_fields_judge_the_calls_again(duck, tmp_path):
    cases = {"read again": [call(1), call(2)], "half aged out": [call(1), call(2)]}
    assert duck.run("effects", write(tmp_path / "calls.csv", cases), TOOL).code == 1
    cases["half aged out"].pop(0)
    duck.run("effects", write(tmp_path / "calls.csv", cases), "--tool=send=id,n")
    assert incidents(duck) == {"read again": ["c1 CONFIRMED closed corrected"], "half aged out": ["c1 CONFIRMED open"]}
    duck.run("effects", tmp_path / "calls.csv", TOOL)
    assert incidents(duck)["read again"][1:] == ["c1 CONFIRMED open"]

    decide(duck, "resolve", "read again")
    duck.execute("update {workaudit_raw__acknowledgements} set resolved_at = resolved_at + interval 1 day")
    duck.run("effects", tmp_path / "calls.csv", TOOL)
    assert incidents(duck)["read again"][1:] == ["c1 CONFIRMED open"], "a resolution that is dated ahead waits"


@pytest.mark.slow
def test_a_placeholder_that_was_stored_as_a_receipt_hides_no_repeat(duck, tmp_path):
    stored, exported = ({"shop": [call(n, receipt_id=receipt) for n in (1, 2)]} for receipt in ("r", "0"))
    assert duck.run("effects", write(tmp_path / "calls.csv", stored), TOOL).code == 0
    duck.execute("update {hist_workaudit__calls} set receipt_id = '0'")
    assert duck.run("effects", write(tmp_path / "calls.csv", exported), TOOL).code == 1
    assert incidents(duck) == {"shop": ["c1 CONFIRMED open"]}


@pytest.mark.slow
def test_calls_that_are_loaded_for_the_users_own_dbt_run(duck, tmp_path, monkeypatch):
    variables = json.dumps({"workaudit_write_tools": {"send": ["id"]}})
    (project := tmp_path / "dbt_project.yml").write_text(f"vars: {variables}")
    monkeypatch.chdir(tmp_path)
    for exported in ([call(1)], [call(3, id="A")]):
        folder = write_snapshot(tmp_path / "evidence", "s1")
        write(folder / "tool_calls.csv", {"shop": exported})
        assert duck.run("load", folder).code == 0
        project.unlink(missing_ok=True)  # From now on the last run says which fields they are.
        built = duck.dbt("build", "--select=tag:workaudit_effects", "--vars", variables)
        assert built.code == (exported[0]["call_id"] == "c3"), built.out
    assert incidents(duck) == {"shop": ["c3 POSSIBLE open"]}


@pytest.mark.slow
def test_a_tool_in_another_spelling_is_judged_however_it_was_loaded(duck, tmp_path):
    folder = write_snapshot(tmp_path / "evidence", "s1")
    write(folder / "tool_calls.csv", {"early": [call(1), call(2, tool_name="Send")]})
    assert duck.run("load", folder).code == 0
    variables = json.dumps({"workaudit_write_tools": {"send": ["id"]}})
    assert duck.dbt("build", "--select=tag:workaudit_effects", "--vars", variables).code == 1
    late = write(tmp_path / "calls.csv", {"late": [call(1), call(2, tool_name="Send")]})
    assert duck.run("effects", late, TOOL).code == 1
    assert incidents(duck) == {"early": ["c1 CONFIRMED open"], "late": ["c1 CONFIRMED open"]}


@pytest.mark.slow
def test_a_job_answers_for_its_own_calls_and_reads_old_files_once(duck, tmp_path):
    old = write(tmp_path / "billing" / "monday.csv", {"billing": [call(1)]})
    os.utime(old, (time.time() - 86400,) * 2)
    assert duck.run("effects", old.parent, TOOL).code == 0
    write(old.with_name("tuesday.csv"), {"billing": [call(2), call(2)]})
    result = duck.run("effects", old.parent, TOOL)
    said = "read: 1, with 2 rows. Rows left out: 1 exported again. Files not read: 1 audited before."
    assert (result.code, said in result.out) == (1, True), result.out

    other = write(tmp_path / "mail" / "calls.csv", {"": [call(1)]})
    result = duck.run("effects", other, "--source=mail", TOOL)
    assert (result.code, "Open incidents of other sources: 1" in result.out) == (0, True)

    for path in old.parent.iterdir():
        path.unlink()
    write_snapshot(old.parent, "s1")
    assert "send, source billing  (two_completions)" in duck.audit(old.parent, expect=1).out
