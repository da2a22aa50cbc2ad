"""What each framework's hook writes, on the real library."""

import asyncio
import json
from contextlib import aclosing
from contextvars import Context
from threading import Thread

import pytest

from scripted_agents import (
    FRAMEWORKS,
    SECRET,
    THREAD,
    confirm,
    langchain_model,
    langchain_tool,
    mail,
    openai_agent,
    openai_tool,
    play,
    quick,
    tool_graph,
)
from workaudit import Recorder

WITH_TOOLS = [name for name in FRAMEWORKS if name != "a2a"]
HEALTHY = ["look", "broken", "delegate", "refund"]


def stories(folder):
    """For each id, the tasks of its chain of parents, and its events but for acceptances."""
    text = "".join(path.read_text() for path in sorted((folder / "events").glob("*.jsonl")))
    assert SECRET not in text
    chains, events = {}, {}
    for event in map(json.loads, text.splitlines()):
        if event["event"] == "accepted":
            chains[event["work_id"]] = f"{chains.get(event.get('parent_id'), '')}/{event['task']}"
        elif event["event"] != "heartbeat":
            events.setdefault(event["work_id"], []).append(event["event"])
    return sorted(f"{chains.get(name, name)[1:]}: {' '.join(listed)}" for name, listed in events.items())


def lost(folder):
    return [story for story in stories(folder) if not story.endswith(("completed", "failed", "cancelled"))]


@pytest.fixture
def recorder(tmp_path):
    return Recorder(tmp_path / "events")


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_healthy_run_waits_for_approval_and_ends_once(tmp_path, framework, streams):
    play(framework, tmp_path, HEALTHY, streams=streams)
    assert {story.partition(": ")[2] for story in lost(tmp_path)} == {"started paused"}
    play(framework, tmp_path, HEALTHY, resumes=True, streams=streams)

    once = [story.replace("started paused ", "") for story in stories(tmp_path)]
    if framework == "a2a":
        assert sorted(once) == ["a2a: started completed"] * 3 + ["a2a: started failed"]
    else:
        assert once == [
            "boss/broken: started failed",
            "boss/delegate/helper/look: started completed",
            "boss/delegate/helper: started completed",
            "boss/delegate: started completed",
            "boss/look: started completed",
            "boss/refund: started completed",
            "boss: started completed",
        ]


@pytest.mark.parametrize("framework", WITH_TOOLS)
def test_a_cancelled_helper_and_its_call_are_left_behind(tmp_path, framework):
    play(framework, tmp_path, ["impatient"])
    call, helper = lost(tmp_path)
    assert helper == "boss/impatient/helper: started abandoned"
    assert call in [f"boss/impatient/helper/look: started {ending}" for ending in ("abandoned", "unanswered")]


@pytest.mark.parametrize("framework", WITH_TOOLS)
def test_a_call_that_never_starts_is_unanswered(tmp_path, framework):
    play(framework, tmp_path, ["dropped"])
    assert "boss/dropped: started unanswered" in lost(tmp_path)


@pytest.mark.parametrize("framework", ["langgraph", "pydantic_ai"])
def test_a_placeholder_is_no_answer(tmp_path, framework):
    play(framework, tmp_path, ["patched"])
    assert any(story.startswith("boss/patched: started unanswered") for story in lost(tmp_path))


def test_a_chain_of_parents_crosses_an_a2a_request_whose_client_hangs_up(recorder, tmp_path):
    from a2a.client import BaseClient, ClientConfig
    from a2a.helpers import new_task_from_user_message, new_text_message
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.context import ServerCallContext
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCapabilities, AgentCard, Role, SendMessageRequest, StreamResponse
    from langchain.agents import create_agent

    class Executor(AgentExecutor):
        cancel = None

        async def execute(self, context, queue):
            await queue.enqueue_event(new_task_from_user_message(context.message))
            await has_hung_up.wait()
            await recorder.langgraph(create_agent(langchain_model([]), name="helper")).ainvoke({"messages": ["Go."]})
            await TaskUpdater(queue, context.task_id, context.context_id).complete()

    class Transport:
        async def send_message_streaming(self, request, context):
            """The server shares no context with its client."""
            events = server.on_message_send_stream(request, ServerCallContext())
            yield await asyncio.create_task(first_of(events), context=Context())

    async def first_of(events):
        async with aclosing(events):
            return StreamResponse(task=await anext(events))

    async def delegate():
        request = SendMessageRequest(message=new_text_message(SECRET, role=Role.ROLE_USER))
        async for _ in BaseClient(card, ClientConfig(), Transport(), []).send_message(request):
            has_hung_up.set()
        return "asked"

    async def run():
        boss = create_agent(langchain_model(["delegate"]), [langchain_tool("delegate", delegate)], name="boss")
        await recorder.langgraph(boss).ainvoke({"messages": ["Go."]})
        while not any(story.startswith("boss/delegate/a2a: started ") for story in stories(tmp_path)):
            await asyncio.sleep(0.01)

    card, has_hung_up = AgentCard(capabilities=AgentCapabilities(streaming=True)), asyncio.Event()
    server = DefaultRequestHandler(Executor(), recorder.a2a(InMemoryTaskStore()), card)
    asyncio.run(asyncio.wait_for(run(), 60))
    chains = ["boss/delegate/a2a/helper", "boss/delegate/a2a", "boss/delegate", "boss"]
    assert stories(tmp_path) == [f"{chain}: started completed" for chain in chains]


@pytest.mark.parametrize("ask", ["dropped", "impatient"])
def test_an_executor_that_leaves_its_task_working(tmp_path, ask):
    play("a2a", tmp_path, [ask])
    assert lost(tmp_path) == ["a2a: started unanswered"]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_second_turn_with_the_same_call_ids_is_new_work(tmp_path, framework):
    for _ in range(2):
        play(framework, tmp_path, ["look"])
    assert {story.partition(": ")[2] for story in stories(tmp_path)} == {"started completed"}


def test_an_interrupted_graph_pauses_the_job_around_it(recorder, tmp_path):
    from langgraph.types import Command

    graph = tool_graph(recorder, [confirm])
    for given in ({"messages": ["Go."]}, Command(resume="yes")):
        with recorder.running("/job"):
            graph.invoke(given, THREAD)
    assert [story.partition(": ")[2] for story in stories(tmp_path)] == ["started paused started completed"] * 3


def test_a_tool_that_runs_again_when_its_neighbour_is_resumed(recorder, tmp_path):
    from langgraph.types import Command

    graph = tool_graph(recorder, [mail, confirm]).with_config(max_concurrency=1)
    graph.invoke({"messages": ["Go."]}, THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    assert "boss/mail: started completed started completed" in stories(tmp_path)


@pytest.mark.parametrize("options", [{}, {"interrupt_before": ["tools"]}])
def test_a_caller_may_stop_reading_at_an_interrupt_and_edit_the_state(recorder, tmp_path, options):
    from langgraph.types import Command

    graph = tool_graph(recorder, [mail if options else confirm], **options)
    chunks = graph.stream({"messages": ["Go."]}, THREAD)
    next(chunk for chunk in chunks if "__interrupt__" in chunk)
    chunks.close()
    assert {story.partition(": ")[2] for story in stories(tmp_path)} == {"started paused"}
    graph.update_state(THREAD, {"messages": graph.get_state(THREAD).values["messages"][-1:]})
    graph.invoke(None if options else Command(resume="yes"), THREAD)
    assert (len(stories(tmp_path)), lost(tmp_path)) == (2, [])


def test_a_new_turn_leaves_a_waiting_call_unanswered(recorder, tmp_path):
    graph = tool_graph(recorder, [confirm])
    for _ in range(2):
        graph.invoke({"messages": ["Go."]}, THREAD)
    assert {"boss/confirm: started paused unanswered", "boss: started paused cancelled"} < set(stories(tmp_path))


def test_a_node_may_answer_by_itself_and_a_malformed_call_is_owed_too(recorder, tmp_path):
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph

    calls = {"tool_calls": [{"name": "mail", "args": {}, "id": "a"}]}
    reply = AIMessage("", **calls, invalid_tool_calls=[{"name": "refund", "args": "{", "id": "b"}])
    answer = {"role": "tool", "tool_call_id": "a", "content": "sent"}
    nodes = [("model", lambda _: {"messages": [reply]}), ("tools", lambda _: {"messages": [answer]})]
    graph = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "model").compile(name="boss")
    recorder.langgraph(graph).invoke({"messages": ["Go."]})
    assert stories(tmp_path)[:2] == ["boss/mail: started completed", "boss/refund: started unanswered"]


def test_one_of_two_parallel_hand_offs_is_dropped(recorder, tmp_path):
    from langchain.agents import create_agent
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command

    def hand_off(name):
        async def body():
            return Command(goto=name, graph=Command.PARENT)

        return langchain_tool(f"to_{name}", body)

    graph = StateGraph(MessagesState).add_edge(START, "boss")
    graph.add_node("boss", create_agent(langchain_model(["to_a", "to_b"]), [hand_off("a"), hand_off("b")]))
    for name in "ab":
        graph.add_node(name, create_agent(langchain_model([]), name=name))
    asyncio.run(recorder.langgraph(graph.compile(name="team")).ainvoke({"messages": ["Go."]}))

    [dropped] = {"a", "b"} - {story[5] for story in stories(tmp_path) if story[6] == ":"}
    assert lost(tmp_path) == [f"team/boss/to_{dropped}: started unanswered"]


def test_a_helper_that_waits_for_approval_within_a_langgraph_tool(recorder, tmp_path):
    from langchain.agents import create_agent
    from langgraph.types import Command

    helper = recorder.langgraph(create_agent(langchain_model(["mail", "confirm"]), [mail, confirm], name="helper"))

    def delegate(text: str):
        """Hand it on."""
        return helper.invoke({"messages": [text]})["messages"][-1].content

    graph = tool_graph(recorder, [delegate])
    graph.invoke({"messages": ["Go."]}, THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    resumed = ["boss/delegate/helper/confirm", "boss/delegate/helper", "boss/delegate", "boss"]
    expected = [f"{chain}: started paused started completed" for chain in resumed]
    assert stories(tmp_path) == sorted([*expected, "boss/delegate/helper/mail: started completed"])


@pytest.mark.parametrize("is_approved", [True, False])
def test_a_helper_that_waits_for_approval_within_an_openai_tool(recorder, tmp_path, is_approved):
    import agents

    class Counting(agents.RunHooks):
        tools = 0

        async def on_tool_start(self, *_):
            self.tools += 1

    async def run():
        helper = openai_agent("helper", ["refund"], [openai_tool("refund", quick)])
        boss = openai_agent("boss", ["delegate"], [helper.as_tool("delegate", "Delegate.")])
        held = await agents.Runner.run(boss, "Go.", hooks=hooks)
        state = await agents.RunState.from_json(boss, held.to_state().to_json())
        (state.approve if is_approved else state.reject)(state.get_interruptions()[0])
        await agents.Runner.run(boss, state)

    hooks = Counting()
    recorder.openai_agents()
    asyncio.run(run())
    assert (hooks.tools, len(stories(tmp_path)), lost(tmp_path)) == (1, 4, [])


def test_a_replay_from_an_earlier_checkpoint_runs_the_tool_again(recorder, tmp_path):
    graph = tool_graph(recorder, [mail])
    graph.invoke({"messages": ["Go."]}, THREAD)
    graph.invoke(None, next(state for state in graph.get_state_history(THREAD) if state.next == ("tools",)).config)
    assert "boss/mail: started completed started completed" in stories(tmp_path)


def test_a_slow_tool_that_a_second_worker_resumes_runs_twice(recorder, tmp_path):
    runs = []

    def slow(text: str):
        """Take long."""
        if runs.append(text) or len(runs) == 1:
            worker = Thread(target=lambda: graph.invoke(None, THREAD))
            worker.start()
            worker.join()
        return "done"

    graph = tool_graph(recorder, [slow])
    graph.invoke({"messages": ["Go."]}, THREAD, durability="sync")
    assert "boss/slow: started started completed completed" in stories(tmp_path)


def test_text_before_a_call_ends_a_pydantic_ai_stream(recorder, tmp_path):
    from pydantic_ai import Agent
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    async def stream(messages, _):
        yield "I will send it."
        yield {1: DeltaToolCall("mail", '{"text": "a"}', tool_call_id="c1")}

    async def run():
        agent = Agent(FunctionModel(stream_function=stream), name="boss", tools=[mail], end_strategy="early")
        async with recorder.pydantic_ai(agent).run_stream("Go.") as result:
            await result.get_output()

    asyncio.run(run())
    assert stories(tmp_path) == ["boss/mail: started unanswered", "boss: started completed"]


def test_a_streamed_openai_run_that_its_caller_cancels(recorder, tmp_path):
    import agents

    async def run():
        async def stop():
            result.cancel()
            await asyncio.Event().wait()

        result = agents.Runner.run_streamed(openai_agent("boss", ["look"], [openai_tool("look", stop)]), "Go.")
        async for _ in result.stream_events():
            pass
        await asyncio.wait([result.run_loop_task])

    recorder.openai_agents()
    asyncio.run(run())
    assert "boss: started cancelled" in stories(tmp_path)
    assert [story.partition(":")[0] for story in lost(tmp_path)] == ["boss/look"]
