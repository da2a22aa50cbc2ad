"""One spelling for each argument value, and the stand-in that takes its place in evidence.

Keys are made from these spellings and users store keys, so no spelling may ever change.
"""

import dataclasses
import re
from collections.abc import Mapping, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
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

_KINDS = re.compile(
    r"""
      (?P<timestamp> "\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d[\d:.,]*\ ?(?:Z|UTC|[+-][\d:]+)?"
        # Seconds to nanoseconds since 1970, for the years 2017 to 2049.
        | (?:\{"\$number":)?"?(?:1[5-9]|2[0-4])\d{8}(?:\d{3}){0,3}(?:\.\d+|e\d)?"?\}? )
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


def canonical_text(value: object) -> str:
    """The value as RFC 8785 JSON. Values that mean the same, such as 500 and 500.0, give the same text."""
    # Nearly all arguments are one of these two, and the library takes several times as long over them.
    if type(value) is str and value.isascii():
        return encode_basestring(value)
    if type(value) is int and -_EXACT_IN_JSON < value < _EXACT_IN_JSON:
        return str(value)
    try:
        text = rfc8785.dumps(canonical(value)).decode()
    except (rfc8785.CanonicalizationError, UnicodeError):
        raise InvalidArgument("it holds text that is not valid Unicode") from None
    return SecretText(text) if hasattr(type(value), "get_secret_value") else text


def kind(text: str) -> str:
    """What a canonical text looks like: timestamp, random_id, free_text, number, text or other."""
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


def canonical(value: Any, depth: int = 0) -> Any:
    """The value as plain JSON data. There is no fallback to str(), which may hold a memory address."""
    if depth > MAX_NESTING:
        raise InvalidArgument(f"it is nested more than {MAX_NESTING} levels deep")
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Enum):
        return canonical(value.value, depth)
    if isinstance(value, str):
        return normalize("NFC", value)
    if isinstance(value, int | float | Decimal):
        return _number(value)
    if isinstance(value, list | tuple):
        return [canonical(item, depth + 1) for item in value]
    if isinstance(value, Set):
        return sorted((canonical(item, depth + 1) for item in value), key=rfc8785.dumps)
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return {"$microseconds": _number(value // timedelta(microseconds=1))}
    if isinstance(value, bytes | bytearray):
        return {"$bytes": value.hex()}
    if isinstance(value, UUID) or is_text_like(type(value)):
        return normalize("NFC", str(value))
    if hasattr(type(value), "get_secret_value"):
        return canonical(value.get_secret_value(), depth + 1)
    fields = fields_of(value)
    if fields is None:
        raise InvalidArgument(f"a value of type {type(value).__name__} has no stable form")
    members = {member_name(name): canonical(part, depth + 1) for name, part in fields.items()}
    if len(members) < len(fields):
        raise InvalidArgument("it has two fields whose names are spelled alike")
    return members


def member_name(name: object) -> str:
    plain = canonical(name)
    text = plain if isinstance(plain, str) else canonical_text(name)
    # Doubled, so that a user's {"$number": ...} is not taken for ours.
    return "$" + text if text.startswith("$") else text


def _number(value: int | float | Decimal) -> object:
    if isinstance(value, int) and -_EXACT_IN_JSON < value < _EXACT_IN_JSON:
        return int(value)
    # A float counts as the decimal that was written: 0.1 is Decimal("0.1").
    exact = Decimal(repr(float(value)) if isinstance(value, float) else value)
    if not exact.is_finite():
        raise InvalidArgument("it holds NaN or an infinity")
    nearest = float(exact)
    if abs(nearest) < _EXACT_IN_JSON and Decimal(repr(nearest)) == exact:
        return nearest
    # By hand, because Decimal.normalize() rounds at 28 digits.
    sign, digits, exponent = exact.as_tuple()
    significant = "".join(map(str, digits)).rstrip("0")
    return {"$number": f"{'-' * sign}{significant}e{int(exponent) + len(digits) - len(significant)}"}
