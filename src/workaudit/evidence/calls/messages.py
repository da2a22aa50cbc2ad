"""How each library writes a chat's messages, and the tool calls and answers in them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from workaudit.record.agents.placeholders import is_placeholder

Json = dict[str, Any]

# A transcript may have no other mark of a failure than its words.
_FAILURE = re.compile(r"(?i)(?:error|exception|timeout)\b(?!\W*(?:null|none|false))|\bfail(?:ed|ure)\b|\btimed out")
_JSON_OF_MESSAGES = re.compile(r'\s*[\[{].*?"(role|type|kind|function|args)\\*"\s*:', re.DOTALL)
_CALL = re.compile("(tool.?use|[-_]call)$")
_ROLES = {"human": "user", "ai": "assistant", "aimessagechunk": "assistant", "developer": "system"}


@dataclass
class Call:
    tool_name: str
    arguments: object
    status: str = "running"
    result: str | None = None


@dataclass
class Answer:
    text: str
    status: str


def opened(value: object) -> object:
    """A database or a log may keep messages as JSON text."""
    if isinstance(value, str) and _JSON_OF_MESSAGES.match(value):
        with suppress(ValueError):
            return opened(json.loads(value))
    return value


def _unwrapped(message: Any) -> Any:
    """LangChain has two ways to wrap the fields of a message."""
    match message:
        case {"role": role}:
            return message | {"role": role.strip().lower()} if isinstance(role, str) else message
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)} if "Message" in kind:
            return fields | {"type": kind.partition("Message")[0].lower()}
        case {"type": str(kind), "data": {"content": _} as fields}:
            return fields | {"type": kind}
    return message


def role_of(value: object) -> str | None:
    """Usually system, user, assistant or tool. None for what is no message."""
    match message := _unwrapped(value):
        case {"role": str(role)} if message.keys() & {"content", "tool_calls", "parts"}:
            return _ROLES.get(role, role)
        case {"type": "system" | "human" | "ai" | "AIMessageChunk" | "tool" as kind, "content": _}:
            return _ROLES.get(kind.lower(), kind)
        case {"type": "function_call"} | {"kind": "response", "parts": list()}:
            return "assistant"
        case {"type": "function_call_output" | "function_call_result"}:
            return "tool"
        # A reply that is kept without its role
        case {"tool_calls": [dict(), *_]}:
            return "assistant"
        case {"type": str(kind), "name": _} if _CALL.search(kind):
            return "assistant"
        case {"kind": "request", "parts": list()}:
            return "user"
    return None


def words_of(message: Json) -> str:
    """Its text alone, which stays the same from one request to the next."""
    message = _unwrapped(message)
    content = message.get("content") or message.get("parts") or []
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") or part.get("content") if isinstance(part, dict) else part for part in parts)
    return "".join(text for text in texts if isinstance(text, str))


def steps(message: Json) -> list[tuple[str, Call | Answer]]:
    """Each call and answer, with the call's id."""
    message = _unwrapped(message)
    if (own := list(_step(message))) and isinstance(own[0][1], Answer):
        return [(str(own[0][0]), own[0][1])]  # Calls that a result quotes are not this chat's.
    # LangChain lists the calls, and keeps the provider's blocks for them too.
    within = _steps_in(message, "tool_calls", "invalid_tool_calls") or _steps_in(message, "content", "parts")
    return [(str(request), step) for request, step in own + within]


def _steps_in(message: Json, *names: str) -> list[tuple[str, Call | Answer]]:
    return [
        step
        for name in names
        if name in message and isinstance(parts := opened(message[name]), list)
        for part in parts
        for step in _step(part, is_listed=name.endswith("calls"))
    ]


def _step(part: Any, *, is_listed: bool = False) -> Iterator[tuple[str, Call | Answer]]:
    match part:
        # OpenAI's Chat Completions, and LangChain
        case {"function": dict(function)}:
            yield part.get("id") or "", Call(function.get("name") or "", function.get("arguments"))
        case {"name": str(name), "args": arguments} if is_listed:
            yield part.get("id") or "", Call(name, arguments)
        case {"role": "tool"} | {"type": "tool"} if "parts" not in part:
            yield part.get("tool_call_id") or "", _answer(part.get("content"), part.get("status") == "error")
        # OpenAI's Responses, and its Agents SDK for JavaScript
        case {"type": "function_call"}:
            yield part.get("call_id") or part["callId"], Call(part["name"], part.get("arguments"))
        case {"type": "function_call_output" | "function_call_result"}:
            yield part.get("call_id") or part["callId"], _answer(part.get("output"))
        # Anthropic's Messages
        case {"type": "tool_use" | "mcp_tool_use"}:
            yield part["id"], Call(part["name"], part.get("input"))
        case {"type": "tool_result" | "mcp_tool_result"}:
            yield part["tool_use_id"], _answer(part.get("content"), bool(part.get("is_error")))
        # OpenTelemetry
        case {"type": "tool_call", "name": str(name)}:
            yield part.get("id") or "", Call(name, part.get("arguments", part.get("args")))
        case {"type": "tool_call_response"}:
            yield part.get("id") or "", _answer(part.get("response", part.get("result")))
        # pydantic-ai, which lists the faults of arguments that it rejected
        case {"part_kind": "tool-call"}:
            yield part["tool_call_id"], Call(part["tool_name"], part.get("args"))
        case {"part_kind": "retry-prompt", "content": list()} | {"outcome": "retried", "content": list()}:
            yield part["tool_call_id"], Answer("", "no_effect")
        case {"part_kind": "tool-return", "outcome": "denied"}:
            yield part["tool_call_id"], Answer("", "no_effect")
        case {"part_kind": "tool-return", "outcome": "interrupted" | "skipped"}:
            yield part["tool_call_id"], Answer(str(part.get("content")), "unanswered")
        case {"part_kind": "tool-return" | "retry-prompt" as kind}:
            has_failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "retried")
            yield part["tool_call_id"], _answer(part.get("content"), has_failed)
        case {"function_call": {"name": name}} | {"name": name, "args": _}:
            yield "", Call(name, None, "not_understood")
        case {"type": str(kind)} if _CALL.search(kind):
            yield "", Call(part.get("name") or part.get("toolName") or kind, None, "not_understood")


def _answer(content: object, has_failed: bool = False) -> Answer:
    match content:
        case str(text) | [{"type": "text", "text": str(text)}] | {"type": "text", "text": str(text)}:
            pass
        case _:
            text = json.dumps(content)
    if is_placeholder(text):
        return Answer(text, "unanswered")
    return Answer(text, "error" if has_failed or _FAILURE.search(text[:200]) else "completed")


def puzzles(value: object) -> Iterator[tuple[str, Call]]:
    """What looks like a call, at any depth, in a message of no known format."""
    if isinstance(value, dict):
        if isinstance(value.get("name"), str) and value.keys() & {"input", "args", "arguments"}:
            yield "", Call(value["name"], None, "not_understood")
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from puzzles(part)
