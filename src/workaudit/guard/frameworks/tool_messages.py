"""Fit a replay or a refusal to the call that LangChain or LangGraph is making now.

A chat model rejects a history in which a tool call has no answer under its own id. Nothing here imports LangChain.
"""

import dataclasses
import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from workaudit.guard.tool import Tool

_MESSAGES = "langchain_core.messages.tool"


def fit_replay(result: Any, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _MESSAGES not in sys.modules or not any(tool_messages(result)):
        return result
    call_id = _call_id(tool, tool.roles.bind(args, kwargs))
    return result if call_id is None else readdress(result, call_id)


def fit_refusal(answer: Any, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _MESSAGES not in sys.modules or not isinstance(answer, str):
        return answer
    for argument in (*args, *kwargs.values()):
        if type(argument).__name__ == "ToolCallRequest":
            return refusal_message(answer, argument.tool_call)
    return (answer, None) if _is_asked_for_an_artifact(tool) else answer


def refusal_message(text: str, tool_call: Mapping[str, Any]) -> Any:
    message = sys.modules[_MESSAGES].ToolMessage
    return message(text, tool_call_id=tool_call["id"], name=tool_call["name"], status="error")


def readdress(result: Any, call_id: str) -> Any:
    """Make a stored result the answer to this call."""
    if answers := list(tool_messages(result)):
        # A Command may carry the whole history, in which the tool's own answer comes last.
        own = answers[-1]
        if own.tool_call_id != call_id:
            # With the first answer's `id`, this one would replace it in the graph's state.
            own.tool_call_id, own.id = call_id, None
    return result


def tool_messages(value: Any) -> Iterator[Any]:
    if isinstance(value, sys.modules[_MESSAGES].ToolMessage):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from tool_messages(part)
    elif dataclasses.is_dataclass(value) and type(value).__name__ == "Command":
        yield from tool_messages(getattr(value, "update", None))


def _call_id(tool: Tool, values: Mapping[str, Any]) -> str | None:
    """From an injected id, a ToolRuntime or a ToolCallRequest."""
    annotations = getattr(tool.function, "__annotations__", {})
    for name, value in values.items():
        if name == "tool_call_id" or "InjectedToolCallId" in repr(annotations.get(name)):
            return str(value)
        if isinstance(call_id := getattr(value, "tool_call_id", None), str):
            return call_id
        if isinstance(call := getattr(value, "tool_call", None), dict):
            return call.get("id")
    return None


def _is_asked_for_an_artifact(tool: Tool) -> bool:
    """LangChain tells a function nothing of its response_format, so ask the LangChain tool that is calling it."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("langchain_core.tools."):
            caller = frame.f_locals.get("self")
            functions = [inspect.unwrap(f) for name in ("func", "coroutine") if (f := getattr(caller, name, None))]
            is_ours = inspect.unwrap(tool.function) in functions
            return is_ours and getattr(caller, "response_format", None) == "content_and_artifact"
        frame = frame.f_back
    return False
