"""One spelling for each argument value, and the stand-in that takes its place in evidence.

Keys are made from these spellings and users store keys, so no spelling may ever change.
"""

import dataclasses
import json
import re
from collections.abc import Mapping, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from hashlib import blake2s
from json.encoder import encode_basestring
from typing import Any
from unicodedata import normalize
from uuid import UUID

import rfc8785

from workaudit.guard.errors import InvalidArgument

MAX_NESTING = 64

_EXACT_IN_JSON = 2**53
# Every value class of these modules can be rebuilt from its str().
_TEXT_MODULES = ("pathlib", "ipaddress", "pydantic.networks")
_SURROGATE = re.compile("[\ud800-\udfff]")

_KINDS = re.compile(
    r"""
      (?P<timestamp> "\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d[\d:.,]*\ ?(?:Z|UTC|[+-][\d:]+)?"
        # Seconds to nanoseconds since 1970, for the years 2017 to 2049.
        | "?(?:1[5-9]|2[0-4])\d{8}(?:\d{3}){0,3}(?:\.\d+)?"?
        | \{"\$number":"(?:1[5-9]|2[0-4])
            (?:\d{17}e0|\d{16}e1|\d{15}e2|\d{14}e3|\d{13}e4|\d{12}e5|\d{11}e6)"\} )
    | (?P<number> -?\d.* | \{"\$number":.* )
    | (?P<random_id> "(?:[A-Za-z]+[-_:])*
        (?: [0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}
          | (?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,} )" )
    # Four words, or as much in a script that puts no spaces between words.
    | (?P<free_text> "(?:[^\ ]++\ ++){3}.+ | "(?=(?:[^\u0e00-\u9fff]*+[\u0e00-\u9fff]){12}).+ )
    | (?P<text> ".* )
    | (?P<other> .* )
    """,
    re.VERBOSE | re.DOTALL,
)


class SecretText(str):
    """The canonical text of a value that was marked as secret, such as pydantic's SecretStr."""


def kind(text: str) -> str:
    """What a canonical text looks like: timestamp, random_id, free_text, number, text or other."""
    if len(text) < len("1700000000"):
        return "text" if text[0] == '"' else "number" if text[-1].isdigit() else "other"
    return _KINDS.fullmatch(text).lastgroup  # type: ignore[union-attr,return-value]


def digest(text: str, salt: bytes) -> str:
    """Without a secret salt (at most 32 bytes), an amount or a password could be found by trying values."""
    return blake2s(text.encode(), key=salt, digest_size=12).hexdigest()


def stand_in(text: str, salt: bytes) -> str:
    """What evidence holds in place of a canonical text: enough to compare it and to say what drifted."""
    return f"{kind(text)}:{digest(text, salt)}"


def is_text_like(cls: type) -> bool:
    return cls.__module__.startswith(_TEXT_MODULES)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The named parts of a mapping, dataclass, attrs class or pydantic model. None for anything else."""
    cls = type(value)
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(cls):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
    if hasattr(cls, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in cls.__attrs_attrs__}
    if hasattr(cls, "model_construct"):
        declared = {name: part for name, part in vars(value).items() if name in cls.model_fields}
        return declared | (value.model_extra or {})
    return None


def defaults_of(value: Any) -> dict[str, Any]:
    """The fields of a dataclass, attrs class or pydantic model that have a default value or an empty container."""
    cls = type(value)
    declared: list[tuple[str, Any, Any]]
    if dataclasses.is_dataclass(cls):
        declared = [(field.name, field.default, field.default_factory) for field in dataclasses.fields(cls)]
    elif hasattr(cls, "__attrs_attrs__"):
        declared = [(a.name, a.default, getattr(a.default, "factory", None)) for a in cls.__attrs_attrs__]
    else:
        declared = [(name, f.default, f.default_factory) for name, f in getattr(cls, "model_fields", {}).items()]
    defaults = {name: factory() if factory in (list, dict, set, tuple) else given for name, given, factory in declared}
    return {name: default for name, default in defaults.items() if text_if_any(default) is not None}


def text_if_any(value: Any) -> str | None:
    """None for what has no canonical text, such as each library's marker for "no default"."""
    if type(value).__module__ in ("dataclasses", "attr._make"):
        return None
    try:
        return canonical_text(value)
    except InvalidArgument:
        return None


def canonical_text(value: Any, depth: int = 0) -> str:
    """The value as RFC 8785 JSON. Values that mean the same, such as 500 and 500.0, give the same text.

    Written in one pass: building plain data for rfc8785.dumps() gives the same bytes, several times slower.
    """
    cls = type(value)
    if cls is str and value.isascii():
        return encode_basestring(value)
    if cls is int and -_EXACT_IN_JSON < value < _EXACT_IN_JSON:
        return str(value)
    if value is None:
        return "null"
    if cls is float and 1e-4 <= abs(value) < 1e15:
        return repr(value).removesuffix(".0")
    if depth >= MAX_NESTING and isinstance(value, dict | list | tuple | Set):
        raise InvalidArgument(f"it is nested more than {MAX_NESTING} levels deep")
    if cls is dict:
        labels = member_labels(*value)
        return "{" + ",".join([label + canonical_text(value[name], depth + 1) for label, name in labels]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join([canonical_text(item, depth + 1) for item in value]) + "]"
    return _rarer_text(value, depth)


def _rarer_text(value: Any, depth: int) -> str:
    """There is no fallback to str(), which may hold a memory address."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Enum):
        return canonical_text(value.value, depth)
    if isinstance(value, str):
        if _SURROGATE.search(value):
            raise InvalidArgument("it holds text that is not valid Unicode")
        return encode_basestring(normalize("NFC", value))
    if isinstance(value, int | float | Decimal):
        return _number_text(value)
    if isinstance(value, Set):
        return "[" + ",".join(sorted(canonical_text(item, depth + 1) for item in value)) + "]"
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return canonical_text(value.astimezone(UTC).isoformat())
    if isinstance(value, date | time):
        return canonical_text(value.isoformat())
    if isinstance(value, timedelta):
        return f'{{"$microseconds":{_number_text(value // timedelta(microseconds=1))}}}'
    if isinstance(value, bytes | bytearray):
        return f'{{"$bytes":"{value.hex()}"}}'
    if isinstance(value, UUID) or is_text_like(type(value)):
        return canonical_text(str(value))
    if hasattr(type(value), "get_secret_value"):
        return SecretText(canonical_text(value.get_secret_value(), depth))
    fields = fields_of(value)
    if fields is None:
        raise InvalidArgument(f"a value of type {type(value).__name__} has no stable form")
    return canonical_text(dict(fields), depth)


def member_labels(*names: Any) -> list[tuple[str, Any]]:
    """Each name of an object beside its `"name":`, in RFC 8785's order."""
    # Not other names: Python takes (1,) and (True,) for the same.
    is_usual = len(names) <= 64 and {str}.issuperset(map(type, names))
    return _usual_labels(names) if is_usual else _labels(names)


def _labels(names: tuple[Any, ...]) -> list[tuple[str, Any]]:
    spelled = {_member_name(name): name for name in names}
    if len(spelled) < len(names):
        raise InvalidArgument("it has two fields whose names are spelled alike")
    ordered = sorted(spelled, key=lambda text: text.encode("utf-16be"))
    return [(encode_basestring(text) + ":", spelled[text]) for text in ordered]


_usual_labels = lru_cache(maxsize=512)(_labels)


def _member_name(name: object) -> str:
    text = canonical_text(name)
    plain: str = json.loads(text) if text.startswith('"') else text
    # Doubled, so that a user's {"$number": ...} is not taken for ours.
    return "$" + plain if plain.startswith("$") else plain


def _number_text(value: int | float | Decimal) -> str:
    # A float counts as the decimal that was written: 0.1 is Decimal("0.1").
    exact = Decimal(repr(float(value)) if isinstance(value, float) else value)
    if not exact.is_finite():
        raise InvalidArgument("it holds NaN or an infinity")
    nearest = float(exact)
    if abs(nearest) < _EXACT_IN_JSON and Decimal(repr(nearest)) == exact:
        return rfc8785.dumps(nearest).decode()
    # By hand, because Decimal.normalize() rounds at 28 digits.
    sign, digits, exponent = exact.as_tuple()
    significant = "".join(map(str, digits)).rstrip("0")
    return f'{{"$number":"{"-" * sign}{significant}e{int(exponent) + len(digits) - len(significant)}"}}'
