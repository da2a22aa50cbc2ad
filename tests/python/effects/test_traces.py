"""Traces that the OpenTelemetry SDK wrote."""

import asyncio
import bz2
import codecs
import gzip
import json
from contextlib import contextmanager, suppress

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind

from harness import ROOT
from workaudit import Guard
from workaudit.evidence.calls import traces

# Written by FileSpanExporter, of opentelemetry-exporter-otlp-json-file 0.66b2.
EXPORTED = ROOT / "examples" / "invoice" / "traces.jsonl"
TOOL = "--tool=send_invoice=customer_id,invoice_id"


class Recorder:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("test").start_as_current_span

    @contextmanager
    def tool(self, scope=None, *, name="send_invoice", kind=SpanKind.INTERNAL, arguments=True, **attributes):
        """Each case is a scope, which its findings then name."""
        stated = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        if scope:
            stated["workaudit.scope"] = scope
        if arguments:
            stated["gen_ai.tool.call.arguments"] = '{"customer_id": 43, "invoice_id": "inv-7"}'
        names = {"result": "gen_ai.tool.call.result", "request": "gen_ai.tool.call.id"}
        stated |= {names.get(key, f"workaudit.{key}"): value for key, value in attributes.items()}
        with suppress(OSError), self.span(f"execute_tool {name}", kind=kind, attributes=stated) as span:
            yield span

    def call(self, scope=None, error=None, **options):
        with self.tool(scope, **options):
            if error:
                raise error

    def serve(self):
        with self.span("tools/call", kind=SpanKind.CLIENT):
            self.call(kind=SpanKind.SERVER, arguments=False)

    def write(self, path):
        """One span on each line, last first: a file has no order."""
        spans = reversed(self.exporter.get_finished_spans())
        path.write_text("".join(json.dumps(MessageToDict(encode_spans([span]))) + "\n" for span in spans))
        return path


def test_only_separate_executions_count(duck, tmp_path):
    otel = Recorder()
    for number in (1, 2):
        otel.call("two conversations", result="sent", request="call_0")
        otel.call("two answers", result=f'{{"id": "in_{number}"}}')
        otel.call("unmarked replay", result='{"id": "in_1"}')
        otel.call("two receipts", receipt_id=f"in_{number}")
    with otel.span("invoke_agent"):
        otel.call("timeout", TimeoutError())
        otel.call("timeout")
        otel.call("error", ConnectionResetError())
        otel.call("error")
        otel.call("marked replay")
        otel.call("marked replay", status="replayed")
        otel.call("framework retry", request="call_1")
        otel.call("framework retry", request="call_1")
        with otel.tool("mcp"):
            otel.serve()
        with otel.tool("two spellings", name="sendInvoice"):
            otel.serve()
        with otel.tool("three layers"), otel.tool(kind=SpanKind.CLIENT):
            otel.serve()
        with otel.tool("client retry", result="in_2"):
            otel.serve()
            otel.serve()
        with otel.tool("server finished"):
            otel.serve()
            raise TimeoutError
        otel.call("server finished")
        with otel.tool("sub-agent", name="delegate"):
            otel.call("sub-agent")
            otel.call("sub-agent")
        beside = {"gen_ai.tool.name": "send_invoice", "gen_ai.tool.call.id": "call_2"}
        with otel.provider.get_tracer("other").start_span("tool", attributes=beside):
            otel.call("two instrumentations", request="call_2")
        otel.call(arguments=False)
    folder = tmp_path / "traces"
    folder.mkdir()
    (folder / "again.json.1").write_bytes(otel.write(folder / "traces.jsonl").read_bytes())

    result = duck.run("effects", folder, EXPORTED, TOOL, "--json")

    assert result.code == 1, result.err
    duplicates = result.json()["effects"]["duplicates"]
    assert sorted((row["scope"] or "", row["verdict"], row["reason"], row["call_count"]) for row in duplicates) == [
        ("", "CONFIRMED", "two_completions", 2),
        ("", "POSSIBLE", "timeout_and_retry", 2),
        ("", "UNVERIFIABLE", "arguments_not_recorded", 1),
        ("client retry", "CONFIRMED", "two_completions", 2),
        ("error", "POSSIBLE", "error_and_retry", 2),
        ("framework retry", "CONFIRMED", "two_completions", 2),
        ("server finished", "CONFIRMED", "two_completions", 2),
        ("sub-agent", "CONFIRMED", "two_completions", 2),
        ("timeout", "POSSIBLE", "timeout_and_retry", 2),
        ("two answers", "CONFIRMED", "two_completions", 2),
        ("two conversations", "CONFIRMED", "two_completions", 2),
        ("two receipts", "CONFIRMED", "two_receipts", 2),
        ("unmarked replay", "POSSIBLE", "same_result_twice", 2),
    ]
    assert b"inv-7" not in duck.file.read_bytes()


def test_a_guarded_tool_under_pydantic_ai(load, tmp_path):
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.models.instrumented import InstrumentationSettings

    requests = [{"invoice": "a", "amount": amount} for amount in ("many", 5, 5, 6)] + [{"invoice": "b", "amount": 5}]

    def model(messages, _):
        return ModelResponse([ToolCallPart("send_invoice", requests.pop(0)) if requests else TextPart("done")])

    otel = Recorder()
    settings = InstrumentationSettings(tracer_provider=otel.provider)
    agent = Agent(FunctionModel(model), capabilities=[Instrumentation(settings=settings)])

    @agent.tool_plain
    @Guard(str(tmp_path / "guard.db")).idempotent(key=["invoice"], on_refusal=str)
    def send_invoice(invoice: str, amount: int) -> str:
        if invoice == "b":
            raise TimeoutError
        return "in_1"

    asyncio.run(agent.run("Bill them."))

    rows = [row for row in load(otel.write(tmp_path / "traces.jsonl"))[0] if row["status"] != "enclosing"]
    assert [row["status"] for row in rows] == ["no_effect", "completed", "replayed", "no_effect", "unknown"]
    assert rows[1]["result_digest"] == rows[2]["result_digest"] is not None
    assert list(json.loads(rows[1]["arguments"])) == ["invoice", "amount"]


def test_structured_arguments_equal_their_json_text(load, tmp_path):
    arguments = {"id": 2**60, "amount": 2.5, "urgent": True, "lines": [{"sku": "a"}, {"sku": "b"}]}
    otel = Recorder()
    for value in (arguments, json.dumps(arguments)):
        with otel.tool(arguments=False) as span:
            span.set_attribute("gen_ai.tool.call.arguments", value)
    assert "kvlistValue" in otel.write(tmp_path / "traces.jsonl").read_text()

    (structured, text), _ = load(tmp_path / "traces.jsonl")
    assert json.loads(structured["arguments"]) == json.loads(text["arguments"])
    assert len(json.loads(text["arguments"])) == 5


def test_spans_that_are_each_others_parents_are_kept(load, tmp_path):
    attributes = [{"key": "gen_ai.tool.name", "value": {"stringValue": "send_invoice"}}]
    spans = [{"traceId": "t", "spanId": a, "parentSpanId": b, "attributes": attributes} for a, b in ("ab", "ba", "cc")]
    (tmp_path / "traces.json").write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    assert [row["call_id"] for row in load(tmp_path / "traces.json")[0]] == ["t/a", "t/b", "t/c"]


def indented(data):
    resources = [resource for line in data.splitlines() for resource in json.loads(line)["resourceSpans"]]
    return json.dumps({"resourceSpans": resources}, indent=2).encode()


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("windows.jsonl", lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n\r\n")),
        ("traces.json.gz", gzip.compress),
        ("indented.json", indented),
        ("floats.json", lambda data: data.replace(b'"code":2', b'"code":2.0')),
        ("all-signals", lambda data: b'{"resourceMetrics":[]}\n{}\n' + data),
        ("traces.json.bz2", bz2.compress),
    ],
)
def test_other_ways_to_save_a_trace(load, tmp_path, name, saved):
    (tmp_path / name).write_bytes(saved(EXPORTED.read_bytes()))
    rows, problems = load(tmp_path / name)
    assert problems == []
    assert [row["status"] for row in rows] == ["completed", "completed", "timeout", "completed", "completed"]


@pytest.mark.parametrize(
    ("name", "damaged", "problem"),
    [
        ("cut.json", lambda data: data[: data.rindex(b"inv-9") + 5], "line 5: is not valid JSON"),
        ("latin.json", lambda data: data.replace(b"inv-9", b"inv-9\xe9"), "line 5: is not UTF-8"),
        ("mixed.json", lambda data: data + b'{"memo": "inv-9"}\n', "line 7: is JSON, but no trace"),
        ("long.json", lambda data: data + b" " * 200_000, "line 7: is longer than the limit"),
        ("deep.json", lambda data: data + b"[" * 90_000, "line 7: is not valid JSON"),
        ("cut.json.gz", lambda data: gzip.compress(data * 20)[:-9], "Truncated compressed stream"),
        ("comma.json", lambda data: b'{\n "role": "user",\n "content": "inv-9",\n}', "line 3: is not valid JSON"),
        ("console.log.1.pb", lambda data: b'{\n "name": "inv-9"\n}', "is neither a trace"),
    ],
)
def test_a_damaged_trace_is_named_and_left_out_whole(load, tmp_path, monkeypatch, name, damaged, problem):
    monkeypatch.setattr(traces, "MAX_LINE_BYTES", 100_000)
    (tmp_path / name).write_bytes(damaged(EXPORTED.read_bytes()))
    rows, [said] = load(tmp_path, EXPORTED)
    assert said.startswith(str(tmp_path / name))
    assert problem in said
    assert "inv-9" not in said
    assert len(rows) == 5


def test_one_run_in_a_trace_and_a_transcript_is_not_confirmed_twice(duck, tmp_path):
    otel, chat = Recorder(), []

    def run(invoice, request, /, **attributes):
        arguments = json.dumps({"customer_id": 43, "invoice_id": invoice})
        function = {"name": "send_invoice", "arguments": arguments}
        chat.append({"role": "assistant", "tool_calls": [{"id": request, "function": function}]})
        chat.append({"role": "tool", "tool_call_id": request, "content": "sent"})
        with otel.tool(arguments=False, **attributes) as span:
            span.set_attribute("gen_ai.tool.call.arguments", arguments)

    run("linked", "call_Linked0123456789AbC", request="call_Linked0123456789AbC")
    run("unlinked", "call_Unlinked0123456789")
    run("sent twice", "call_First0123456789AbC")
    run("sent twice", "call_Second0123456789Ab")
    # Held for approval, then run where only the transcript saw it.
    for request in ("call_Held0123456789AbCd", "call_HeldAgain012345678"):
        run("approved twice", request, request=request, status="no_effect")
    (tmp_path / "chat.json").write_text(json.dumps(chat))

    result = duck.run("effects", otel.write(tmp_path / "traces.jsonl"), tmp_path / "chat.json", TOOL, "--json")

    duplicates = result.json()["effects"]["duplicates"]
    assert sorted((row["verdict"], row["reason"], row["effect_count"]) for row in duplicates) == [
        ("CONFIRMED", "two_completions", 2),
        ("CONFIRMED", "two_completions", 2),
        ("POSSIBLE", "also_in_transcript", 1),
    ]
    [(incident,), *_] = duck.rows("select work_id from {workaudit__effect_incidents}")
    assert "with one customer_id, invoice_id" in " ".join(duck.run("explain", incident).out.split())
