"""Likeness: what two spellings of one action have in common. It only ever refuses a call, and never replays one.

It is stored, so a change here needs a new format of the store.
"""

import json
import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from workaudit.guard.keys.intent import NO_SCOPE, read_label
from workaudit.guard.keys.values import MAX_NESTING, canonical_text, defaults_of, digest, fields_of, text_if_any

ABSENT = "''"
# The hex digits of a likeness that come before its scope.
UNSCOPED_DIGITS = 24

_WORDS = {"null": "", "true": "1", "false": "0"}
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d")


def unscoped_likeness(tool: str, fields: Iterable[tuple[str, str]], salt: bytes) -> str:
    """From the name and loose text of each field of a key."""
    return digest(f"{tool}\n{_members(fields)}", salt)


@lru_cache(maxsize=1024)
def scope_likeness(scope: str, salt: bytes) -> str:
    """Scopes come from the application, not from a model, so only 42 and "42" are alike."""
    return "" if scope == NO_SCOPE else digest(repr([str(part) for part in _read(scope)]), salt)


def likeness_of_label(tool: str, label: str, salt: bytes) -> str:
    """The unscoped likeness of a row of format 1. Empty if its label hides a field."""
    fields = read_label(label)
    shown = [(name, loose_text(_read(text))) for name, text in fields.items() if text is not None]
    return unscoped_likeness(tool, shown, salt) if len(shown) == len(fields) else ""


def loose_text(value: Any, depth: int = 0) -> str:
    """The value without its type, letter case, surrounding space, order or empty fields."""
    cls = type(value)
    if cls is str:
        return _loose_string(value, depth)
    if cls is int and abs(value) < 10**18:
        return f"'{value}'"
    if value is None:
        return ABSENT
    if isinstance(value, list | tuple | Set):
        return "[" + ",".join(sorted([loose_text(item, depth + 1) for item in value])) + "]"
    if (fields := fields_of(value)) is not None:
        return _loose_record(fields, defaults_of(value), depth)
    text = canonical_text(value)
    simpler = _read(text)
    if isinstance(simpler, bool):
        return repr(_WORDS[text])
    if isinstance(simpler, int | Decimal):
        number = Decimal(simpler)
        return repr(format(number, "f") if abs(number.adjusted()) < 400 else text)
    return loose_text(simpler, depth)


def _loose_string(value: str, depth: int) -> str:
    text = value.strip().casefold() if value.isascii() else normalize("NFC", value.strip().casefold())
    if text[:1] in ("[", "{") and depth < MAX_NESTING:
        # Models send a list or an object as text that holds its JSON.
        with suppress(ValueError, ArithmeticError, RecursionError):
            if text_if_any(inner := json.loads(text, parse_float=Decimal)):
                return loose_text(inner, depth + 1)
    elif "." in text and _FRACTION.fullmatch(text):
        text = text.rstrip("0").removesuffix(".")
    elif ":" in text and _MOMENT.match(text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text.upper())
            text = (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
    return repr(_WORDS.get(text, text))


def _loose_record(fields: Mapping[Any, Any], defaults: Mapping[str, Any], depth: int) -> str:
    """A field at its default counts as absent, since a deploy may have added it to the class."""
    texts = [(name, loose_text(part, depth + 1)) for name, part in fields.items()]
    given = [(name, text) for name, text in texts if name not in defaults or text != loose_text(defaults[name])]
    return "{" + _members([(loose_text(name, depth + 1), text) for name, text in given]) + "}"


def _members(fields: Iterable[tuple[str, str]]) -> str:
    return ",".join(sorted([f"{name}:{text}" for name, text in fields if text != ABSENT]))


def _revive_number(members: dict[str, Any]) -> Any:
    return Decimal(members["$number"]) if "$number" in members else members


_read = json.JSONDecoder(parse_float=Decimal, object_hook=_revive_number).decode
