"""Run real agent frameworks on a scripted model, and write what their instrumentations record.

    python scripts/record_traces.py FOLDER [RECORDER...]

In each run the model sends INV-7 twice, sends INV-8 again after the tool failed, and sends INV-9 once, after an
approval where the framework has them. Nothing leaves the machine.
"""

import asyncio
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

os.environ |= {"LANGSMITH_TRACING": "false", "TRACELOOP_TELEMETRY": "false", "OPENAI_AGENTS_DISABLE_TRACING": "0"}
REQUESTS = [{"customer_id": 42, "invoice_id": f"INV-{number}"} for number in (7, 7, 8, 8, 9)]


def service(failure: type[Exception]) -> Callable[[int, str], str]:
    numbers = count(1)

    def send_invoice(customer_id: int, invoice_id: str) -> str:
        """Send an invoice."""
        if (number := next(numbers)) == 3:
            raise failure("the service hung up")
        return f"receipt r-{number}"

    return send_invoice


@contextmanager
def recording(path: Path, instrumentor: Any = None, **options: Any) -> Iterator[TracerProvider]:
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    if instrumentor:
        instrumentor.instrument(tracer_provider=provider, **options)
    try:
        yield provider
    finally:
        if instrumentor:
            instrumentor.uninstrument()
    batch = MessageToDict(encode_spans(exporter.get_finished_spans()))
    path.write_text(json.dumps(batch).replace(sys.prefix, "").replace(__file__, "agent.py") + "\n")


def run_langgraph() -> list[Any]:
    from langchain_core.messages import AIMessage
    from langchain_core.tools import StructuredTool, ToolException
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    calls = [[{"name": "send_invoice", "args": request, "id": f"c{n}"}] for n, request in enumerate(REQUESTS)]
    replies = iter([*(AIMessage("", tool_calls=call) for call in calls), AIMessage("Done.")])
    graph: Any = StateGraph(MessagesState)
    graph.add_node("model", lambda _: {"messages": [next(replies)]})
    graph.add_node("tools", ToolNode([StructuredTool.from_function(service(ToolException), handle_tool_error=True)]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return list(graph.compile().invoke({"messages": [("user", "Bill them.")]})["messages"])


def run_openai_agents() -> list[Any]:
    import agents
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
    replies: list[Any] = [
        ResponseFunctionToolCall(type="function_call", name="send_invoice", call_id=f"c{n}", arguments=json.dumps(one))
        for n, one in enumerate(REQUESTS)
    ]
    replies.append(ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text]))

    class Scripted(agents.Model):
        async def get_response(self, *_: Any, **__: Any) -> agents.ModelResponse:
            return agents.ModelResponse([replies.pop(0)], agents.Usage(), None)

        def stream_response(self, *_: Any, **__: Any) -> Any:
            raise NotImplementedError

    async def is_large(_: Any, arguments: dict[str, Any], __: str) -> bool:
        return bool(arguments["invoice_id"] == "INV-9")

    async def run() -> list[Any]:
        tool = agents.function_tool(service(ConnectionError), needs_approval=is_large)
        agent = agents.Agent("biller", model=Scripted(), tools=[tool])
        held = await agents.Runner.run(agent, "Bill them.")
        state = held.to_state()
        state.approve(held.interruptions[0])
        return (await agents.Runner.run(agent, state)).to_input_list()

    return asyncio.run(run())


def langgraph(folder: Path) -> None:
    from langchain_core.messages import convert_to_openai_messages
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    for name, instrumentor in (("openinference", LangChainInstrumentor()), ("openllmetry", LangchainInstrumentor())):
        with recording(folder / f"{name}-langgraph.jsonl", instrumentor):
            messages = run_langgraph()
    (folder / "chat-completions.json").write_text(json.dumps(convert_to_openai_messages(messages), indent=1))


def openai_agents(folder: Path, instrumentations: Sequence[str] = ("openinference", "openllmetry")) -> None:
    import agents
    from agents.tracing.processor_interface import TracingExporter
    from agents.tracing.processors import BatchTraceProcessor
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor as OpenInference
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor as OpenLLMetry

    class ToFile(TracingExporter):
        def export(self, items: list[Any]) -> None:
            with (folder / "openai-agents.jsonl").open("a") as file:
                file.writelines(json.dumps(item.export()) + "\n" for item in items)

    agents.set_trace_processors([processor := BatchTraceProcessor(ToFile())])  # In place of the upload.
    (folder / "responses.json").write_text(json.dumps({"input": run_openai_agents()}))
    processor.shutdown()
    for name in instrumentations:
        agents.set_trace_processors([])
        instrumentor = OpenInference() if name == "openinference" else OpenLLMetry()
        with recording(folder / f"{name}-openai-agents.jsonl", instrumentor):
            run_openai_agents()
    agents.set_trace_processors([])


def adk(folder: Path) -> None:
    """Needs google-adk, whose pins the development environment cannot hold."""
    from google.adk.agents import LlmAgent
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.genai import types

    parts = [types.Part.from_function_call(name="send_invoice", args=request) for request in REQUESTS]

    async def generate(*_: Any, **__: Any) -> Any:
        yield LlmResponse(content=types.Content(role="model", parts=[parts.pop(0) if parts else types.Part(text=".")]))

    agent = LlmAgent(
        name="biller",
        model=type("Scripted", (BaseLlm,), {"generate_content_async": generate})(model="scripted"),
        tools=[service(ConnectionError)],
        on_tool_error_callback=lambda error, **_: {"error": str(error)},
    )
    with recording(folder / "adk.jsonl") as provider:
        trace.set_tracer_provider(provider)
        asyncio.run(InMemoryRunner(agent).run_debug("Bill them.", quiet=True))


if __name__ == "__main__":
    for recorder in (langgraph, openai_agents, adk):
        if recorder.__name__ in sys.argv[2:] or not sys.argv[2:]:
            recorder(Path(sys.argv[1]))
