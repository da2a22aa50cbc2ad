"""What recording adds to a tool call, with a folder as the store.

    python scripts/bench/time_agents.py

A scripted model asks for 20 calls at once. Runs with and without the recorder take turns, and the figure is the
difference of their least CPU times, for each call. It includes each call's share of what the run itself costs.
"""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from typing import Any

from workaudit import Recorder

CALLS, ROUNDS = 20, 100
Run = Callable[[], Awaitable[Any]]


async def look() -> str:
    """Look."""
    return "seen"


def langgraph(recorder: Recorder | None) -> Run:
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    async def model(_: Any) -> Any:
        calls = [{"name": "look", "args": {}, "id": f"c{n}"} for n in range(CALLS)]
        return {"messages": [AIMessage("", tool_calls=calls, id="reply")]}

    builder: Any = StateGraph(MessagesState)
    graph = builder.add_sequence([model, ("tools", ToolNode([look]))]).add_edge(START, "model").compile()
    graph = recorder.langgraph(graph) if recorder else graph
    return lambda: graph.ainvoke({"messages": ["Go."]})


def pydantic_ai(recorder: Recorder | None) -> Run:
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def model(messages: Any, _: Any) -> ModelResponse:
        calls: list[Any] = [ToolCallPart("look", {}, f"c{n}") for n in range(CALLS)]
        return ModelResponse(calls if len(messages) == 1 else [TextPart("Done.")])

    agent = Agent(FunctionModel(model), name="agent", tools=[look])
    agent = recorder.pydantic_ai(agent) if recorder else agent
    return lambda: agent.run("Go.")


def openai_agents(recorder: Recorder | None) -> Run:
    import agents
    from agents.testing import ScriptedModel, assistant_message, function_call

    agents.set_tracing_disabled(True)
    plain, tool = agents.run.AgentRunner().run, agents.function_tool(look)  # Taken before the recorder wraps it.
    if recorder:
        recorder.openai_agents()
    steps = [[function_call("look", {}, call_id=f"c{n}") for n in range(CALLS)], [assistant_message("Done.")]]
    run: Any = agents.run.AgentRunner().run if recorder else plain
    return lambda: run(agents.Agent("agent", model=ScriptedModel(steps), tools=[tool]), "Go.")


async def cpu_ms(run: Run) -> float:
    began = time.process_time()
    await run()
    return (time.process_time() - began) * 1000 / CALLS


async def main(folder: str) -> None:
    for framework in (langgraph, openai_agents, pydantic_ai):
        runs = framework(None), framework(Recorder(folder))
        plain, recorded = map(min, zip(*[[await cpu_ms(run) for run in runs] for _ in range(ROUNDS)], strict=True))
        print(f"{framework.__name__}: {plain:.3f} ms a call, and {recorded - plain:.3f} ms more when recorded")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
