"""One small agent on each framework, with a scripted model. Each `play` builds all anew, as another process would.

The model asks for the tools in `asks` at once, and then says that it is done. `refund` waits for approval,
`broken` fails, `delegate` runs a helper, `impatient` cancels its helper, and `dropped` is never carried out.
Nor is `patched`, but the model is given a placeholder for its result.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from workaudit import Recorder

os.environ["LANGSMITH_TRACING"] = "false"
SECRET = "s3cret"
THREAD = {"configurable": {"thread_id": "1"}}
OPENAI_PROCESSORS = []
UNRECORDED = SimpleNamespace(langgraph=lambda graph: graph, pydantic_ai=lambda agent: agent, openai_agents=tuple)


def refund_or_die():
    if os.environ.get("DIE"):
        os.kill(os.getpid(), signal.SIGKILL)
    return SECRET


async def cancelled(start_helper):
    has_begun = asyncio.Event()

    async def hang():
        has_begun.set()
        await asyncio.Event().wait()

    helper = asyncio.ensure_future(start_helper(hang))
    await has_begun.wait()
    helper.cancel()
    with suppress(asyncio.CancelledError):
        await helper
    return "It took too long."


async def quick():
    return SECRET


def langchain_model(asks):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            calls = [{"name": name, "args": {"text": SECRET}, "id": f"c{n}"} for n, name in enumerate(asks)]
            reply = AIMessage("", tool_calls=calls) if messages[-1].type == "human" else AIMessage("Done.")
            return ChatResult(generations=[ChatGeneration(message=reply)])

    return Scripted()


def langchain_tool(name, body):
    from langchain_core.tools import StructuredTool

    async def run(text: str):
        return await body()

    return StructuredTool.from_function(coroutine=run, name=name, description=name, handle_tool_error=True)


def tool_graph(recorder, tools, **options):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    model, graph = langchain_model([tool.__name__ for tool in tools]), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools)).add_edge("tools", "model")
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return recorder.langgraph(graph.compile(InMemorySaver(), name="boss", **options))


def mail(text: str):
    """Send it."""
    return "sent"


def confirm(text: str):
    """Ask first."""
    from langgraph.types import interrupt

    return interrupt("May I?")


async def langgraph(recorder, folder, asks, *, resumes=False, streams=False):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import ToolException
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.types import Command

    async def helper(body=quick):
        agent = create_agent(langchain_model(["look"]), [langchain_tool("look", body)], name="helper")
        return (await agent.ainvoke({"messages": [SECRET]}))["messages"][-1].content

    async def broken():
        raise ToolException(SECRET)

    async def refund():
        return refund_or_die()

    @after_model(can_jump_to=["end", "model"])
    def drop(state, _):
        if "patched" in asks and state["messages"][-1].tool_calls:
            text = "Tool call patched with id c0 was cancelled - another message came in."
            return {"messages": [ToolMessage(text, tool_call_id="c0")], "jump_to": "model"}
        return {"jump_to": "end"} if "dropped" in asks else None

    bodies = {"look": quick, "broken": broken, "refund": refund, "delegate": helper, "dropped": quick}
    tools = [langchain_tool(*pair) for pair in (bodies | {"impatient": lambda: cancelled(helper)}).items()]
    async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        middleware = [HumanInTheLoopMiddleware({"refund": True}), drop]
        agent = create_agent(langchain_model(asks), tools, middleware=middleware, checkpointer=saver, name="boss")
        graph, config = recorder.langgraph(agent), THREAD
        given = Command(resume={"decisions": [{"type": "approve"}]}) if resumes else {"messages": [SECRET]}
        if streams:
            async for _ in graph.astream(given, config, stream_mode="messages", durability="sync"):
                pass
        else:
            await graph.ainvoke(given, config, durability="sync")


def openai_agent(name, asks, tools, *, is_resumed=False, **more):
    import agents
    from agents.testing import ScriptedModel, assistant_message, function_call

    agents.set_trace_processors(OPENAI_PROCESSORS)  # In place of the upload.
    calls = [function_call(tool, {"input": SECRET}, call_id=f"{name}{n}") for n, tool in enumerate(asks)]
    steps = [calls] * bool(calls and not is_resumed) + [[assistant_message("Done.")]]
    return agents.Agent(name, model=ScriptedModel(steps), tools=tools, **more)


def openai_tool(name, body):
    import agents

    async def run(input: str):
        return await body()

    return agents.function_tool(run, name_override=name, needs_approval=name == "refund")


async def openai_agents(recorder, folder, asks, *, resumes=False, streams=False):
    import agents

    def helper(body=quick):
        return openai_agent("helper", ["look"], [openai_tool("look", body)])

    async def broken():
        raise ValueError(SECRET)

    async def refund():
        return refund_or_die()

    def impatient():
        return cancelled(lambda body: agents.Runner.run(helper(body), SECRET))

    recorder.openai_agents()
    bodies = {"look": quick, "broken": broken, "refund": refund, "impatient": impatient}
    tools = [*(openai_tool(*pair) for pair in bodies.items()), helper().as_tool("delegate", "Delegate.")]
    # Of two hand-offs in one reply, the SDK makes only the first.
    others = [agents.handoff(openai_agent(name, [], []), tool_name_override=name) for name in ("made", "dropped")]
    boss = openai_agent("boss", ["made"] * ("dropped" in asks) + asks, tools, is_resumed=resumes, handoffs=others)
    given = SECRET
    if resumes:
        given = await agents.RunState.from_string(boss, (folder / "state.json").read_text())
        for held in given.get_interruptions():
            given.approve(held)
    if streams:
        result = agents.Runner.run_streamed(boss, given)
        async for _ in result.stream_events():
            pass
    else:
        result = await agents.Runner.run(boss, given)
    if result.interruptions:
        (folder / "state.json").write_text(result.to_state().to_string())


async def pydantic_ai(recorder, folder, asks, *, resumes=False, streams=False):
    from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
    from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    def agent(name, asks, bodies):
        def reply(messages, _):
            calls = [ToolCallPart(tool, {"text": SECRET}, f"c{n}") for n, tool in enumerate(asks)]
            return ModelResponse(calls if len(messages) == 1 else [TextPart("Done.")])

        async def stream(messages, about):
            calls = reply(messages, about).tool_calls
            parts = [
                DeltaToolCall(call.tool_name, json.dumps(call.args), tool_call_id=call.tool_call_id) for call in calls
            ]
            yield dict(enumerate(parts)) or "Done."

        def tool(name, body):
            async def run(text: str):
                return await body()

            return Tool(run, name=name, requires_approval=name == "refund")

        model, tools = FunctionModel(reply, stream_function=stream), [tool(*pair) for pair in bodies.items()]
        return recorder.pydantic_ai(Agent(model, name=name, tools=tools, output_type=[str, DeferredToolRequests]))

    async def helper(body=quick):
        return (await agent("helper", ["look"], {"look": body}).run(SECRET)).output

    async def broken():
        raise ModelRetry(SECRET)

    async def refund():
        return refund_or_die()

    bodies = {"look": quick, "broken": broken, "refund": refund, "delegate": helper, "dropped": quick}
    boss = agent("boss", asks, bodies | {"impatient": lambda: cancelled(helper), "patched": quick})
    given = {"user_prompt": SECRET}
    if {"dropped", "patched"} & set(asks):
        async with boss.iter(SECRET) as run:
            async for node in run:
                if boss.is_call_tools_node(node):
                    break
        if "dropped" in asks:
            return
        given["message_history"] = run.all_messages()
        given["message_history"][-1].state = "interrupted"
    if resumes:
        history = ModelMessagesTypeAdapter.validate_json((folder / "history.json").read_bytes())
        approvals = {f"c{asks.index('refund')}": True}
        given = {"message_history": history, "deferred_tool_results": DeferredToolResults(approvals=approvals)}
    if streams:
        async with boss.run_stream(**given) as result:
            await result.get_output()
    else:
        result = await boss.run(**given)
    if not resumes:
        (folder / "history.json").write_bytes(result.all_messages_json())


async def a2a(recorder, folder, asks, *, resumes=False, streams=False):
    """Each of `asks` is a task of its own."""
    from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.context import ServerCallContext
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCapabilities, AgentCard, Role, SendMessageRequest, Task, TaskState

    saved, is_working = folder / "task.bin", asyncio.Event()

    class Store(InMemoryTaskStore):
        async def save(self, task, context):
            await super().save(task, context)
            if task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
                saved.write_bytes(task.SerializeToString())
            if task.status.state == TaskState.TASK_STATE_WORKING:
                asyncio.get_running_loop().call_soon(is_working.set)

    class Executor(AgentExecutor):
        async def execute(self, context, queue):
            if not context.current_task:
                await queue.enqueue_event(new_task_from_user_message(context.message))
            ask, updater = context.get_user_input(), TaskUpdater(queue, context.task_id, context.context_id)
            await updater.start_work()
            await is_working.wait()
            if ask == "broken":
                raise ValueError(SECRET)
            if ask == "impatient":
                raise asyncio.CancelledError
            if ask == "refund" and not resumes:
                await updater.requires_input()
            elif ask != "dropped":
                await updater.add_artifact([new_text_part(refund_or_die())])
                await updater.complete()

        async def cancel(self, context, queue):
            raise NotImplementedError

    store, task = Store(), Task()
    if resumes:
        task.ParseFromString(saved.read_bytes())
        await store.save(task, ServerCallContext())
    card = AgentCard(name="boss", capabilities=AgentCapabilities(streaming=True))
    server = DefaultRequestHandler(Executor(), recorder.a2a(store), card)

    async def send(ask):
        ids = {"task_id": task.id, "context_id": task.context_id} if resumes else {}
        request = SendMessageRequest(message=new_text_message(ask, role=Role.ROLE_USER, **ids))
        with suppress(ValueError):
            if streams:
                async for _ in server.on_message_send_stream(request, ServerCallContext()):
                    pass
            else:
                await server.on_message_send(request, ServerCallContext())

    await asyncio.gather(*map(send, ["refund"] if resumes else asks))


FRAMEWORKS = {play.__name__: play for play in (langgraph, openai_agents, pydantic_ai, a2a)}


def play(framework, folder, asks, **options):
    (folder := Path(folder)).mkdir(exist_ok=True)
    asyncio.run(FRAMEWORKS[framework](Recorder(folder / "events", lease=2), folder, asks, **options))


def trace(instrumentation, path, asks, resumes):
    """With an instrumentation in place of the recorder."""
    import record_traces

    if instrumentation == "OpenAI Agents":
        from agents.tracing.processors import BatchTraceProcessor

        items = []
        OPENAI_PROCESSORS.append(BatchTraceProcessor(SimpleNamespace(export=items.extend)))
        try:
            asyncio.run(openai_agents(UNRECORDED, Path(path).parent, asks, resumes=resumes))
        finally:
            OPENAI_PROCESSORS.pop().shutdown()
        Path(path).write_text("".join(json.dumps(item.export()) + "\n" for item in items))
        return
    if instrumentation == "pydantic-ai":
        from pydantic_ai import Agent
        from pydantic_ai.models.instrumented import InstrumentationSettings

        with record_traces.recording(Path(path)) as provider:
            Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
            try:
                asyncio.run(pydantic_ai(UNRECORDED, Path(path).parent, asks, resumes=resumes))
            finally:
                Agent.instrument_all(False)
        return
    if instrumentation == "OpenInference":
        from openinference.instrumentation.langchain import LangChainInstrumentor as Instrumentor
    else:
        from opentelemetry.instrumentation.langchain import LangchainInstrumentor as Instrumentor
    with record_traces.recording(Path(path), Instrumentor()):
        asyncio.run(langgraph(UNRECORDED, Path(path).parent, asks, resumes=resumes))


def apart(call, **environment):
    """Call a function of this module in a process of its own."""
    program = f"import sys; sys.path[:0] = {sys.path!r}; import scripted_agents; scripted_agents.{call}"
    return subprocess.run([sys.executable, "-c", program], env=os.environ | environment, check=False)
