"""What lies between the guard and the tool: retries, wrappers, and the guard again."""

import asyncio
import functools
from contextlib import suppress

import pytest
import tenacity

from guard.scripted import langchain_run, mcp_server, openai_run, pydantic_ai_agent
from workaudit import Guard, OutcomeUnknown, WorkauditError
from workaudit.guard.keys import renames

pytestmark = pytest.mark.usefixtures("offline")

TOOLS = {"send_invoice": ["invoice_id"]}
LOST, GOOD = {"invoice_id": "lost"}, {"invoice_id": "good"}
thrice = tenacity.retry(stop=tenacity.stop_after_attempt(3), reraise=True)


@pytest.fixture
def guard():
    return Guard.in_memory(wait=0)


@pytest.fixture
def send_invoice(effects):
    refusals = [ConnectionRefusedError]

    def send_invoice(invoice_id: str) -> str:
        """Send an invoice."""
        if invoice_id == "busy" and refusals:
            raise refusals.pop()
        effects.append(invoice_id)
        if invoice_id == "lost":
            raise TimeoutError
        return "sent"

    return send_invoice


@pytest.fixture(params=["langchain", "pydantic_ai", "openai_agents"])
def line(request):
    """What the model is told when it makes these calls of a function that the framework's line guards."""

    def line(guard, function, calls, name="send_invoice", /, **options):
        tools, told = {name: ["invoice_id"]}, []
        if request.param == "langchain":
            from langchain_core.tools import tool

            answers = langchain_run(tool(name)(function), calls, middleware=[guard.langchain(tools, **options)])
            return [answer.content for answer in answers]
        if request.param == "pydantic_ai":
            from pydantic_ai import FunctionToolset, Tool

            toolset = guard.pydantic_ai(FunctionToolset([Tool(function, name=name)]), tools, **options)
            asyncio.run(pydantic_ai_agent(toolset, calls, told, name).run("bill"))
            return told
        from agents import function_tool

        guarded = guard.openai_agents([function_tool(function, name_override=name)], tools, **options)
        return asyncio.run(openai_run(calls, tools=guarded))[0]

    return line


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("guard_is_first", [True, False])
def test_langchains_retry_middleware_in_either_order(guard, send_invoice, effects, guard_is_first, is_async):
    from langchain.agents.middleware import ToolRetryMiddleware
    from langchain_core.tools import tool

    middleware = [ToolRetryMiddleware(initial_delay=0), guard.langchain(TOOLS, harmless=[ConnectionRefusedError])]
    calls = [LOST, LOST, {"invoice_id": "busy"}]
    told = langchain_run(tool(send_invoice), calls, middleware=middleware[:: 1 - 2 * guard_is_first], is_async=is_async)
    assert [answer.content[:15] for answer in told] == ["Outcome unknown", "Outcome unknown", "sent"]
    assert effects == ["lost", "busy"]


def test_a_tool_that_later_middleware_supplies_is_guarded(guard, send_invoice, effects):
    from langchain.agents.middleware import wrap_tool_call
    from langchain_core.tools import tool

    supply = wrap_tool_call(lambda request, handler: handler(request.override(tool=tool(send_invoice))), name="supply")
    langchain_run(tool(send_invoice), [GOOD, GOOD], middleware=[guard.langchain(TOOLS), supply])
    assert effects == ["good"]


def test_a_pydantic_ai_wrapper_that_retries_under_a_prefix(guard, send_invoice, effects):
    from pydantic_ai import FunctionToolset, Tool
    from pydantic_ai.toolsets import CombinedToolset, WrapperToolset

    class Again(WrapperToolset):
        async def call_tool(self, *arguments):
            return await thrice(super().call_tool)(*arguments)

    inner, told = CombinedToolset([Again(FunctionToolset([Tool(send_invoice, name="invoice")]))]).prefixed("send"), []
    asyncio.run(pydantic_ai_agent(guard.pydantic_ai(inner, TOOLS), [LOST, GOOD, GOOD], told).run("bill"))
    assert [text[:4] for text in told] == ["Outc", "sent", "sent"]
    assert effects == ["lost", "good"]


def with_retries(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        with suppress(TimeoutError):
            return function(*arguments)
        return function(*arguments)

    return wrapper


@pytest.mark.parametrize(("decorator", "name"), [(thrice, "tenacity"), (with_retries, "with_retries")])
def test_a_decorator_that_tries_again_must_be_above_the_guard(guard, send_invoice, effects, decorator, name):
    once = guard.idempotent(key=["invoice_id"])
    with pytest.raises(WorkauditError, match=f"{name} retries beneath the guard.*put the retry above"):
        once(decorator(send_invoice))
    with pytest.raises(OutcomeUnknown):
        decorator(once(send_invoice))("lost")
    assert effects == ["lost"]
    assert guard.idempotent(key=["invoice_id"], resend_within=3600)(decorator(send_invoice))("good") == "sent"


def test_a_line_refuses_it_too(line, guard, send_invoice, effects):
    with pytest.raises(WorkauditError, match="tenacity retries beneath the guard"):
        line(guard, thrice(send_invoice), [LOST])
    assert effects == []


def test_an_mcp_server_of_openai_agents_that_tries_again_is_refused(guard):
    from agents.mcp import MCPServerStdio

    with pytest.raises(WorkauditError, match="set max_retry_attempts=0"):
        guard.mcp(MCPServerStdio({"command": "unused"}, max_retry_attempts=2), TOOLS)


@pytest.mark.parametrize("between", ["nothing", "tenacity", "a function"])
def test_the_decorator_and_a_line_on_one_tool(line, guard, send_invoice, effects, between):
    decorated = guard.idempotent(key=["invoice_id"], harmless=[ConnectionRefusedError])(send_invoice)

    def calls_it(invoice_id: str) -> str:
        """Send an invoice."""
        return decorated(invoice_id)

    function = {"nothing": decorated, "tenacity": thrice(decorated), "a function": calls_it}[between]
    busy = [{"invoice_id": "busy"}] * (between == "tenacity")
    told = line(guard, function, [GOOD, GOOD, LOST, LOST, *busy])
    assert [text[:4] for text in told] == ["sent", "sent", "Outc", "Outc"] + ["sent"] * len(busy)
    assert effects == ["good", "lost"] + ["busy"] * len(busy)


def test_a_tool_that_is_renamed_on_a_line(line, guard, send_invoice, effects, monkeypatch):
    line(guard, send_invoice, [GOOD], "first_name")
    monkeypatch.setattr(renames, "_declared", set())
    assert 'give it name="first_name"' in line(guard, send_invoice, [GOOD], "second_name")[0]
    assert "Replay" in line(guard, send_invoice, [GOOD], "second_name", name="first_name")[0]
    assert effects == ["good"]


def test_a_tool_that_its_mcp_server_renames(guard, effects, monkeypatch):
    from mcp import Client

    def send(invoice_id: str):
        return "sent"

    def cancel(invoice_id: str):
        return "cancelled"

    def issue(invoice_id: str, memo: str = ""):
        return "sent again"

    async def call(*functions):
        monkeypatch.setattr(renames, "_declared", set())
        async with Client(mcp_server(*functions)) as client:
            guard.mcp(client, {(name := functions[0].__name__): ["invoice_id"]})
            return (await client.call_tool(name, GOOD)).content[0].text

    assert [asyncio.run(call(*each)) for each in ((send, cancel), (cancel, send))] == ["sent", "cancelled"]
    assert 'give it name="send"' in asyncio.run(call(issue, cancel))


def test_model_retry_says_how_to_let_the_corrected_call_run(guard, effects):
    from pydantic_ai import FunctionToolset, ModelRetry

    async def send_invoice(invoice_id: str, amount: int) -> str:
        if amount < 0:
            raise ModelRetry("The amount must be positive.")
        effects.append(invoice_id)
        if invoice_id == "slow":
            await asyncio.Event().wait()
        return "sent"

    def run(invoice, amounts, timeout=None, **options):
        toolset, told = guard.pydantic_ai(FunctionToolset([send_invoice], timeout=timeout), TOOLS, **options), []
        calls = [{"invoice_id": invoice, "amount": amount} for amount in amounts]
        asyncio.run(pydantic_ai_agent(toolset, calls, told).run("bill"))
        return told

    assert all("declare harmless=[ModelRetry]" in text for text in run("a", [-5, 5]))
    assert run("b", [-5, 5], harmless=[ModelRetry]) == ["The amount must be positive.", "sent"]
    for text in run("slow", [5, 5], timeout=1, harmless=[ModelRetry]):
        assert (text[:15], "harmless" in text) == ("Outcome unknown", False)
    assert effects == ["b", "slow"]
