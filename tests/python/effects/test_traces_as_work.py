"""Traces and transcripts as a source of work."""

import gzip
import json
import os
import re

import duckdb
import pytest

import record_traces
from harness import CASES
from scripted_agents import SECRET, THREAD, UNRECORDED, apart, confirm, mail, tool_graph, trace
from workaudit.errors import EvidenceError
from workaudit.evidence.calls.work import events_in

AGENTS = CASES / "agents"


def standing(*paths, **options):
    """The last event of each call, after the tasks of the calls around it."""
    with duckdb.connect() as db:
        events = [event for event in events_in(db, paths, **options) if event.work_id]
    events.sort(key=lambda one: one.occurred_at)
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
@pytest.mark.parametrize("ask", ["dropped", "patched"])
def test_a_call_that_its_run_left_behind(traced, load, ask):
    assert standing(*(paths := traced([ask]))) == [f"{ask} unanswered"]
    assert [row["status"] for row in load(*paths)[0]] == ["unknown"]


@pytest.mark.parametrize("traced", ["OpenInference", "pydantic-ai", "OpenAI Agents"], indirect=True)
def test_a_call_of_a_helper_that_is_cancelled(traced):
    assert standing(*traced(["impatient"])) == ["impatient completed", "impatient/look unanswered"]


@pytest.mark.parametrize("traced", ["OpenAI Agents"], indirect=True)
def test_a_call_that_openai_agents_holds_for_approval(traced):
    assert standing(*traced(["look", "refund"])) == ["look completed", "refund paused"]
    assert standing(*traced(["look", "refund"], resumes=True)) == ["look completed", "refund completed"]


@pytest.mark.parametrize("traced", ["OpenInference", "pydantic-ai"], indirect=True)
def test_a_new_turn_leaves_a_waiting_call_unanswered(traced, tmp_path):
    [held] = traced(["refund"])
    later = traced([])[-1]
    if "gen_ai.conversation.id" in held.read_text():
        first, second = (re.search(r'conversation.id", [^}]*', path.read_text())[0] for path in (held, later))
        later.write_text(later.read_text().replace(second, first))
    assert standing(held, later) == ["refund unanswered"]


def test_a_tool_that_interrupts_makes_its_neighbour_run_again_and_can_be_left_waiting(tmp_path):
    from langgraph.types import Command
    from openinference.instrumentation.langchain import LangChainInstrumentor

    def traced(tools, second):
        with record_traces.recording(path := tmp_path / "spans.jsonl", LangChainInstrumentor()):
            graph = tool_graph(UNRECORDED, tools).with_config(max_concurrency=1)
            for given in ({"messages": ["Go."]}, second):
                graph.invoke(given, THREAD)
        return path

    with duckdb.connect() as db:
        events = list(events_in(db, [traced([mail, confirm], Command(resume="yes"))]))
    assert [one.event for one in events if one.task == "mail"] == ["accepted", "completed", "started", "completed"]
    assert standing(traced([confirm], {"messages": ["Never mind."]})) == ["confirm paused", "confirm unanswered"]


def test_a_session_that_lost_its_results_and_kept_the_final_reply(tmp_path):
    call = {"type": "function_call", "call_id": "a", "name": "charge", "arguments": "{}"}
    words = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Paid."}]}
    for items, expected in (([words, call], "charge paused"), ([call, words], "charge unanswered")):
        (tmp_path / "session.json").write_text(json.dumps([{"role": "user", "content": "Go."}, *items]))
        assert standing(tmp_path / "session.json") == [expected]


def test_only_a_call_that_the_chat_went_past_is_unanswered():
    ended = ["delegate unanswered", "refund completed", "refund failed", "refund paused"]
    assert standing(AGENTS / "unanswered_calls.json") == ended


def test_a_killed_run_holds_its_call_until_it_is_resumed(tmp_path):
    whole = gzip.decompress((AGENTS / "crash_resume_spans.json.gz").read_bytes()).decode()
    (killed := tmp_path / "killed.json").write_text("\n}\n".join(whole.split("\n}\n")[:2]) + "\n}\n")
    assert standing(killed) == ["refund started"]
    assert standing(killed, AGENTS / "crash_resume_spans.json.gz") == ["refund completed"]


def test_an_unfinished_last_line_waits_only_while_its_file_grows(tmp_path):
    line = json.dumps(json.loads((AGENTS / "unanswered_calls.json").read_text()))
    (path := tmp_path / "chats.jsonl").write_text(f"{line}\n{line[:50]}")
    assert standing(path, is_live=True) == standing(AGENTS / "unanswered_calls.json")
    os.utime(path, (0, 0))
    with pytest.raises(EvidenceError, match="line 2: is not valid JSON"):
        standing(path, is_live=True)


def test_a_placeholder_in_a_transcript_is_no_answer(tmp_path):
    chat = [{"role": "user", "content": "Go."}]
    texts = {
        "a": '{"assistant": "a"}',
        "b": "Multiple handoffs detected, ignoring this one.",
        "c": "Tool not executed - a final result was already processed.",
        "d": "[gateway] missing tool result in session history",
        "e": "Tool was interrupted.",
        "f": "The order was cancelled.",
    }
    chat += [{"type": "function_call", "call_id": name, "name": name, "arguments": "{}"} for name in texts]
    chat += [{"type": "function_call_output", "call_id": name, "output": text} for name, text in texts.items()]
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    assert standing(tmp_path / "chat.json") == [
        "a completed",
        *(f"{name} unanswered" for name in "bcde"),
        "f completed",
    ]


@pytest.mark.parametrize("case", [str.lower, str.title, str.upper])
def test_roles_may_have_any_case_and_a_call_with_no_name_has_no_task(tmp_path, case):
    def asks(request, name):
        return {"role": case("assistant"), "tool_calls": [{"id": request, "function": {"name": name}}]}

    answer = {"role": case("tool"), "tool_call_id": "1", "content": "paid"}
    chat = [asks("1", "pay"), answer, asks("2", None), {"role": case("user"), "content": "Well?"}]
    (path := tmp_path / "chat.json").write_text(json.dumps(chat))
    with duckdb.connect() as db:
        endings = {(event.task, event.event) for event in events_in(db, [path]) if event.attempt_id}
    assert endings == {("pay", "completed"), (None, "unanswered")}
