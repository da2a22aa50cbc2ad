"""Marks: how context is compared without being stored. Two marks agree only for equal values, or for one object."""

import functools
import inspect
import itertools
import json
import os
import re
import sys
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from hashlib import blake2s
from typing import Any
from uuid import UUID

from workaudit.guard.keys.values import digest

# Path: a digest of the value if all of it can be read, and a token of the object. Either may be empty.
Marks = dict[str, tuple[str, str]]

_SCALARS = (str, int, float, bool, bytes, type(None))
_NO_APPLICATION = {"workaudit", *sys.stdlib_module_names}
_MOST_PARTS = 500
_MOST_PINNED = 256
_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}")

_tokens: dict[int, str] = {}
_pinned: OrderedDict[int, object] = OrderedDict()


def layers(function: Any) -> Iterator[Any]:
    """A callable, then whatever it wraps, down to the function that does the work."""
    for _ in range(100):
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif (function := getattr(function, "__wrapped__", None)) is None:
            return


def package_of(function: Any) -> str:
    """Where its code is. A wrapper's __module__ is that of what it wraps."""
    return str(getattr(function, "__globals__", {}).get("__name__", type(function).__module__)).partition(".")[0]


def held_by(function: Any) -> dict[str, Any]:
    """What a callable carries with it: its instance, bound arguments, and the variables that it closes over."""
    held: dict[str, Any] = {}
    every = list(layers(function))
    for layer in every:
        found: dict[str, Any] = {}
        if isinstance(layer, functools.partial):
            found = {f"argument_{n}": value for n, value in enumerate(layer.args)} | layer.keywords
        elif inspect.ismethod(layer):
            found = {"self": layer.__self__}
        elif not inspect.isfunction(layer):
            found = {"self": layer} if layer is every[-1] else {}
        elif not is_a_librarys(layer, every[-1]):
            for name, cell in zip(layer.__code__.co_freevars, layer.__closure__ or (), strict=True):
                with suppress(ValueError):  # It is assigned further down.
                    found[name] = cell.cell_contents
        for name, value in found.items():
            if not any(value is inner for inner in every[1:]) or name == "self":
                held[name + "_" * (name in held)] = value
    return held


def is_a_librarys(wrapper: Any, function: Any) -> bool:
    """A tracing decorator, or the guard itself, holds its own machinery and no tenant."""
    package = package_of(wrapper)
    is_installed = package in _NO_APPLICATION or "-packages" in wrapper.__code__.co_filename
    return is_installed and package != package_of(function)


def mark(value: Any) -> tuple[str, str]:
    try:
        equal = blake2s(_text(value, (), itertools.count()).encode(errors="backslashreplace")).hexdigest()
    except Exception:  # Part of it is hidden, as in a connection, or it is too large.
        equal = ""
    if type(value) in _SCALARS:
        return equal, ""
    # A shared client that has been handed another tenant's key is no longer what it was.
    texts = [(name, part) for name, part in (_attributes(value) or {}).items() if type(part) in (str, UUID)]
    return equal, f"{_token(value)} {texts!r}"


def marks_by_field(name: str, value: Any) -> Marks:
    """Field by field, so that a change within one object shows, and a refusal can say which field differs."""
    if value is None:
        return {}
    fields = value if isinstance(value, Mapping) else _attributes(value)
    if fields is None or not all(isinstance(field, str) and _NAME.fullmatch(field) for field in fields):
        return {name: mark(value)}
    kind = {} if isinstance(value, Mapping) else {name: mark(type(value).__qualname__)}
    return kind | {f"{name}.{field}": mark(part) for field, part in fields.items() if part is not None}


def _attributes(value: Any) -> dict[str, Any] | None:
    """Of an object that has no other state."""
    cls: Any = type(value)
    if cls.__new__ is not object.__new__:
        return None
    state: Any = object.__getstate__(value)
    plain, in_slots = state if isinstance(state, tuple) else (state, {})
    fields: dict[str, Any] = (plain or {}) | in_slots
    fields.pop("__pydantic_fields_set__", None)
    for more in ("__pydantic_private__", "__pydantic_extra__"):
        fields |= fields.pop(more, None) or {}
    return fields


def stored(marks: Marks, salt: bytes) -> dict[str, list[str]]:
    return {path: [text and digest(text, salt) for text in texts] for path, texts in marks.items()}


def differences(marks: Marks, text: str, salt: bytes) -> list[str]:
    """The paths at which these marks are not known to agree with stored ones."""
    ours, theirs = stored(marks, salt), json.loads(text)
    return [
        path
        for path in ours | theirs
        if not any(a and a == b for a, b in zip(ours.get(path, ()), theirs.get(path, ()), strict=False))
    ]


def _text(value: Any, above: tuple[int, ...], count: Iterator[int]) -> str:
    cls = type(value)
    if next(count) > _MOST_PARTS:
        raise OverflowError
    if cls in _SCALARS:
        return repr(value)
    if isinstance(value, type) or inspect.ismodule(value):
        return f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', value.__name__)}"
    if id(value) in above:
        return f"#{above.index(id(value))}"
    if cls is dict or isinstance(value, Set):
        parts = value.items() if cls is dict else value
        return f"{{{','.join(sorted([_text(part, (*above, id(value)), count) for part in parts]))}}}"
    if cls is list or cls is tuple:
        parts = value
    elif inspect.isfunction(value):
        parts = [value.__module__, value.__qualname__, held_by(value), value.__defaults__, value.__kwdefaults__]
    else:
        # As `copy` takes it apart. That refuses an object whose state Python cannot see.
        parts = [list(part) if isinstance(part, Iterator) else part for part in value.__reduce_ex__(4)]
    return f"[{','.join([_text(part, (*above, id(value)), count) for part in parts])}]"


def _token(value: object) -> str:
    """Not id() itself, which a later object may get."""
    if (token := _tokens.get(address := id(value))) is None:
        token = _tokens.setdefault(address, os.urandom(8).hex())
        try:
            weakref.finalize(value, _tokens.pop, address, None)
        except TypeError:
            _pinned[address] = value
            if len(_pinned) > _MOST_PINNED:
                oldest, _still_alive = _pinned.popitem(last=False)
                _tokens.pop(oldest, None)
    return token
