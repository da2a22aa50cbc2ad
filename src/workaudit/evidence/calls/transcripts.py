"""The tool calls in a chat, as OpenAI's and Anthropic's APIs write its messages."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

# A transcript may have no other mark of a failure than its words.
_FAILURE = re.compile(r"(?i)(?:error|exception|timeout)\b(?!\W*(?:null|none|false))|\bfail(?:ed|ure)\b|\btimed out")
_MESSAGE_LISTS = ("messages", "input", "output")


@dataclass
class Call:
    tool_name: str
    arguments: object
    status: str = "running"
    result: str | None = None


@dataclass
class _Answer:
    is_error: bool
    content: object


def is_message(value: object) -> bool:
    match value:
        case {"role": str(), "content": _} | {"role": str(), "tool_calls": _}:
            return True
        case {"type": "function_call" | "function_call_output"}:
            return True
    return False


def _lists_of(value: object) -> list[list[Any]]:
    if not isinstance(value, dict):
        return [value] if isinstance(value, list) and any(map(is_message, value)) else []
    if "tool_name" in value:  # A row of a table of calls, whatever its arguments hold.
        return []
    own = [value[name] for name in _MESSAGE_LISTS if isinstance(value.get(name), list) and _lists_of(value[name])]
    return own or _lists_of(value.get("request")) or _lists_of(value.get("response"))


def messages_of(value: object) -> list[Any]:
    """Those of a list of messages, or of a request that holds one. Of anything else, none."""
    return [item for items in _lists_of(value) for item in items]


def _objects_in(value: object, skipped: Collection[object] = ()) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list) and value not in skipped:
        for part in value.values() if isinstance(value, dict) else value:
            yield from _objects_in(part, skipped)


def _with_replies(chat: object) -> list[Any]:
    """A log may keep the model's reply beside the request, under any name, and among its messages as well."""
    messages = messages_of(chat)
    if not isinstance(chat, dict):
        return messages
    skipped = [*_lists_of(chat), chat.get("metadata")]
    # Of several choices, a later request shows any but the first that was taken.
    skipped += [part for part in _objects_in(chat, skipped) if part.get("index") and "message" in part]
    replies = [
        part
        for part in _objects_in(chat, skipped)
        if part is not chat and (is_message(part) or str(part.get("type")).endswith("_call"))
    ]
    known = {request for message in messages if replies for request, _ in _steps(message) if _is_unique(request)}
    for reply in replies:
        steps = list(_steps(reply))
        if any(request not in known for request, _ in steps) and steps != list(_steps(messages[-1])):
            messages.append(reply)
            known.update(request for request, _ in steps if _is_unique(request))
    return messages


def _is_unique(request: str) -> bool:
    """A provider's own id for a call is this long. Scripts and small models count from 0."""
    return len(request) >= 16


def calls_in(chat: object) -> dict[str, Call]:
    """By the call's own id, or else by all that came before it, so that a longer log of one chat repeats none."""
    calls: dict[str, Call] = {}
    waiting: dict[str, list[Call]] = defaultdict(list)
    so_far = hashlib.sha256()
    for number, message in enumerate(_with_replies(chat)):
        steps = list(_steps(message)) or list(_puzzles(message))
        # A reply has empty fields that the next request leaves out.
        so_far.update(json.dumps({name: part for name, part in message.items() if part}, sort_keys=True).encode())
        for place, (request, step) in enumerate(steps):
            if isinstance(step, Call):
                is_unique = _is_unique(request) and request not in calls
                # The id is kept even so, for a person to search the transcript by.
                parts = (f"{number:04}.{place}", request[:64], so_far.hexdigest()[:16])
                calls[request if is_unique else "-".join(filter(None, parts))] = step
                waiting[request].append(step)
            elif waiting[request]:
                call = waiting[request].pop()
                call.result = _text(step.content)
                call.status = "error" if step.is_error or _FAILURE.search(call.result[:200]) else "completed"

    # Where a tool answers with an id, an answer without one may be a failure in other words.
    completed = [(call, re.search(r"\d", call.result or "")) for call in calls.values() if call.status == "completed"]
    with_ids = {call.tool_name for call, digit in completed if digit}
    for call, digit in completed:
        if call.tool_name in with_ids and not digit:
            call.status = "unknown"
    return calls


def _text(content: object) -> str:
    match content:
        case str(text) | [{"type": "text", "text": str(text)}]:
            return text
    return json.dumps(content)


def _steps(message: dict[str, Any]) -> Iterator[tuple[str, Call | _Answer]]:
    parts = message.get("content")
    for part in [message, *(message.get("tool_calls") or ()), *(parts if isinstance(parts, list) else ())]:
        match part:
            case {"function": dict(function)}:  # OpenAI's Chat Completions
                yield part.get("id") or "", Call(function.get("name") or "", function.get("arguments"))
            case {"role": "tool"}:
                yield part.get("tool_call_id") or "", _Answer(part.get("status") == "error", part.get("content"))
            case {"type": "function_call"}:  # OpenAI's Responses
                yield part["call_id"], Call(part["name"], part.get("arguments"))
            case {"type": "function_call_output"}:
                yield part["call_id"], _Answer(False, part.get("output"))
            case {"type": "tool_use" | "mcp_tool_use"}:  # Anthropic's Messages
                yield part["id"], Call(part["name"], part.get("input"))
            case {"type": "tool_result" | "mcp_tool_result"}:
                yield part["tool_use_id"], _Answer(bool(part.get("is_error")), part.get("content"))
            case {"function_call": {"name": name}} | {"name": name, "args": _}:
                yield "", Call(name, None, "not_understood")
            case {"type": str(kind)} if re.search("(tool.?use|[-_]call)$", kind):
                yield "", Call(part.get("name") or part.get("toolName") or kind, None, "not_understood")


def _puzzles(message: dict[str, Any]) -> Iterator[tuple[str, Call]]:
    """What looks like a call, at any depth, in a message of no known format."""
    for part in _objects_in(message):
        if isinstance(part.get("name"), str) and part.keys() & {"input", "args", "arguments"}:
            yield "", Call(part["name"], None, "not_understood")
