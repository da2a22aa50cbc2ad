"""Traces and transcripts as a source of work."""

import gzip
import json

import duckdb
import pytest

from harness import CASES
from scripted_agents import SECRET, apart, trace
from workaudit.evidence.calls.work import events_in

AGENTS = CASES / "agents"


def standing(*paths):
    """The last event of each call, after the tasks of the calls around it."""
    with duckdb.connect() as db:
        events = sorted((event for event in events_in(db, paths) if event.work_id), key=lambda one: one.occurred_at)
    assert SECRET not in repr(events)
    last = {event.work_id: event for event in events}
    callers = {name: f"{event.task}/" for name, event in last.items()}
    return sorted(f"{callers.get(event.parent_id, '')}{event.task} {event.event}" for event in last.values())


@pytest.fixture(params=["OpenInference", "pydantic-ai", pytest.param("OpenLLMetry", marks=pytest.mark.slow)])
def traced(request, tmp_path):
    """Play the scripted agent under a real instrumentation, and give all the files so far."""
    paths = []

    def traced(asks, resumes=False):
        paths.append(tmp_path / f"{len(paths)}.jsonl")
        arguments = request.param, str(paths[-1]), asks, resumes
        if request.param == "OpenLLMetry":  # It cannot be taken out of a process again.
            assert apart(f"trace{arguments}").returncode == 0
        else:
            trace(*arguments)
        return paths

    return traced


def test_a_healthy_run_waits_for_approval_and_then_ends(traced, load):
    asks = ["look", "broken", "delegate", "refund"]
    waiting = standing(*traced(asks))
    assert "refund paused" in waiting
    assert {line.split()[1] for line in waiting} <= {"paused", "completed", "failed"}
    paths = traced(asks, resumes=True)
    ended = ["broken failed", "delegate completed", "delegate/look completed", "look completed", "refund completed"]
    assert standing(*paths) == ended
    refunds = [row["status"] for row in load(*paths)[0] if row["tool_name"] == "refund"]
    assert [status for status in refunds if status not in ("enclosing", "no_effect")] == ["completed"]


# OpenLLMetry wraps the middleware that drops the call, and so disables it.
@pytest.mark.parametrize("traced", ["OpenInference", "pydantic-ai"], indirect=True)
def test_a_call_that_its_run_left_behind(traced):
    assert standing(*traced(["dropped"])) == ["dropped unanswered"]


def test_only_a_call_that_the_chat_went_past_is_unanswered():
    ended = ["delegate unanswered", "refund completed", "refund failed", "refund paused"]
    assert standing(AGENTS / "unanswered_calls.json") == ended


def test_a_killed_run_holds_its_call_until_it_is_resumed(tmp_path):
    whole = gzip.decompress((AGENTS / "crash_resume_spans.json.gz").read_bytes()).decode()
    (killed := tmp_path / "killed.json").write_text("\n}\n".join(whole.split("\n}\n")[:2]) + "\n}\n")
    assert standing(killed) == ["refund started"]
    assert standing(killed, AGENTS / "crash_resume_spans.json.gz") == ["refund completed"]


def test_a_hand_off_that_the_sdk_ignores_is_unanswered(tmp_path):
    chat = [{"role": "user", "content": "Go."}]
    chat += [{"type": "function_call", "call_id": name, "name": name, "arguments": "{}"} for name in "ab"]
    texts = {"b": "Multiple handoffs detected, ignoring this one.", "a": '{"assistant": "a"}'}
    chat += [{"type": "function_call_output", "call_id": name, "output": text} for name, text in texts.items()]
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    assert standing(tmp_path / "chat.json") == ["a completed", "b unanswered"]
