"""What real frameworks and instrumentations record, in each shape that it is saved in."""

import base64
import gzip
import json

import pytest

import record_traces
from guard.scripted import langchain_run
from harness import CASES, ROOT, process
from workaudit import Guard

TRACES = CASES / "traces"
EXPORTED = ROOT / "examples" / "invoice" / "traces.jsonl"
TOOLS = {"send_invoice": ["customer_id", "invoice_id"]}
TOOL = "--tool=send_invoice=customer_id,invoice_id"


def story(rows):
    """The statuses of each intent's calls."""
    intents = {}
    for row in (row for row in rows if row["status"] != "enclosing"):
        intents.setdefault(row["loaded_intent"], []).append(row["status"])
    assert None not in intents
    return [" ".join(statuses) for statuses in intents.values()]


@pytest.mark.slow
def test_live_frameworks(load, tmp_path):
    # OpenLLMetry cannot be taken out of a process again.
    recorded = process("python", record_traces.__file__, tmp_path, "langgraph", "openai_agents")
    assert recorded.code == 0, recorded.err
    twice, retried = "completed completed", "error completed"
    assert {path.name: story(load(path, tools=TOOLS)[0]) for path in tmp_path.iterdir()} == {
        "openinference-langgraph.jsonl": [twice, retried, "completed"],
        "openllmetry-langgraph.jsonl": [twice, retried, "completed"],
        "chat-completions.json": [twice, "unknown completed", "completed"],
        "openai-agents.jsonl": [twice, retried, "unknown completed"],
        "openllmetry-openai-agents.jsonl": [twice, retried, "unknown completed"],
        # It records nothing of a run that is resumed.
        "openinference-openai-agents.jsonl": [twice, retried, "unknown"],
        "responses.json": [twice, retried, "completed"],
    }


def test_googles_adk(load):
    rows, _ = load(TRACES / "adk-schema-1.jsonl.gz", tools=TOOLS)
    assert story(rows) == ["completed completed", "error completed", "completed"]
    rows, _ = load(TRACES / "adk-schema-2.jsonl.gz", tools=TOOLS)
    assert [row["arguments"] for row in rows] == [None] * 5, "it no longer records them on spans"


@pytest.mark.slow
def test_each_sample_has_one_confirmed_duplicate(duck):
    for path in sorted(set(TRACES.iterdir()) - set(TRACES.glob("adk-*"))):
        result = duck.run("effects", path, TOOL, f"--source={path.name}", "--json")
        found = [row for row in result.json()["effects"]["duplicates"] if row["source"] == path.name]
        assert (result.code, [(row["verdict"], row["call_count"]) for row in found]) == (1, [("CONFIRMED", 2)])
        assert found[0]["identifying_values"] == 'customer_id=42, invoice_id="INV-7"'
    assert b"INV-7" not in duck.file.read_bytes()


def spans_of(batches):
    return [
        span for batch in batches for one in batch["resourceSpans"] for s in one["scopeSpans"] for span in s["spans"]
    ]


def tempo(batches):
    for span in spans_of(batches):
        for name in {"traceId", "spanId", "parentSpanId"} & set(span):
            span[name] = base64.b64encode(bytes.fromhex(span[name])).decode()
    return {"batches": [resource for batch in batches for resource in batch["resourceSpans"]]}


def jaeger(batches):
    spans = [
        {
            "traceID": span["traceId"].lstrip("0"),
            "spanID": span["spanId"],
            "operationName": span["name"],
            "references": [{"refType": "CHILD_OF", "spanID": span["parentSpanId"]}] if "parentSpanId" in span else [],
            "startTime": (start := int(span["startTimeUnixNano"]) // 1000),
            "duration": int(span["endTimeUnixNano"]) // 1000 - start,
            "tags": [{"key": one["key"], "value": max(one["value"].values())} for one in span.get("attributes", [])]
            + [{"key": "error", "value": span.get("status", {}).get("code") == 2}]
            + [{"key": "otel.status_description", "value": span.get("status", {}).get("message", "")}],
        }
        for span in spans_of(batches)
    ]
    return {"data": [{"traceID": spans[0]["traceID"], "spans": spans, "processes": {}}], "errors": None}


def renamed(old, new):
    return lambda batches: json.loads(json.dumps(batches).replace(old, new))


SHAPES = {
    "array": lambda batches: batches,
    "tempo": tempo,
    "tempo v2": lambda batches: {"trace": {"resourceSpans": tempo(batches)["batches"]}},
    "jaeger": jaeger,
    "jaeger v3": lambda batches: {"result": {"resourceSpans": tempo(batches)["batches"]}},
    "before OTLP 0.15": renamed('"scopeSpans"', '"instrumentationLibrarySpans"'),
    "names of the proto": renamed('"resourceSpans"', '"resource_spans"'),
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_calls(load, tmp_path, shape, indent):
    batches = [json.loads(line) for line in EXPORTED.read_text().splitlines()]
    (tmp_path / "export.json").write_text(json.dumps(SHAPES[shape](batches), indent=indent))
    rows, problems = load(tmp_path / "export.json", EXPORTED, tools=TOOLS)
    calls = [(row["call_id"], row["started_at"], row["status"], row["loaded_intent"]) for row in rows]
    assert (problems, len(calls), len(set(calls))) == ([], 10, 5)


def test_old_and_new_lines_in_one_file(load, tmp_path):
    first, *rest = EXPORTED.read_text().splitlines(keepends=True)
    (tmp_path / "a").write_text(first + "".join(rest).replace("scopeSpans", "instrumentationLibrarySpans"))
    assert len(load(tmp_path / "a")[0]) == 5


def test_anthropics_messages(load, tmp_path):
    messages = [{"role": "user", "content": "Bill them."}]
    for number, is_error in enumerate([True, False, None]):
        request = f"toolu_01A09q90qw90lq917835lq{number}"
        use = {"type": "tool_use", "id": request, "name": "send_invoice", "input": record_traces.REQUESTS[0]}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": "Sending."}, use]})
        if is_error is not None:
            result = {"type": "tool_result", "tool_use_id": request, "content": "in_1", "is_error": is_error}
            messages.append({"role": "user", "content": [result]})
    (tmp_path / "request.json").write_text(json.dumps({"model": "m", "messages": messages}))
    (tmp_path / "lines.jsonl").write_text("\n".join(map(json.dumps, messages)))
    for path in tmp_path.iterdir():
        assert story(load(path, tools=TOOLS)[0]) == ["error completed running"]


def test_a_log_of_requests_repeats_no_call(load, tmp_path):
    messages = json.loads(gzip.decompress((TRACES / "chat-transcript.jsonl.gz").read_bytes()))["messages"]
    (tmp_path / "log.jsonl").write_text("\n".join(json.dumps({"messages": messages[:n]}) for n in (1, 3, 5, 7)))
    rows, _ = load(tmp_path / "log.jsonl")
    assert (len(rows), len({row["call_id"] for row in rows})) == (6, 3)
    requests = [request["id"] for message in messages for request in message.get("tool_calls") or ()]
    assert all(any(request in row["call_id"] for row in rows) for request in requests)


def request_for(request):
    function = {"name": "send_invoice", "arguments": json.dumps(record_traces.REQUESTS[0])}
    return {"role": "assistant", "tool_calls": [{"id": request, "function": function}]}


def answer_to(request, content):
    return {"role": "tool", "tool_call_id": request, "content": content}


@pytest.mark.parametrize("ids", [("call_First0123456789AbC", "call_Second0123456789Ab"), ("call_0", "call_0")])
@pytest.mark.parametrize("is_listed_too", [False, True])
def test_a_call_in_a_logged_reply_counts_once(load, tmp_path, ids, is_listed_too):
    messages, lines = [{"role": "user", "content": "Bill them."}], []
    for request in ids:
        reply = request_for(request) | {"content": None, "refusal": None}
        logged = messages + [reply] * is_listed_too
        choices = [{"index": 0, "message": reply}, {"index": 1, "message": request_for("call_NotTaken0123456789")}]
        asked = {"messages": logged} if is_listed_too else {"request": {"messages": logged}}
        lines.append(json.dumps(asked | {"response": {"choices": choices}, "metadata": {"expected": request_for("x")}}))
        messages += [request_for(request), answer_to(request, "in_1")]
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    calls = {}
    for row in load(tmp_path / "log.jsonl", tools=TOOLS)[0]:
        calls.setdefault(row["call_id"], []).append(row["status"])
    assert sorted(map(sorted, calls.values())) == [["completed", "running"], ["running"]]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "send_invoice", "input": {}}}]},
        {"role": "model", "parts": [{"functionCall": {"name": "send_invoice", "args": {}}}]},
    ],
)
def test_a_call_of_an_unknown_format_is_not_passed_over(load, tmp_path, message):
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "Bill them."}, message]))
    rows, _ = load(tmp_path / "chat.json", tools=TOOLS)
    assert [(row["tool_name"], row["status"]) for row in rows] == [("send_invoice", "not_understood")]


def test_two_runs_of_one_prompt_are_two_calls_whatever_their_answers_say(load, tmp_path):
    answer = answer_to("call_0", "send_invoice sent 41. The check was not run, as asked")
    chats = [{"messages": [request_for("call_0") | {"timestamp": time}, answer]} for time in (1, 2)]
    chats[1]["response"] = {"output": [{"type": "mcp_call", "name": "send_invoice"}]}
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, chats)))
    calls = {row["call_id"]: row["status"] for row in load(tmp_path / "log.jsonl", tools=TOOLS)[0]}
    assert sorted(calls.values()) == ["completed", "completed", "not_understood"]


def test_json_of_an_unknown_format_is_told_what_is_read(duck, tmp_path):
    (tmp_path / "chat.json").write_text('[{"from": "human", "value": "Bill them."}]')
    result = duck.run("effects", tmp_path / "chat.json", TOOL)
    assert result.code == 2
    assert "holds no spans or messages of a known format" in result.err


def test_the_guards_refusal_in_a_transcript_is_no_effect(load, tmp_path):
    with Guard(tmp_path / "guard.db") as guard:

        @guard.idempotent(key=["invoice"], on_refusal=str)
        def send_invoice(invoice, amount):
            return "in_1"

        answers = [send_invoice("a", 5), send_invoice("a", 6), [{"type": "text", "text": send_invoice("A", 5)}]]
    chat = [message for answer in answers for message in (request_for("call_0"), answer_to("call_0", answer))]
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    assert story(load(tmp_path / "chat.json", tools=TOOLS)[0]) == ["completed no_effect no_effect"]


def test_the_guards_replay_in_a_transcript_is_no_second_effect(load, tmp_path):
    from langchain_core.tools import tool

    send = tool("send_invoice", description="Send.")(lambda invoice: "in_1")
    told = langchain_run(
        send, [{"invoice": "a"}] * 2, middleware=[Guard.in_memory().langchain({send.name: ["invoice"]})]
    )
    chat = [message for answer in told for message in (request_for("call_0"), answer_to("call_0", answer.content))]
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    assert story(load(tmp_path / "chat.json", tools=TOOLS)[0]) == ["completed replayed"]


def test_what_gave_no_call_is_named(duck, tmp_path):
    def write(name, *spans):
        listed = [
            {"traceId": "t", "spanId": span_id, "name": title, "startTimeUnixNano": 1785110400 * 10**9}
            | {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]}
            for span_id, title, attributes in spans
        ]
        (tmp_path / "in" / name).write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}))

    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "notes.md").write_text("Not evidence.")
    node = ("c", "send_invoice", {"openinference.span.kind": "CHAIN"})
    write("web.json", ("a", "POST /send_invoice", {}), ("b", "query", {"db.name": "x"}), node)
    write("odd.json", ("d", "ai.toolCall", {"ai.toolCall.name": "send_invoice"}), ("e", "tool: send_invoice", {}))

    result = duck.run("effects", tmp_path / "in", TOOL)

    assert result.code == 3, result.err
    said = " ".join(result.out.split())
    assert f"Nocallcamefrom:{tmp_path}/in/notes.md,{tmp_path}/in/web.json" in "".join(said.split())
    assert "(span_not_understood) calls (2 from 2026-07-27T00:00:00Z): t/d, t/e" in said
    assert "read: 2, with 5 rows. Rows left out: 3 spans that are no tool call." in said
