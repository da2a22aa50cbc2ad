"""Find the chats in a JSON document, wherever they lie, and tell their tool calls apart."""

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from workaudit.evidence.calls.messages import Answer, Call, Json, opened, puzzles, role_of, steps, words_of

_CONVERSATION = re.compile(r"(?i)(conversation|thread|session|chat)_?id")


@dataclass
class Chat:
    conversation_id: str | None
    messages: list[Json]


def is_unique(request: str) -> bool:
    """A provider's own id for a call is this long. Scripts and small models count from 0."""
    return len(request) >= 16


def _conversation_of(record: Json) -> str | None:
    return next((str(value) for name, value in record.items() if value and _CONVERSATION.fullmatch(name)), None)


class Sequence:
    """The items of a list, or the lines of a file. Those that hold single messages make up a chat."""

    def __init__(self, conversation_id: str | None = None) -> None:
        self._conversation_id = conversation_id
        self._threads: dict[str | None, list[Json]] = defaultdict(list)

    def add(self, item: object) -> list[Chat]:
        """Return the whole chats that it holds."""
        chats, loose = _found_in(item := opened(item), self._conversation_id)
        if isinstance(item, list) and loose:
            return [*chats, Chat(self._conversation_id, loose)]
        if isinstance(item, dict) and not chats and (loose or self._threads or "type" in item):
            self._conversation_id = _conversation_of(item) or self._conversation_id
            self._threads[self._conversation_id] += loose or [item]
        return chats

    def chats(self) -> list[Chat]:
        return [Chat(name, messages) for name, messages in self._threads.items() if any(map(role_of, messages))]


def _found_in(value: Any, conversation_id: str | None) -> tuple[list[Chat], list[Json]]:
    """The chats, and the messages that are in none, such as a reply."""
    if isinstance(value, list):
        # Of several choices, a later request shows any but the first that was taken.
        is_choice = len(value) > 1 and all(isinstance(item, dict) and "index" in item for item in value)
        is_choice = is_choice and all(role_of(item.get("message")) == "assistant" for item in value)
        sequence = Sequence(conversation_id)
        chats = [chat for item in (value[:1] if is_choice else value) for chat in sequence.add(item)]
        own = sequence.chats()
        if len(own) == 1 and all(role_of(message) in ("assistant", None) for message in own[0].messages):
            return chats, own[0].messages
        return chats + own, []
    if not isinstance(value, dict):
        return [], []
    if role_of(value):
        return [], [value]

    chats, loose = [], []
    conversation_id = _conversation_of(value) or conversation_id
    for name, part in value.items():
        if name != "metadata":
            within, others = _found_in(opened(part), conversation_id)
            chats += within
            loose += others
    if chats and loose:
        _add_replies(chats[-1].messages, loose)
        return chats, []
    return chats, loose


def _add_replies(messages: list[Json], replies: list[Json]) -> None:
    """A log may keep the model's reply beside the request, under any name, and among its messages as well."""
    known = {request for message in messages for request, _ in steps(message) if is_unique(request)}
    for reply in replies:
        own = steps(reply)
        if not role_of(reply) or (any(request not in known for request, _ in own) and own != steps(messages[-1])):
            messages.append(reply)
            known.update(request for request, _ in own if is_unique(request))


class _Sighting(NamedTuple):
    name: str
    result: str | None
    # A digest of each message of its chat, and how many came before it.
    marks: list[str]
    place: int


class Calls:
    """Names calls by their conversation and their id, so that a longer log of one chat repeats none."""

    def __init__(self) -> None:
        self._seen: dict[str, list[_Sighting]] = defaultdict(list)
        self._results: dict[str, str] = {}

    def of(self, chat: Chat) -> dict[str, Call]:
        asked: list[tuple[str, str, int, Call]] = []
        waiting: dict[str, list[Call]] = defaultdict(list)
        requests: set[str] = set()
        so_far, marks, last_role = hashlib.sha256(), list[str](), None
        for number, message in enumerate(chat.messages):
            own, role = steps(message) or list(puzzles(message)), role_of(message)
            # A reply has empty fields that the next request leaves out.
            so_far.update(json.dumps({name: part for name, part in message.items() if part}, sort_keys=True).encode())
            is_answer = any(isinstance(step, Answer) for _, step in own)
            # One reply may be stored as several messages, its words first, and so may the answers to it.
            is_next_reply = role == "assistant" and (last_role == "tool" or (not own and words_of(message)))
            if not is_answer and (role == "user" or is_next_reply):
                for call in (call for calls in waiting.values() for call in calls if call.status == "running"):
                    call.status = "unanswered"
            last_role = "tool" if is_answer else role or last_role
            for place, (request, step) in enumerate(own):
                if isinstance(step, Answer):
                    if waiting[request]:
                        call = waiting[request].pop()
                        call.status, call.result = step.status, step.text
                elif not (is_unique(request) and any(_is_copy(step, call) for call in waiting[request])):
                    # The id is kept even so, for a person to search the transcript by.
                    parts = (f"{number:04}.{place}", request[:64], so_far.hexdigest()[:16])
                    is_own = is_unique(request) and request not in requests
                    asked.append((request if is_own else "", "-".join(filter(None, parts)), len(marks), step))
                    requests.add(request)
                    waiting[request].append(step)
            if role not in ("system", None):
                marks.append(_digest(words_of(message)) if role == "user" and not is_answer else "")

        calls = {}
        for request, name, place, call in asked:
            if chat.conversation_id:
                name = f"{request or name}@{_digest(chat.conversation_id)}"
            elif request:
                name = self._name(request, marks, place, call)
            calls[self._told_apart(name, call.result or "")] = call
        # Where a tool answers with an id, an answer without one may be a failure in other words.
        done = [(call, re.search(r"\d", call.result or "")) for call in calls.values() if call.status == "completed"]
        with_ids = {call.tool_name for call, digit in done if digit}
        for call, digit in done:
            if call.tool_name in with_ids and not digit:
                call.status = "unknown"
        return calls

    def _name(self, request: str, marks: list[str], place: int, call: Call) -> str:
        """A conversation with no id is known by what its user has said. A later request may cut or sum that up."""
        name = f"{request}@{_digest(''.join(marks[:place]) + call.tool_name)}"
        seen = self._seen[request]
        for earlier in seen:
            kept = earlier.marks[earlier.place - place + 1 : earlier.place] if place else []
            if place < earlier.place and marks[1:place] == kept and earlier.result in (None, call.result):
                return earlier.name
        seen[:] = [other for other in seen if other.name != name] + [_Sighting(name, call.result, marks, place)]
        return name

    def _told_apart(self, name: str, result: str) -> str:
        """Two runs of one prompt may differ only in the ids that came back. A result that was cut short does not."""
        if not re.search(r"\d", result):
            return name
        first = self._results.setdefault(name, result)
        is_same = first == result or min(len(first), len(result)) < 0.8 * max(len(first), len(result))
        return name if is_same else f"{name}{'.' if '@' in name else '@'}{_digest(result)}"


def _is_copy(call: Call, other: Call) -> bool:
    return (call.tool_name, call.arguments) == (other.tool_name, other.arguments)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
