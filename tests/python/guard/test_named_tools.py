"""Tools that the application does not own, guarded by name in the real frameworks. Each model is a script."""

import asyncio
import re
import sys
from typing import Annotated

import pytest
from pydantic import BaseModel

from guard.scripted import langchain_run, mcp_server, openai_run, pydantic_ai_agent
from workaudit import Completed, ReturnedError, WorkauditError

pytestmark = pytest.mark.usefixtures("offline")

TOOLS = {"send_invoice": {"key": ["invoice_id", "currency"], "ignore": ["memo"]}}
REPLAY = "Replay: send_invoice was not run again"
# What the model sends, and what it should be told.
SCRIPT = [
    ({"invoice_id": "good", "memo": "Hi"}, "receipt-1"),
    ({"invoice_id": "good", "memo": "Hello", "currency": "usd", "amount": 500}, "receipt-1"),
    ({"invoice_id": "GOOD "}, "differs from this one only in how invoice_id is written"),
    ({"invoice_id": "good", "amount": 900}, "a different amount"),
    ({"invoice_id": "lost"}, "Outcome unknown"),
    ({"invoice_id": "lost"}, "Outcome unknown"),
]
# The framework turns these away before the tool runs, so the action is still open.
CORRECTED = [
    ({"amount": 5}, ""),
    ({"invoice_id": "typo", "amount": "lots"}, ""),
    ({"invoice_id": "typo", "amount": 5}, "receipt-3"),
]


@pytest.fixture
def send_invoice(effects):
    def send_invoice(invoice_id: str, amount: int = 500, currency: str = "usd", memo: str = "") -> str:
        """Send an invoice."""
        effects.append(invoice_id)
        if invoice_id == "lost":
            raise TimeoutError
        return f"receipt-{len(effects)}"

    return send_invoice


@pytest.fixture
def check(effects):
    def check(script, told):
        for (_, expected), text in zip(script, told, strict=True):
            assert expected in str(text)
        assert [REPLAY in str(text) for text in told] == [n == 1 for n in range(len(told))]
        assert effects == ["good", "lost", "typo"][: 2 + (len(script) > len(SCRIPT))]

    return check


@pytest.mark.parametrize("level", ["client", "session"])
def test_mcp(local_guard, send_invoice, check, level):
    from mcp import Client

    def look_up(invoice_id: str) -> str:
        return invoice_id

    async def main():
        async with Client(mcp_server(send_invoice, look_up)) as client:
            local_guard.mcp(client if level == "client" else client.session, TOOLS)
            for invoice in ("a", "A"):
                assert (await client.call_tool("look_up", {"invoice_id": invoice})).content[0].text == invoice
            return [await client.call_tool(name="send_invoice", arguments=given) for given, _ in SCRIPT + CORRECTED]

    results = asyncio.run(main())
    check(SCRIPT + CORRECTED, [result.content for result in results])
    assert results[0].structured_content == results[1].structured_content
    assert [results[1].content[1].text[:38], results[1].meta["workaudit/replayed"]] == [REPLAY, True]
    assert [result.is_error for result in results] == [False, False, *[True] * 6, False]


def test_an_mcp_error_can_be_reconciled_or_declared_harmless(local_guard, send_invoice, effects):
    from mcp import Client

    async def twice(options):
        async with Client(mcp_server(send_invoice)) as client:
            local_guard.mcp(client, {"send_invoice": ["invoice_id"]}, scope=[], **options)
            return [await client.call_tool("send_invoice", {"invoice_id": "lost"}) for _ in range(2)]

    assert all(result.is_error for result in asyncio.run(twice({"harmless": [ReturnedError]})))
    assert asyncio.run(twice({"reconcile": lambda invoice_id, **_: Completed(invoice_id)}))[1].content[0].text == "lost"
    assert effects == ["lost"] * 3


def test_a_function_that_wraps_an_mcp_call_does_not_store_its_error_as_completed(local_guard, send_invoice, command):
    from mcp import Client

    @local_guard.idempotent(key=["invoice_id"])
    async def send(invoice_id):
        async with Client(mcp_server(send_invoice)) as client:
            return await client.call_tool("send_invoice", {"invoice_id": invoice_id})

    assert asyncio.run(send("lost")).is_error
    code, text = command("guard", "list", local_guard._store.name)
    assert (code, "ReturnedError" in text) == (1, True)


@pytest.mark.parametrize(
    ("tools", "message"),
    [({"send_invoce": ["invoice_id"]}, "no tool 'send_invoce'"), ({"send_invoice": ["invoice"]}, "no parameter")],
)
def test_a_misspelt_name_is_an_error(local_guard, send_invoice, effects, tools, message):
    from agents import function_tool
    from mcp import Client

    async def main():
        async with Client(mcp_server(send_invoice)) as client:
            with pytest.raises(WorkauditError, match=message):
                await local_guard.mcp(client, tools).call_tool("send_invoice", {"invoice_id": "a"})

    asyncio.run(main())
    with pytest.raises(WorkauditError, match=message):
        local_guard.openai_agents([function_tool(send_invoice)], tools)
    assert effects == []


@pytest.mark.parametrize("is_async", [False, True])
def test_langchain_middleware(local_guard, send_invoice, check, is_async):
    from langchain_core.tools import tool

    script = SCRIPT + CORRECTED
    calls, middleware = [arguments for arguments, _ in script], [local_guard.langchain(TOOLS)]
    told = langchain_run(tool(send_invoice), calls, middleware=middleware, is_async=is_async)
    check(script, [answer.content for answer in told])


def test_the_middleware_serves_a_tool_node(local_guard, send_invoice):
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    node = ToolNode([tool(send_invoice)], wrap_tool_call=local_guard.langchain(TOOLS).wrap_tool_call)
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    at_once = [{"name": "send_invoice", "args": {"invoice_id": "good"}, "id": call_id} for call_id in "abc"]
    _, *told = graph.invoke({"messages": [AIMessage("", tool_calls=at_once)]})["messages"]
    assert [(answer.tool_call_id, answer.content[:9]) for answer in told] == [
        (call_id, "receipt-1") for call_id in "abc"
    ]


def test_langchain_warns_of_a_misspelt_name(local_guard, send_invoice):
    from langchain_core.tools import tool

    with pytest.warns(UserWarning, match="no tool 'send'"):
        langchain_run(tool(send_invoice), [SCRIPT[0][0]], middleware=[local_guard.langchain({"send": ["id"]})])


def test_a_handled_tool_exception_is_no_result(local_guard, effects):
    from langchain_core.tools import ToolException, tool

    @tool
    def send(n: int) -> str:
        """Send."""
        effects.append(n)
        raise ToolException("timed out")

    send.handle_tool_error = True
    told = langchain_run(send, [{"n": 1}] * 2, middleware=[local_guard.langchain({"send": ["n"]})])
    assert [answer.content[:15] for answer in told] == ["Outcome unknown"] * 2
    assert effects == [1]


@pytest.mark.parametrize("guarded_by", ["decorator", "middleware"])
@pytest.mark.parametrize("shape", ["command", "message"])
def test_a_replayed_command_or_message_answers_the_new_call(local_guard, effects, shape, guarded_by):
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import InjectedToolCallId, tool
    from langgraph.types import Command

    def message(n: int, call: Annotated[str, InjectedToolCallId]):
        """Send."""
        effects.append(n)
        return ToolMessage("sent", tool_call_id=call, id="fixed")

    def command(n: int, runtime: ToolRuntime):
        """Send."""
        return Command(update={"messages": [message(n, runtime.tool_call_id)]})

    function, injected = {"message": (message, "call"), "command": (command, "runtime")}[shape]
    middleware = [local_guard.langchain({shape: ["n"]})] if guarded_by == "middleware" else []
    if not middleware:
        function = local_guard.idempotent(key=["n"], ignore=[injected], on_refusal=str)(function)
    told = langchain_run(tool(function), [{"n": 1}] * 3, middleware=middleware)
    assert [answer.content[:4] for answer in told] == ["sent"] * 3
    assert effects == [1]


def test_the_decorator_on_a_wrap_tool_call_of_ones_own(local_guard, send_invoice, effects):
    from langchain.agents.middleware import wrap_tool_call
    from langchain_core.tools import tool

    @wrap_tool_call
    @local_guard.idempotent(key=["request.tool_call.args.invoice_id"], ignore=["request", "handler"], on_refusal=str)
    def once(request, handler):
        return handler(request)

    calls = [{"invoice_id": invoice} for invoice in ("good", "good", "lost", "lost")]
    told = langchain_run(tool(send_invoice), calls, middleware=[once])
    assert [answer.content[:9] for answer in told] == ["receipt-1"] * 2 + ["Outcome u"] * 2
    assert effects == ["good", "lost"]


@pytest.mark.parametrize("is_async", [False, True])
def test_content_and_artifact(local_guard, send_invoice, is_async):
    from langchain_core.tools import tool

    def send(invoice_id: str):
        """Send."""
        return send_invoice(invoice_id), {"pdf": b"%PDF"}

    async def send_async(invoice_id: str):
        """Send."""
        return send(invoice_id)

    guarded = local_guard.idempotent(key=["invoice_id"], on_refusal=str)(send_async if is_async else send)
    calls = [{"invoice_id": invoice} for invoice in ("good", "good", "lost")]
    told = langchain_run(tool(guarded, response_format="content_and_artifact"), calls, is_async=is_async)
    assert [(a.content[:9], a.artifact) for a in told] == [("receipt-1", {"pdf": b"%PDF"})] * 2 + [("Outcome u", None)]


class Invoice(BaseModel):
    invoice_id: str
    amount: int = 500
    currency: str = "usd"
    memo: str = ""


@pytest.mark.parametrize("takes_a_model", [False, True])
def test_pydantic_ai(local_guard, send_invoice, check, takes_a_model):
    from pydantic_ai import FunctionToolset

    def with_model(invoice: Invoice) -> str:
        return send_invoice(**vars(invoice))

    toolset, script, told = FunctionToolset(), SCRIPT + CORRECTED, []
    toolset.add_function(with_model if takes_a_model else send_invoice, name="send_invoice")
    agent = pydantic_ai_agent(local_guard.pydantic_ai(toolset, TOOLS), [arguments for arguments, _ in script], told)
    asyncio.run(agent.run("bill them"))
    check(script, told)


def test_a_pydantic_ai_call_runs_once_it_is_approved(local_guard, send_invoice):
    from pydantic_ai import DeferredToolRequests, FunctionToolset

    toolset, told = local_guard.pydantic_ai(FunctionToolset([send_invoice]).approval_required(), TOOLS), []
    agent = pydantic_ai_agent(toolset, [{"invoice_id": "good"}], told, output_type=[str, DeferredToolRequests])
    paused = asyncio.run(agent.run("bill them"))
    approved = paused.output.build_results(approve_all=True)
    asyncio.run(agent.run(message_history=paused.all_messages(), deferred_tool_results=approved))
    assert told == ["receipt-1"]


def test_openai_agents(local_guard, send_invoice, check):
    from agents import function_tool

    theirs = function_tool(send_invoice)
    (ours,) = local_guard.openai_agents([theirs], TOOLS)
    assert (ours.description, ours.params_json_schema) == (theirs.description, theirs.params_json_schema)
    script = SCRIPT + CORRECTED
    check(script, asyncio.run(openai_run([arguments for arguments, _ in script], tools=[ours]))[0])


def test_openai_agents_keep_their_error_wording_and_approval(local_guard, send_invoice, effects):
    from agents import function_tool

    async def is_large(context, arguments, call_id):
        return arguments["amount"] > 500

    theirs = function_tool(send_invoice, failure_error_function=lambda _, e: repr(e), needs_approval=is_large)
    tools = local_guard.openai_agents([theirs], {"send_invoice": {"key": ["invoice_id"], "final": [TimeoutError]}})
    whole = {"invoice_id": "lost", "amount": 5, "currency": "usd", "memo": ""}
    told, result = asyncio.run(openai_run([whole, whole, whole | {"invoice_id": "large", "amount": 900}], tools=tools))
    assert told == ["TimeoutError()"] * 2
    assert len(result.interruptions) == 1
    assert effects == ["lost"]


@pytest.mark.slow
def test_an_mcp_server_of_openai_agents(local_guard):
    from agents.mcp import MCPServerStdio

    program = """
import os
from mcp.server.mcpserver import MCPServer
server = MCPServer("billing")
@server.tool()
def send_invoice(invoice_id: str) -> str:
    return os.urandom(8).hex()
server.run()
"""

    async def main():
        command = {"command": sys.executable, "args": ["-c", program]}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
            local_guard.mcp(server, {"send_invoice": ["invoice_id"]})
            calls = [{"invoice_id": invoice} for invoice in "aaAb"]
            return (await openai_run(calls, mcp_servers=[server]))[0]

    first, again, lookalike, other = map(str, asyncio.run(main()))
    receipt = re.search("[0-9a-f]{16}", first)[0]
    assert [receipt in again, REPLAY in again, receipt in other] == [True, True, False]
    assert "was not run" in lookalike
