"""Real agents whose models follow a script."""

import asyncio
import json


def mcp_server(*functions, name="billing"):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer(name)
    for function in functions:
        server.tool()(function)
    return server


def langchain_run(tool, calls, *, middleware=(), is_async=False, **run):
    """What the model is told. As a real one would, it insists on one answer to each call, under that call's id."""
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage, ToolMessage

    class Script(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    turns = [AIMessage("", tool_calls=[{"name": tool.name, "args": a, "id": f"c{n}"}]) for n, a in enumerate(calls)]
    agent = create_agent(Script(messages=iter([*turns, AIMessage("done")])), [tool], middleware=middleware)
    start = {"messages": ["bill them"]}
    messages = (asyncio.run(agent.ainvoke(start, **run)) if is_async else agent.invoke(start, **run))["messages"]
    answers = [message for message in messages if isinstance(message, ToolMessage)]
    assert [answer.tool_call_id for answer in answers] == [f"c{n}" for n in range(len(calls))]
    assert messages[-1].content == "done"
    return answers


def pydantic_ai_agent(toolset, calls, told, name="send_invoice", **options):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, RetryPromptPart, TextPart, ToolCallPart, ToolReturnPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, info):
        parts = [part for message in messages for part in message.parts]
        told[:] = [part.content for part in parts if isinstance(part, ToolReturnPart | RetryPromptPart)]
        is_done = len(told) == len(calls)
        return ModelResponse([TextPart("done") if is_done else ToolCallPart(name, calls[len(told)])])

    return Agent(FunctionModel(model), toolsets=[toolset], retries=3, **options)


async def openai_run(calls, context=None, **options):
    from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    told, name = [], options["tools"][0].name if "tools" in options else "send_invoice"

    class Script(Model):
        async def get_response(self, system_instructions, input, *_, **__):
            told[:] = [item["output"] for item in input if item.get("type") == "function_call_output"]
            if len(told) < len(calls):
                call = {"name": name, "call_id": f"c{len(told)}", "arguments": json.dumps(calls[len(told)])}
                item = ResponseFunctionToolCall(type="function_call", **call)
            else:
                text = [ResponseOutputText(type="output_text", text="done", annotations=[])]
                item = ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=text)
            return ModelResponse(output=[item], usage=Usage(), response_id=None)

        def stream_response(self, *_, **__):
            raise NotImplementedError

    agent = Agent(name="billing", model=Script(), **options)
    result = await Runner.run(agent, "bill", context=context, max_turns=20, run_config=RunConfig(tracing_disabled=True))
    return told, result
