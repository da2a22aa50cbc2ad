"""Agents' work, from the framework to the verdict."""

import gzip
import json
import signal
import time

import pytest
import yaml

from harness import CASES, ROOT, process
from live_queues.base import wait_for
from scripted_agents import FRAMEWORKS, apart, play
from watcher import PATIENCE_SECONDS, watcher
from webhook import webhook

pytestmark = pytest.mark.slow
AGENTS = CASES / "agents"
HEALTHY = ["look", "broken", "delegate", "refund"]


def audit(site, folder, *options, **sources):
    (folder / "workaudit.yml").write_text(yaml.safe_dump({"sources": sources}))
    result = site.run("audit", folder / "workaudit.yml", *options)
    assert result.code != 2, result.out + result.err
    return result.code


def open_incidents(site):
    found = {}
    listed = "select source, task, verdict from {workaudit__incidents} where closed_at is null order by task"
    for source, task, verdict in site.rows(listed):
        found.setdefault(source, []).append(f"{task} {verdict}")
    return found


def audit_stores(site, folder, names, *options):
    time.sleep(5)  # The cutoff is 2 seconds ago, and a lease lasts 2 more.
    return audit(site, folder, *options, **{name: {"events": f"{name}/events"} for name in names})


def test_a_wait_is_well_a_kill_is_named_and_a_resumed_run_closes_it(duck, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in FRAMEWORKS:
        for resumes in (False, True):
            play(name, tmp_path / name, HEALTHY, resumes=resumes, streams=True)
        play(name, tmp_path / name, ["refund"])
    assert audit_stores(duck, tmp_path, FRAMEWORKS) == 0

    for name in FRAMEWORKS:
        killed = apart(f"play({name!r}, {str(tmp_path / name)!r}, ['refund'], resumes=True)", DIE="1")
        assert killed.returncode == -signal.SIGKILL
    with webhook() as hook:
        assert audit_stores(duck, tmp_path, FRAMEWORKS, "--notify", hook.url) == 1
        assert len(hook.take()) == len(FRAMEWORKS), "one dead process is one message"
    expired = {name: ["boss EXPIRED_LEASE", "refund EXPIRED_LEASE"] for name in FRAMEWORKS}
    assert open_incidents(duck) == expired | {"a2a": ["a2a EXPIRED_LEASE"]}
    assert duck.rows("select count(distinct worker_id) from {workaudit__incidents}") == [(len(FRAMEWORKS),)]
    parents = "select work_id from {workaudit__incidents} where task = 'boss' order by 1"
    assert duck.rows("select parent_id from {workaudit__incidents} where task = 'refund' order by 1") == duck.rows(
        parents
    )
    [(call, run), *_] = duck.rows("select work_id, parent_id from {workaudit__incidents} where task = 'refund'")
    assert run in duck.run("explain", call).out

    for name in FRAMEWORKS:
        play(name, tmp_path / name, ["refund"], resumes=True)
    assert audit_stores(duck, tmp_path, FRAMEWORKS) == 0
    assert open_incidents(duck) == {}


def test_a_cancelled_helper_a_dropped_call_and_a_second_resume_are_named(duck, tmp_path):
    expected = {}
    for name in FRAMEWORKS:
        for ask, tasks in {"impatient": ["helper", "look"], "dropped": ["dropped"]}.items():
            play(name, tmp_path / f"{name}-{ask}", [ask])
            expected[f"{name}-{ask}"] = [f"{task} MISSING" for task in (["a2a"] if name == "a2a" else tasks)]
    expected["pydantic_ai-dropped"].insert(0, "boss MISSING")  # Its caller left the run too.
    for name in ("openai_agents", "pydantic_ai"):
        for resumes in (False, True, True):
            play(name, tmp_path / name, ["refund"], resumes=resumes)
        expected[name] = ["boss DUPLICATE_STATE", "refund DUPLICATE_STATE"]
    assert audit_stores(duck, tmp_path, expected) == 1
    assert open_incidents(duck) == expected


def test_a_transcript_is_audited_with_no_config_and_as_it_grows(duck, tmp_path):
    chat = json.loads((AGENTS / "unanswered_calls.json").read_text())
    (path := tmp_path / "chat.json").write_text(json.dumps(chat))
    assert "as traces or transcripts" in duck.audit(path, expect=1).out
    assert duck.rows("select task, verdict, reason from {workaudit__incidents}") == [
        ("delegate", "MISSING", "unanswered")
    ]
    assert duck.rows("select count(*) from {workaudit__verdicts} where attention is not null") == [(1,)]

    answers = [{"role": "tool", "tool_call_id": request, "content": "re_2"} for request in ("c4", "c3")]
    path.write_text(json.dumps(chat + answers))
    duck.audit(path, expect=0)


def test_a_watch_tells_of_a_run_that_is_killed_and_resumed_in_its_spans(tmp_path):
    def export(spans):
        (tmp_path / "next").write_text(spans)
        (tmp_path / "next").replace(tmp_path / "spans.json")

    whole = gzip.decompress((AGENTS / "crash_resume_spans.json.gz").read_bytes()).decode()
    whole = whole.replace("2027-01-02T", "2026-07-27T")
    export("\n}\n".join(whole.split("\n}\n")[:2]) + "\n}\n")
    (tmp_path / "workaudit.yml").write_text(yaml.safe_dump({"sources": {"agents": {"traces": "spans.json"}}}))
    with webhook() as hook, watcher(tmp_path, "workaudit.yml", "--every=1s", "--notify", hook.url) as watch:
        wait_for(lambda: hook.received, PATIENCE_SECONDS)
        export(whole)
        wait_for(lambda: len(hook.received) > 1, PATIENCE_SECONDS)
        watch.wait_for_cycles(2)
        assert hook.titles == ["1 EXPIRED_LEASE in agents, task refund", "Over: EXPIRED_LEASE in agents, task refund"]


def test_a_log_whose_payloads_hold_messages_is_still_a_log(duck, tmp_path):
    payload = {"messages": [{"role": "user", "content": "Go."}]}
    row = {"job_id": "j1", "event": "completed", "ts": "2026-07-27T00:00:00Z", "payload": payload}
    (tmp_path / "jobs.jsonl").write_text(json.dumps(row) + "\n")
    assert "as an event log" in duck.audit(tmp_path / "jobs.jsonl", expect=0).out


def test_the_states_of_a2a_tasks_need_no_mapping(duck, tmp_path):
    (tmp_path / "tasks.csv").write_text((AGENTS / "a2a_tasks.csv").read_text().replace("2027-01-02T", "2026-07-27T"))
    duck.audit(tmp_path / "tasks.csv", expect=1)
    verdicts = dict(duck.rows("select work_id, verdict from {workaudit__verdicts}"))
    assert [verdicts[name] for name in ("done", "ask", "rej", "lost")] == ["CONSERVED"] * 3 + ["EXPIRED_LEASE"]
    assert verdicts["never"] != "CONSERVED"


def test_the_fleet_example():
    result = process("python", ROOT / "examples" / "fleet" / "run.py")
    for shown in (
        "transfer_to_shipping",
        "unanswered",
        "count_stock",
        "EXPIRED_LEASE",
        'order_id="o-1042"',
        "POSSIBLE",
    ):
        assert shown in result.out, result.out + result.err
