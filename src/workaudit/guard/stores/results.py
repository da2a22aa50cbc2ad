"""Store a result as JSON and give it back in its first type.

A value that JSON lacks is written {"$": tag, "v": content}, with "class" where it has one. Reading never
imports a module or unpickles, so whoever can write to the store cannot make its readers run code.
"""

import dataclasses
import json
import sys
import typing
from base64 import b64decode, b64encode
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec

from workaudit.errors import WorkauditError
from workaudit.guard.keys.plain import plain_json
from workaudit.guard.keys.values import MAX_NESTING, fields_of, is_text_like

MAX_RESULT_BYTES = 16 * 2**20

Convert = Callable[[Any], Any]

_SCALARS = frozenset((str, int, float, bool, type(None)))
_write_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _read_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # NaN and half a surrogate pair are not JSON, and are results all the same.
        return json.loads(text)


def _write_datetime(value: datetime) -> list[Any]:
    return [value.isoformat(), getattr(value.tzinfo, "key", None), value.fold]


def _read_datetime(stored: list[Any]) -> datetime:
    text, zone, fold = stored
    moment = datetime.fromisoformat(text).replace(fold=fold)
    return moment.replace(tzinfo=ZoneInfo(zone)) if zone else moment


# Class: how to write a value as simpler ones, and how to read it back. The class's name is the tag.
_BUILT_IN: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    dict: (lambda value: [*map(list, value.items())], dict),
    OrderedDict: (lambda value: [*map(list, value.items())], OrderedDict),
    bytes: (lambda value: b64encode(value).decode(), b64decode),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    datetime: (_write_datetime, _read_datetime),
    date: (date.isoformat, date.fromisoformat),
    time: (
        lambda value: [value.isoformat(), value.fold],
        lambda parts: time.fromisoformat(parts[0]).replace(fold=parts[1]),
    ),
    timedelta: (
        lambda value: [value.days, value.seconds, value.microseconds],
        lambda parts: timedelta(*parts),
    ),
}
_READERS = {cls.__name__: read for cls, (_, read) in _BUILT_IN.items()}


class UnstorableError(WorkauditError):
    """A value cannot be written, or what was written cannot be read. The text quotes no value."""


def _too_large() -> UnstorableError:
    return UnstorableError(f"it is larger than {MAX_RESULT_BYTES // 2**20} MiB as JSON")


def _class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


class _Writer:
    """Counts as it goes, so that a huge result is refused before it is copied."""

    def __init__(self, classes: dict[str, type]) -> None:
        self._classes = classes
        self._room = MAX_RESULT_BYTES

    def plain(self, value: Any, depth: int = 0) -> Any:
        cls = type(value)
        self._room -= len(value) + 2 if cls is str or cls is bytes else 2
        if self._room < 0:
            raise _too_large()
        if cls in _SCALARS:
            return value
        if depth >= MAX_NESTING:
            raise UnstorableError(f"it is nested more than {MAX_NESTING} levels deep")
        if cls is list:
            return [self.plain(item, depth + 1) for item in value]
        if cls is dict and "$" not in value and {str}.issuperset(map(type, value)):
            self._room -= sum(map(len, value))
            return {name: self.plain(part, depth + 1) for name, part in value.items()}
        if cls in _BUILT_IN:
            return {"$": cls.__name__, "v": self.plain(_BUILT_IN[cls][0](value), depth)}
        tag, content = self._take_apart(value)
        self._classes[_class_name(cls)] = cls
        return {"$": tag, "class": _class_name(cls), "v": self.plain(content, depth)}

    @staticmethod
    def _take_apart(value: Any) -> tuple[str, Any]:
        cls = type(value)
        if isinstance(value, Enum):
            return "enum", value.value
        if is_text_like(cls):
            return "text", str(value)
        if isinstance(value, tuple) and hasattr(cls, "_fields"):
            return "namedtuple", list(value)
        if hasattr(cls, "model_construct"):
            return "model", [fields_of(value), sorted(value.model_fields_set)]
        if _is_record(cls):
            return "record", fields_of(value)
        raise UnstorableError(f"a value of type {cls.__name__} cannot be stored without encode= and decode=")


def _is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__")


def _build_record(cls: Any, fields: dict[str, Any]) -> Any:
    # Not through __init__: __post_init__ and converters have done their work on these values already.
    record = object.__new__(cls)
    for name, part in fields.items():
        object.__setattr__(record, name, part)
    fields_of(record)  # Raises if the class has since gained a field with no default.
    return record


def _build_model(cls: Any, content: list[Any]) -> Any:
    fields, explicitly_set = content
    if any(field.is_required() and name not in fields for name, field in cls.model_fields.items()):
        raise UnstorableError(f"{cls.__name__} has since gained a required field")
    model = cls.model_construct(_fields_set=set(explicitly_set), **fields)
    # model_construct prefers aliases, and one field's alias may be another's name.
    vars(model).update({name: part for name, part in fields.items() if name in cls.model_fields})
    return model


# Tag: which classes it may build, and how.
_BUILDERS: dict[str, tuple[Callable[[type], bool], Callable[[Any, Any], Any]]] = {
    "enum": (lambda cls: issubclass(cls, Enum), lambda cls, value: cls(value)),
    "text": (is_text_like, lambda cls, text: cls(text)),
    "namedtuple": (lambda cls: issubclass(cls, tuple), lambda cls, items: cls._make(items)),
    "model": (lambda cls: hasattr(cls, "model_construct"), _build_model),
    "record": (_is_record, _build_record),
}


def _is_small_and_flat(value: Any) -> bool:
    """As most results are. Such a dict is its own JSON."""
    return (
        type(value) is dict
        and "$" not in value
        and _SCALARS.issuperset(map(type, parts := value.values()))
        and {str}.issuperset(map(type, value))
        and sum(map(len, value)) + sum([len(part) for part in parts if type(part) is str]) < 100_000
    )


def encode(value: object, classes: dict[str, type]) -> str:
    """Raise UnstorableError if the value could not be given back as it is. Adds the classes that it meets."""
    try:
        if _is_small_and_flat(value):
            return _write_json(value)
        text = (None if type(value) in _SCALARS else plain_json(value)) or _write_json(_Writer(classes).plain(value))
    except UnstorableError:
        raise
    except Exception as error:
        raise UnstorableError(f"writing it raised {type(error).__name__}") from error
    if len(text) > MAX_RESULT_BYTES:
        raise _too_large()
    return text


def encode_untyped(value: object) -> str:
    """For JSON that a person typed. It is read as the type that the tool declares it returns."""
    return f'{{"$":"untyped","v":{encode(value, {})}}}'


class Results:
    """Writes and reads the results and final failures of one tool."""

    def __init__(
        self, declared: Callable[[], Any], encode: Convert | None = None, decode: Convert | None = None
    ) -> None:
        self._users_encode, self._users_decode = encode, decode
        # Asked for late: the return type may be defined below the tool.
        self._declared = declared
        self._classes: dict[str, type] = {}
        self._read_tagged = json.JSONDecoder(object_hook=self._revive).decode

    def encode(self, value: object) -> str:
        if self._users_encode is None:
            return encode(value, self._classes)
        try:
            simpler = self._users_encode(value)
        except Exception as error:
            raise UnstorableError(f"the tool's encode= raised {type(error).__name__}") from error
        # Marked, so that a result from before the tool had an encode= is not given to its decode=.
        return f'{{"$":"encoded","v":{encode(simpler, self._classes)}}}'

    def decode(self, text: str) -> Any:
        try:
            return self._read_tagged(text) if '{"$":' in text else _read_json(text)
        except UnstorableError:
            raise
        except Exception as error:
            raise UnstorableError("what was stored no longer fits the type that the tool returns") from error

    def encode_failure(self, error: BaseException) -> str:
        attributes = {name: self._if_storable(part) for name, part in vars(error).items()}
        arguments = [self._if_storable(part) for part in error.args]
        return encode([type(error).__qualname__, str(error), arguments, attributes], self._classes)

    def decode_failure(self, text: str, final: Iterable[type[BaseException]]) -> BaseException:
        name, message, arguments, attributes = self.decode(text)
        for cls in _with_subclasses(final):
            if cls.__qualname__ == name:
                with suppress(Exception):
                    # Not through __init__, whose parameters often differ from the exception's args.
                    error = cls.__new__(cls, *arguments)
                    error.args = tuple(arguments)
                    vars(error).update(attributes)
                    if str(error) == message:
                        return error
        raise UnstorableError("its exception cannot be rebuilt")

    def _if_storable(self, value: object) -> object:
        try:
            encode(value, self._classes)
        except UnstorableError:
            return None
        return value

    def _revive(self, stored: dict[str, Any]) -> Any:
        if "$" not in stored:
            return stored
        tag, content = stored["$"], stored["v"]
        if tag in ("encoded", "untyped") and self._users_decode is not None:
            return self._users_decode(content)
        if tag == "encoded":
            raise UnstorableError("it was stored by an encode=, and the tool has no decode=")
        if tag == "untyped":
            return _as_type(content, self._declared())
        if tag in _READERS:
            return _READERS[tag](content)
        fits, build = _BUILDERS[tag]
        cls = self._find(stored["class"])
        if not (isinstance(cls, type) and fits(cls)):
            raise UnstorableError(f"the class {stored['class']} is not imported here, or has changed")
        return build(cls, content)

    def _find(self, name: str) -> object:
        """A class that has been seen, or is imported, or else is declared under the same name: it moved."""
        if name in self._classes:
            return self._classes[name]
        module, _, path = name.partition(":")
        with suppress(KeyError):
            return reduce(lambda owner, step: vars(owner)[step], path.split("."), sys.modules[module])
        declared = _classes_in(self._declared(), set())
        return next((cls for cls in declared if cls.__qualname__ == path), None)


def _as_type(value: object, declared: Any) -> Any:
    if declared in (None, Any, type(value)):
        return value
    try:
        from pydantic import TypeAdapter
    except ImportError:
        raise UnstorableError("making the tool's return type from JSON needs pydantic, or a decode=") from None
    return TypeAdapter(declared).validate_python(value)


def _with_subclasses(classes: Iterable[type[BaseException]]) -> Iterator[type[BaseException]]:
    for cls in classes:
        yield cls
        yield from _with_subclasses(cls.__subclasses__())


def _classes_in(hint: Any, seen: set[type]) -> Iterator[type]:
    inner = list(typing.get_args(hint))
    cls = typing.get_origin(hint) or hint
    if isinstance(cls, type) and cls not in seen:
        seen.add(cls)
        yield cls
        if hasattr(cls, "model_fields"):
            inner += [field.annotation for field in cls.model_fields.values()]
        else:
            with suppress(NameError):
                inner += typing.get_type_hints(cls).values()
    for part in inner:
        yield from _classes_in(part, seen)
