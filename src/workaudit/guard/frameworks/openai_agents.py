"""The function tools of OpenAI's Agents SDK."""

import copy
import json
from collections.abc import Sequence
from typing import Any

from agents import FunctionTool, ModelBehaviorError, ToolOutputFileContent, ToolOutputImage, ToolOutputText
from agents.tool import set_function_tool_failure_error_function, with_function_tool_failure_error_handler
from agents.tool_context import ToolContext

from workaudit.guard.frameworks.named import NamedTools, NotRunError, Offer, RefusalError


def guard_tools(agent_tools: Sequence[Any], tools: NamedTools) -> list[Any]:
    tools.expect([tool.name for tool in agent_tools if isinstance(tool, FunctionTool)], are_all=True)
    return [_guard(t, tools) if isinstance(t, FunctionTool) and t.name in tools else t for t in agent_tools]


def _guard(tool: FunctionTool, tools: NamedTools) -> FunctionTool:
    origin = getattr(tool, "__wrapped__", None) or tool.on_invoke_tool
    # An answer that must fit a schema has no room for the notice.
    on_replay = (lambda result, _: result) if tool.output_json_schema else _say_replayed
    guarded = tools.guarded(tool.name, Offer(tool.params_json_schema, on_replay, origin))
    # The SDK turns an exception into text, which would be stored as a result. This copy lets it through.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None).on_invoke_tool

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        async def run() -> Any:
            try:
                return await raising(context, text)
            except ModelBehaviorError as error:
                if str(error).startswith(f"Invalid JSON input for tool {tool.name}"):
                    raise NotRunError(error) from None
                raise

        try:
            return await guarded(_arguments(tool.name, text), run, {"context": context.context})
        except RefusalError as refusal:
            return str(refusal)
        except NotRunError as stop:
            raise stop.result from None

    outer = copy.copy(tool)
    outer.on_invoke_tool = invoke
    if prepare := getattr(raising, "prepare_arguments", None):
        # As the SDK made the tool: its errors are worded by its own function, and approval sees parsed arguments.
        vars(invoke)["__agents_prepare_arguments__"] = prepare
        outer.on_invoke_tool = with_function_tool_failure_error_handler(invoke, lambda *_: None)
    # A copy binds the handler to its tool.
    return copy.copy(outer)


def _say_replayed(result: Any, notice: str) -> Any:
    parts = list(result) if isinstance(result, list | tuple) and result else [result]
    kinds = {str(part.get("type")) if isinstance(part, dict) else type(part) for part in parts}
    if kinds <= {"text", "image", "file", ToolOutputText, ToolOutputImage, ToolOutputFileContent}:
        return [*parts, ToolOutputText(text=notice)]
    return f"{result}\n\n{notice}"


def _arguments(name: str, text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text or "{}")
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise RefusalError(f"{name} was not run: its arguments must be a JSON object.")
    return arguments
