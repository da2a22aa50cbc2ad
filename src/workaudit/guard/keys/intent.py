"""Intent keys: SHA-256 over one RFC 8785 object that holds the scheme, scope, tool name and key fields."""

import json
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from uuid import UUID

from workaudit.errors import WorkauditError
from workaudit.guard.errors import InvalidArgument, UnstableKeyWarning
from workaudit.guard.keys.values import SecretText, canonical_text, kind, member_labels

SCHEME = 1
NO_SCOPE = "[]"

ScopePart = str | int | UUID

_NO_VALUE = frozenset(("null", '""', "[]", "{}"))
_NEAR_NOW_SECONDS = 300
_LONG_TEXT = 60
_NEW_ON_EACH_TRY = ("tool_call_id", "tool_use_id", "trace_id", "span_id")
_LONGEST_ID = 200
_SECRET_NAME = re.compile(r"passw|passphrase|pwd|secret|token|credential|api_?key|card_?n|ssn", re.IGNORECASE)


def intent_key(tool: str, params: Mapping[str, object], *, scope: Sequence[ScopePart] | ScopePart = ()) -> str:
    """The key of one action: 64 hex digits, the same in every process and every release.

    `params` holds only the arguments that identify the action. A guarded tool with the same name, key
    fields and scope has this key.
    """
    if not all(type(name) is str for name in params):
        raise WorkauditError("the names in params must be strings")
    fields = field_texts(tool, params.items())
    parts = (scope,) if isinstance(scope, ScopePart) else scope
    key = key_of(tool, scope_text(parts), fields)
    warn_if_unstable(tool, fields, stacklevel=3)
    return key


def field_texts(
    tool: str, fields: Iterable[tuple[str, object]], spell: Callable[[object], str] = canonical_text
) -> dict[str, str]:
    texts = {}
    for name, value in fields:
        try:
            texts[name] = spell(value)
        except InvalidArgument as cause:
            raise InvalidArgument(f"{tool} was not run: its argument {name!r} is refused, as {cause}.") from None
    return texts


def scope_text(parts: Sequence[ScopePart]) -> str:
    if not all(isinstance(part, ScopePart) and part != "" for part in parts):
        raise WorkauditError("each part of a scope must be an id: a non-empty string, an integer or a UUID")
    return "[" + ",".join(map(canonical_text, parts)) + "]"


def key_of(tool: str, scope: str, fields: Mapping[str, str]) -> str:
    """The key, from canonical texts. Joining them gives the bytes that RFC 8785 gives for the whole."""
    if scope == NO_SCOPE and _NO_VALUE.issuperset(fields.values()):
        raise InvalidArgument(
            f"{tool} was not run: its key ({', '.join(fields) or 'no fields'}) is empty and there is "
            "no scope, so nothing tells this action from the next."
        )
    members, tool_text = _layout(tool, tuple(fields))
    body = ",".join([label + fields[name] for label, name in members])
    whole = f'{{"fields":{{{body}}},"scheme":{SCHEME},"scope":{scope},"tool":{tool_text}}}'
    return sha256(whole.encode()).hexdigest()


@lru_cache(maxsize=1024)
def _layout(tool: str, names: tuple[str, ...]) -> tuple[list[tuple[str, str]], str]:
    if not isinstance(tool, str) or not tool:
        raise WorkauditError("a key needs the tool's name")
    return member_labels(*names), canonical_text(tool)


def names_text(names: Iterable[str]) -> str:
    return json.dumps(sorted(set(names)))


def label(fields: Mapping[str, str]) -> str:
    """The key's fields for an operator to read. Only ids are shown: no prose, structure or secret."""
    return " ".join([f"{name}={text if _is_id(name, text) else '…'}" for name, text in fields.items()])


def read_label(text: str) -> dict[str, str | None]:
    """The canonical text of each field in a label, or None where it is not shown."""
    fields = re.findall(r"(.+?)=([^ ]+)(?: |$)", text)
    return {name: None if shown == "…" else shown for name, shown in fields}


def _is_id(name: str, text: str) -> bool:
    is_scalar = text[0] not in "{[" or text.startswith('{"$number":')
    is_secret = isinstance(text, SecretText) or names_a_secret(name)
    return is_scalar and not is_secret and len(text) <= _LONGEST_ID and " " not in text


@lru_cache(maxsize=1024)
def names_a_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def warn_if_unstable(tool: str, fields: Mapping[str, str], stacklevel: int) -> None:
    for name, text in fields.items():
        if len(text) < len("1700000000") and not name.endswith(_NEW_ON_EACH_TRY):
            continue
        for path, what in _unstable_parts(name, text):
            warnings.warn(
                f"The key of {tool} includes {path!r}, which holds {what}. A retry would get another key "
                "and repeat the effect. Key on a business id instead.",
                UnstableKeyWarning,
                stacklevel=stacklevel,
            )


def _unstable_parts(path: str, text: str) -> Iterator[tuple[str, str]]:
    # Most fields are short ids, and every first call comes through here.
    could_be = len(text) > _LONG_TEXT or text[1:2].isdigit() or text[0] == "{"
    looks_like = kind(text) if could_be else None
    if looks_like == "timestamp" and _is_now(text):
        yield path, "the current time"
    elif looks_like == "free_text" and len(text) > _LONG_TEXT:
        yield path, "long free text"
    elif path.endswith(_NEW_ON_EACH_TRY):
        yield path, "an id of the attempt"
    elif text.startswith("{"):
        for name, part in json.loads(text).items():
            yield from _unstable_parts(f"{path}.{name}", json.dumps(part, ensure_ascii=False))
    elif text.startswith("["):
        for part in json.loads(text):
            yield from _unstable_parts(path, json.dumps(part, ensure_ascii=False))


def _is_now(timestamp: str) -> bool:
    """A due date or a billing period is a fine key. The moment of the call is not."""
    now = time.time()
    if seconds := re.search(r'(?:^|")(\d{10})', timestamp):
        return abs(int(seconds[1]) - now) < _NEAR_NOW_SECONDS
    try:
        moment = datetime.fromisoformat(timestamp.strip('"').removesuffix("UTC").strip())
        # A time with no offset may have come from now() or from utcnow().
        readings = (moment, moment.replace(tzinfo=moment.tzinfo or UTC))
        return any(abs(reading.timestamp() - now) < _NEAR_NOW_SECONDS for reading in readings)
    except (ValueError, OverflowError, OSError):
        return False
