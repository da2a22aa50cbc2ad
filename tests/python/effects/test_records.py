"""Transcripts and traces as agents leave them: which calls they hold, and which action a finding is about."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import record_traces
from harness import CASES
from workaudit import Guard
from workaudit.evidence.calls import transcripts

AGENTS = CASES / "agents"
TOOL, TOOLS = "--tool=refund=order_id", {"refund": ["order_id"]}
ID, OTHER_ID = "call_Zq81mT4vXk2LbN7cRw5yHd3A", "call_Other0123456789AbCdEfGh"
ARGUMENTS = {"order_id": "o-1"}


def user(text):
    return {"role": "user", "content": text}


def ask(request):
    function = {"name": "refund", "arguments": json.dumps(ARGUMENTS)}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": request, "function": function}]}


def answer(request, text):
    return {"role": "tool", "tool_call_id": request, "content": text}


TWICE = [user("Refund it."), ask(ID), answer(ID, "r-1"), ask(OTHER_ID), answer(OTHER_ID, "r-2")]


@pytest.fixture
def statuses(load, tmp_path):
    def statuses(*lines):
        (tmp_path / "in.json").write_text("\n".join(map(json.dumps, lines)))
        rows, problems = load(tmp_path / "in.json", tools=TOOLS)
        assert problems == []
        assert len({row["loaded_intent"] for row in rows} - {None}) == 1
        return sorted({row["call_id"]: row["status"] for row in rows if row["status"] != "enclosing"}.values())

    return statuses


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "reason", "action"),
    [
        ("two_chats_one_call_id.jsonl", 1, "two_completions", 'order_id="o-1"'),
        ("chats_under_traj.json", 1, "two_completions", 'order_id="o-1"'),
        ("crash_resume_spans.json.gz", 3, "unknown_and_retry", 'order_id="o1"'),
        ("one_arg_spans.json.gz", 3, "unknown_and_retry", 'order_id="o1"'),
    ],
)
def test_a_repeat_is_found_and_named(duck, name, code, reason, action):
    result = duck.run("effects", AGENTS / name, TOOL, "--json")
    [finding] = result.json()["effects"]["duplicates"]
    assert (result.code, finding["reason"], finding["identifying_values"]) == (code, reason, action)
    assert finding["found_in"].startswith(f"file {AGENTS / name}, conversation ")


def test_an_item_that_is_stored_twice_is_one_call(load):
    assert [row["status"] for row in load(AGENTS / "responses_item_stored_twice.json")[0]] == ["completed"]


WRAPPERS = [
    lambda value: {"anything": value, "trial": 1},
    lambda value: {"rows": [{"id": 1, "log": value}]},
    lambda value: {"saved": json.dumps(value)},
]


@settings(max_examples=50)
@given(st.lists(st.sampled_from(WRAPPERS), max_size=4))
def test_messages_are_found_however_they_are_wrapped(wrappers):
    value = TWICE
    for wrapper in wrappers:
        value = wrapper(value)
    [chat] = transcripts.Sequence().add(value)
    assert chat.messages == TWICE


def test_a_message_on_each_line_among_other_lines(statuses):
    lines = [{"sessionId": name, "message": message} for message in TWICE[:3] for name in "ab"]
    assert statuses({"type": "summary", "summary": "Refunds"}, *lines) == ["completed", "completed"]


def test_a_nul_in_a_name_is_spelled_out(load, tmp_path):
    chat = json.dumps([user("Refund it."), ask("c\0")]).replace("refund", "re\\u0000fund")
    (tmp_path / "chat.json").write_text(chat)
    [row], _ = load(tmp_path / "chat.json")
    assert (row["tool_name"], any("\0" in str(value) for value in row.values())) == ("re\\x00fund", False)


def test_a_call_that_is_only_in_a_reply_stored_as_text(statuses):
    reply = json.dumps({"choices": [{"index": 0, "message": ask(OTHER_ID)}]})
    assert statuses({"request": {"messages": TWICE[:3]}, "response": reply}) == ["completed", "running"]


def test_a_history_that_is_cut_or_summed_up_repeats_no_call(statuses):
    whole = [user("Hello."), {"role": "assistant", "content": "Hello."}, *TWICE[:3]]
    later = [whole[2:], whole[3:], [user("They want a refund."), *whole[3:]]]
    requests = [[{"role": "system", "content": f"It is {n} o'clock."}, *one] for n, one in enumerate([whole, *later])]
    assert statuses(*({"messages": messages} for messages in requests)) == ["completed"]


@pytest.mark.parametrize("request_id", [ID, "c1", 1])
def test_two_runs_of_one_prompt_are_told_apart_by_their_thread_or_their_result(statuses, request_id):
    def chat(result, **more):
        return {"messages": [user("Refund it."), ask(request_id), answer(request_id, result)], **more}

    assert statuses(chat("ok", thread_id="a"), chat("ok", thread_id="b")) == ["completed", "completed"]
    assert statuses(chat("r-1"), chat("r-2"), chat("r-2")) == ["completed", "completed"]
    assert statuses(chat("r-1 is on its way to the card"), chat("r-1 ...")) == ["completed"]


@pytest.mark.parametrize(
    "reply",
    [
        {"tool_calls": ask(OTHER_ID)["tool_calls"]},
        {"content": [{"type": "tool_use", "id": OTHER_ID, "name": "refund", "input": ARGUMENTS}]},
    ],
)
def test_a_reply_that_is_kept_without_its_role(statuses, reply):
    assert statuses({"messages": TWICE[:3], "response": json.dumps(reply)}) == ["completed", "running"]


def test_rows_of_a_table_of_messages(statuses):
    rows = [row | {"chat_id": 7, "tool_calls": json.dumps(row.get("tool_calls"))} for row in TWICE]
    assert statuses(*rows) == ["completed", "completed"]


def test_histories_of_langchain(statuses):
    from langchain_core.load import dumpd
    from langchain_core.messages import convert_to_messages, messages_to_dict

    messages = convert_to_messages([message | {"content": message["content"] or ""} for message in TWICE])
    messages[1].content = [{"type": "tool_use", "id": ID, "name": "refund", "input": ARGUMENTS}]
    for saved in (dumpd(messages), messages_to_dict(messages), [message.model_dump() for message in messages]):
        assert statuses({"values": {"messages": saved}}) == ["completed", "completed"]


def test_a_history_of_pydantic_ai(statuses):
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    amounts = ["many", 0, 5]

    def model(messages, _):
        call = amounts and ToolCallPart("refund", ARGUMENTS | {"amount": amounts.pop(0)})
        return ModelResponse([call or TextPart("Done.")])

    def refund(order_id: str, amount: int) -> str:
        if not amount:
            raise ModelRetry("Try again.")
        return "r-1"

    history = Agent(FunctionModel(model), tools=[refund], retries=3).run_sync("Refund it.").all_messages_json()
    assert statuses(json.loads(history)) == ["completed", "error", "no_effect"]


def test_a_history_of_the_agents_sdk_for_javascript(statuses):
    history = [{"type": "message", **user("Refund it.")}]
    for request, text in ((ID, "r-1"), (OTHER_ID, "An error occurred while running the tool.")):
        own = {"callId": request, "name": "refund", "status": "completed"}
        history.append({"type": "function_call", "arguments": json.dumps(ARGUMENTS), **own})
        history.append({"type": "function_call_result", "output": {"type": "text", "text": text}, **own})
    assert statuses({"history": history}) == ["completed", "error"]


def test_exports_of_langfuse(statuses):
    def observation(second, kind, **more):
        time = f"2026-07-27T00:00:0{second}.000Z"
        own = {"id": f"o{second}", "traceId": "t", "type": kind, "startTime": time, "endTime": time}
        return own | {"parentObservationId": "o0" if second else None, "level": "DEFAULT"} | more

    observations = [
        observation(0, "AGENT", name="support"),
        observation(1, "GENERATION", input=TWICE[:1], output=ask(ID)),
        observation(2, "TOOL", name="refund", input=ARGUMENTS, level="ERROR", statusMessage="Timed out"),
        observation(3, "GENERATION", input=TWICE[:3], output=json.dumps(ask(OTHER_ID))),
        observation(4, "TOOL", name="refund", input=json.dumps(ARGUMENTS), output="r-2"),
    ]
    names = {"traceId": "trace_id", "startTime": "start_time", "endTime": "end_time"}
    rows = [{names.get(name, name): value for name, value in one.items()} for one in observations]
    for export in ([{"data": observations, "meta": {}}], [{"id": "t", "observations": observations}], rows):
        assert statuses(*export) == ["completed", "timeout"]


@pytest.mark.parametrize("recorded_by", ["itself", "OpenInference"])
def test_a_guards_replay_under_openai_agents_is_no_second_effect(load, tmp_path, monkeypatch, recorded_by):
    with Guard(tmp_path / "guard.db") as guard:

        @guard.idempotent(key=["invoice_id"])
        def send_invoice(customer_id: int, invoice_id: str) -> str:
            return "ok"

        monkeypatch.setattr(record_traces, "service", lambda _: send_invoice)
        record_traces.openai_agents(tmp_path, ["openinference"])
    name = "openai-agents.jsonl" if recorded_by == "itself" else "openinference-openai-agents.jsonl"
    first = "completed" if recorded_by == "itself" else "replayed"
    assert [row["status"] for row in load(tmp_path / name)[0]][:4] == [first, "replayed", first, "replayed"]


@pytest.mark.slow
def test_values_are_stored_only_when_asked_for_and_only_for_findings(duck, tmp_path):
    single = json.loads(json.dumps(TWICE[:3]).replace("o-1", "o-single").replace(ID, "c1"))
    (chats := tmp_path / "chats.jsonl").write_text(f"{json.dumps(TWICE)}\n{json.dumps(single)}".replace("o-1", "<o-1>"))

    def shown():
        [(incident,)] = duck.rows("select work_id from {workaudit__effect_incidents}")
        assert duck.run("report", "--out", tmp_path / "page.html").code == 0
        explained = duck.run("explain", incident)
        assert (explained.code, "chats.jsonl" in explained.out) == (0, True)
        return "<o-1>" in explained.out, "&lt;o-1&gt;" in (tmp_path / "page.html").read_text()

    assert 'action: order_id="<o-1>"' in duck.run("effects", chats, TOOL).out
    assert shown() == (False, False)
    assert b"<o-1>" not in duck.file.read_bytes()
    duck.run("effects", chats, TOOL, "--show-fields")
    assert shown() == (True, True)
    assert b"o-single" not in duck.file.read_bytes()

    assert duck.run("resolve", "--all", "--source=default", "--by=ops", "--why=reversed").code == 0
    assert duck.run("effects", chats, TOOL).code == 0
    assert duck.table("workaudit__effect_fields") == []


@pytest.mark.slow
def test_a_call_that_was_stored_under_its_id_alone_is_not_counted_again(duck, tmp_path):
    (chat := tmp_path / "chat.json").write_text(json.dumps(TWICE[:3]))
    assert duck.run("effects", chat, TOOL).code == 0
    duck.execute("update {hist_workaudit__calls} set call_id = split_part(call_id, '@', 1)")
    assert duck.run("effects", chat, TOOL).code == 0
    chat.write_text(json.dumps([user("Again."), ask(ID), answer(ID, "r-2")]))
    assert duck.run("effects", chat, TOOL).code == 1
