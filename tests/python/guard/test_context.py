"""Two tenants or servers share an order id, and the key cannot see which is which."""

import asyncio
import contextvars
import functools
import gc
import os
import re
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated
from unittest import mock

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.scripted import langchain_run, mcp_server, openai_run, pydantic_ai_agent
from harness import process
from workaudit import Completed, ContextMismatch, Guard, InvalidArgument, OutcomeUnknown, PossibleRepeat

pytestmark = pytest.mark.usefixtures("offline")

CALL = {"invoice_id": "7"}
TENANT = contextvars.ContextVar("tenant")


@dataclass
class Account:
    tenant: str


def guarded(guard, function, *ignore, **options):
    return guard.idempotent(key=["invoice_id"], ignore=ignore, name="send_invoice", on_refusal=str, **options)(function)


def closure(guard, bill, tenant, **options):
    return guarded(guard, lambda invoice_id: bill(tenant), **options)("7")


def wrapping_factory(guard, bill, tenant, **options):
    def send(invoice_id, to=None):
        return bill(to)

    return guarded(guard, functools.wraps(send)(lambda invoice_id: send(invoice_id, tenant)), **options)("7")


def partial(guard, bill, tenant, **options):
    return guarded(guard, functools.partial(lambda to, invoice_id: bill(to), tenant), **options)("7")


class Billing:
    def __init__(self, bill, tenant):
        self.bill, self.tenant = bill, tenant

    def send(self, invoice_id):
        return self.bill(self.tenant)


def bound_method(guard, bill, tenant, **options):
    return guarded(guard, Billing(bill, tenant).send, **options)("7")


def method(guard, bill, tenant, **options):
    return guarded(guard, Billing.send, "self", **options)(Billing(bill, tenant), "7")


def context_variable(guard, bill, tenant, **options):
    TENANT.set(tenant)
    return guarded(guard, lambda invoice_id: bill(TENANT.get()), **options)("7")


LOCAL, WORKER = threading.local(), None


def current_tenant():
    return LOCAL.tenant


def thread_local_in_a_helper(guard, bill, tenant, **options):
    LOCAL.tenant, LOCAL.request = tenant, os.urandom(4)
    return guarded(guard, lambda invoice_id: bill(current_tenant()), **options)("7")


def langchain(guard, bill, tenant, *, line, source="context", **options):
    from langchain.agents import AgentState
    from langchain.agents.middleware import AgentMiddleware
    from langchain.tools import InjectedState, ToolRuntime
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import tool

    def context(invoice_id: str, injected: ToolRuntime[Account]):
        return bill(injected.context.tenant)

    def configurable(invoice_id: str, injected: RunnableConfig):
        return bill(injected["configurable"]["tenant"])

    def thread(invoice_id: str, injected: RunnableConfig):
        return bill(injected["configurable"]["thread_id"])

    def metadata(invoice_id: str, injected: RunnableConfig):
        return bill(injected["metadata"]["tenant"])

    def state(invoice_id: str, injected: Annotated[dict, InjectedState]):
        return bill(injected["tenant"])

    class State(AgentState):
        tenant: str

    class Tenancy(AgentMiddleware):
        state_schema = State

        def before_agent(self, state, runtime):
            return {"tenant": tenant}

    function, run = {
        "context": (context, {"context": Account(tenant)}),
        "configurable": (
            configurable,
            {"config": {"configurable": {"tenant": tenant, "thread_id": os.urandom(4).hex()}}},
        ),
        "thread": (thread, {"config": {"configurable": {"thread_id": tenant}}}),
        "metadata": (metadata, {"config": {"metadata": {"tenant": tenant, "request": os.urandom(4).hex()}}}),
        "state": (state, {}),
    }[source]
    middleware = [Tenancy()] * (source == "state")
    if line:
        middleware.append(guard.langchain({"send_invoice": ["invoice_id"]}, **options))
    else:
        function = guarded(guard, function, "injected", **options)
    made = tool("send_invoice", description="Send.")(function)
    return langchain_run(made, [CALL], middleware=middleware, **run)[0].content


def langchain_class(guard, bill, tenant, **options):
    from langchain_core.tools import BaseTool

    class Send(BaseTool):
        tenant: str

        def _run(self, invoice_id: str):
            return bill(self.tenant)

    made = Send(name="send_invoice", description="Send.", tenant=tenant)
    return langchain_run(made, [CALL], middleware=[guard.langchain({made.name: ["invoice_id"]}, **options)])[0].content


def pydantic_ai(guard, bill, tenant, *, line, **options):
    from pydantic_ai import FunctionToolset, RunContext

    def send_invoice(ctx: RunContext[Account], invoice_id: str):
        return bill(ctx.deps.tenant)

    toolset, told = FunctionToolset([send_invoice if line else guarded(guard, send_invoice, "ctx", **options)]), []
    toolset = guard.pydantic_ai(toolset, {"send_invoice": ["invoice_id"]}, **options) if line else toolset
    asyncio.run(pydantic_ai_agent(toolset, [CALL], told).run("bill", deps=Account(tenant)))
    return told[0]


def openai_agents(guard, bill, tenant, *, line, **options):
    from agents import RunContextWrapper, function_tool

    def send_invoice(ctx: RunContextWrapper[Account], invoice_id: str):
        return bill(ctx.context.tenant)

    tools = [function_tool(send_invoice if line else guarded(guard, send_invoice, "ctx", **options))]
    tools = guard.openai_agents(tools, {"send_invoice": ["invoice_id"]}, **options) if line else tools
    return asyncio.run(openai_run([CALL], Account(tenant), tools=tools))[0][0]


SET_UPS = [
    *((each, {}) for each in (closure, wrapping_factory, partial, bound_method, method, context_variable)),
    (thread_local_in_a_helper, {}),
    (langchain_class, {}),
    *((each, {"line": line}) for each in (pydantic_ai, openai_agents) for line in (True, False)),
    *(
        (langchain, {"line": line, "source": source})
        for line in (True, False)
        for source in ("context", "configurable", "thread", "metadata", "state")
    ),
]


@pytest.mark.parametrize(("set_up", "how"), SET_UPS, ids=lambda part: getattr(part, "__name__", str(part)))
def test_the_second_tenant_is_refused_and_the_line_in_the_refusal_makes_two_actions(set_up, how, effects):
    def bill(tenant):
        effects.append(tenant)
        return f"receipt of {tenant}"

    guard = Guard.in_memory()
    first, refusal, again = (set_up(guard, bill, tenant, **how) for tenant in ("acme", "globex", "acme"))
    assert first == again[:15] == "receipt of acme"
    assert "another tenant" in refusal
    assert "acme" not in refusal
    assert effects == ["acme"]

    scope = re.findall(r'scope=\["(.*?)"\]', refusal)
    # The deploy that adds it repeats nothing.
    assert "only in its scope" in set_up(guard, bill, "acme", scope=scope, **how)
    guard = Guard.in_memory()
    for tenant in ("acme", "globex") * 2:
        assert set_up(guard, bill, tenant, scope=scope, **how).startswith(f"receipt of {tenant}")
    assert effects == ["acme", "acme", "globex"]


def test_a_retry_on_another_worker_or_release_is_a_replay(local_guard, effects):
    send = guarded(local_guard, lambda invoice_id: effects.append((WORKER, os.getenv("RELEASE"))) or "sent")
    for name in ("a", "b"):
        with mock.patch.dict(globals(), WORKER=name), mock.patch.dict(os.environ, RELEASE=name):
            assert send("7") == "sent"
    assert effects == [("a", "a")]


def test_a_refusal_does_not_suggest_a_secret_as_the_scope():
    guard = Guard.in_memory()
    answers = [guarded(guard, (lambda api_key: lambda invoice_id: len(api_key))(key))("7") for key in "ab"]
    assert 'may differ in api_key. Please name what tells tenants apart, as in scope=["tenant"]' in answers[1]


def test_what_cannot_be_read_is_the_same_only_as_itself(guard):
    def tool(connection):
        return guard.idempotent(key=["n"], name="tool")(lambda n: connection.total_changes)

    with closing(sqlite3.connect(":memory:")) as first:
        assert tool(first)(1) == tool(first)(1) == 0
    del first
    for _ in range(20):
        gc.collect(0)
        with closing(sqlite3.connect(":memory:")) as other, pytest.raises(ContextMismatch, match="in connection"):
            tool(other)(1)


def test_an_object_that_is_handed_to_another_tenant_is_not_what_it_was(local_guard):
    class Client(pydantic.BaseModel):
        _key: str = "acme"

    billing = Billing(lambda client: client._key, Client())
    send = guarded(local_guard, Billing.send, "self")
    assert send(billing, "7") == send(billing, "7") == "acme"
    billing.tenant._key = "globex"
    assert "may differ in self.tenant." in send(billing, "7")


def test_equal_context_replays_in_another_process(tmp_path):
    script = tmp_path / "app.py"
    script.write_text(f"""
import logging, os, sys, types, workaudit
def make(client, log=logging.getLogger("app")):
    @workaudit.Guard({str(tmp_path / "guard.db")!r}).idempotent(key=["n"])
    def tool(n):
        log.debug(client)
        return os.urandom(4).hex()
    return tool
print(make(types.SimpleNamespace(key=sys.argv[1], regions={{"eu", "us", "asia"}}))(1))
""")
    assert process("python", script, "hunter2").out == process("python", script, "hunter2").out != ""
    assert "ContextMismatch" in process("python", script, "another").err
    assert b"hunter2" not in b"".join(file.read_bytes() for file in tmp_path.glob("guard.db*"))


values = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["a", "1", "", "a,b", "#0"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner) | st.builds(Account, inner)
    ),
    max_leaves=4,
)


@given(values, values)
def test_a_result_goes_to_equal_context_and_to_no_other(first, second):
    guard = Guard.in_memory()
    answers = [closure(guard, repr, tenant) for tenant in (first, second)]
    assert (answers[0] == answers[1]) == (first == second)


def test_one_tenants_callback_does_not_settle_anothers_unknown_call(guard):
    def tool(tenant):
        @guard.idempotent(key=["n"], reconcile=lambda n: Completed(tenant))
        def pay(n):
            raise TimeoutError(tenant)

        return pay

    with pytest.raises(TimeoutError):
        tool("acme")(1)
    with pytest.raises(OutcomeUnknown, match=r'scope=\["tenant"\]'):
        tool("globex")(1)
    assert tool("acme")(1) == "acme"


@pytest.mark.parametrize("is_still_open", [True, False])
def test_a_scope_that_a_thread_pool_dropped(local_guard, is_still_open):
    def refund(order, tenant):
        return tenant

    def call(tool, tenant):
        with ThreadPoolExecutor(1) as pool:
            with local_guard.scope(tenant=tenant):
                if is_still_open:
                    return pool.submit(tool, 7, tenant).result()
            return pool.submit(tool, 7, tenant).result()

    tool = local_guard.idempotent(key=["order"], ignore=["tenant"])(refund)
    assert call(tool, "acme") == "acme"
    with pytest.raises(ContextMismatch, match="copy_context"):
        call(tool, "globex")
    needs_it = local_guard.idempotent(key=["order"], name="needs", scope=["tenant"])(lambda order, _: None)
    with pytest.raises(InvalidArgument, match="its scope needs 'tenant'"):
        call(needs_it, "acme")


def test_a_tool_says_which_scopes_count(guard, effects):
    def refund(order):
        effects.append(order)
        return len(effects)

    with guard.scope(tenant="acme"), guard.scope(job=1):
        guard.idempotent(key=["order"])(refund)("before it said so")
        tool = guard.idempotent(key=["order"], scope=["tenant"])(refund)
        with pytest.raises(PossibleRepeat):
            tool("before it said so")
    answers = []
    for tenant, job in (("acme", 1), ("acme", 2), ("globex", 2)):
        with guard.scope(tenant=tenant), guard.scope(job=job):
            answers.append(tool("a"))
    # A name is no part of the key.
    with guard.scope("acme"):
        answers.append(guard.idempotent(key=["order"], scope=[])(refund)("a"))
    assert answers == [2, 2, 3, 2]


@pytest.fixture
def ticket(local_guard, effects):
    """Call create_ticket on a new connection to a server."""
    from mcp import Client

    @functools.cache
    def server(name, account):
        def create_ticket(title: str) -> str:
            effects.append(f"{name} {account}")
            return effects[-1]

        return mcp_server(create_ticket, name=name)

    async def ticket(name, account="main", *, level="client", **options):
        async with Client(server(name, account)) as client:
            local_guard.mcp(client if level == "client" else client.session, {"create_ticket": ["title"]}, **options)
            return (await client.call_tool("create_ticket", {"title": "Broken"})).content[0].text

    return lambda *arguments, **options: asyncio.run(ticket(*arguments, **options))


def test_two_servers_each_have_create_ticket(ticket, effects, command, local_guard):
    assert [ticket(name) for name in ("issues", "desk") * 2] == ["issues main", "desk main"] * 2
    command("guard", "prune", local_guard._store.name, "--older-than", "0.000001s", "--tool", "create_ticket")
    assert [ticket("desk"), ticket("issues")] == ["desk main", "issues main"]
    assert effects == ["issues main", "desk main", "issues main"]


@pytest.mark.parametrize("level", ["client", "session"])
def test_two_servers_of_one_name(ticket, local_guard, level):
    assert ticket("desk", "acme", level=level) == "desk acme"
    assert "scope=[]" in ticket("desk", "globex", level=level)
    assert ticket("desk", "acme", level=level, scope=[]) == "desk acme"


@pytest.mark.slow
def test_a_server_that_is_renamed_where_it_is_repeats_nothing(local_guard, tmp_path):
    from mcp import Client, StdioServerParameters

    async def pay(name):
        program = f"from mcp.server.mcpserver import MCPServer\ns = MCPServer({name!r})"
        (script := tmp_path / "server.py").write_text(f"{program}\n@s.tool()\ndef pay(n: int): return 'paid'\ns.run()")
        async with Client(StdioServerParameters(command=sys.executable, args=[str(script)])) as client:
            return (await local_guard.mcp(client, {"pay": ["n"]}).call_tool("pay", {"n": 1})).content[0].text

    assert asyncio.run(pay("billing")) == "paid"
    assert "may differ in server.name." in asyncio.run(pay("payments"))
