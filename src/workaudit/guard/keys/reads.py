"""What a tool's code, and the application's functions that it calls, read from globals, as in `settings.TENANT`."""

import dis
import os
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property, lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from uuid import UUID

from workaudit.guard.keys.marks import is_a_librarys, layers, text_fields

_MOST_FUNCTIONS = 50
_IDS = (str, int, UUID, type(None))
_STEPS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST")
_BETWEEN_STEPS = ("EXTENDED_ARG", "PUSH_NULL", "BINARY_SUBSCR", "BINARY_OP")


class _Key(str):
    """A step in brackets, where the others are attributes."""


# A global's name, and the steps that follow it.
Path = tuple[str, ...]


class Reads:
    def __init__(self, tool: Any) -> None:
        # Every name and text in the code.
        self.words: set[str] = set()
        self._assigned: set[str] = set()
        self._paths: list[tuple[dict[str, Any], Path]] = []
        functions = [tool] if type(tool) is FunctionType else []
        for function in functions:
            paths, words, assigned = _parsed(function.__code__)
            self.words |= words
            self._assigned |= assigned
            for path in (path for path in paths if path[0] in function.__globals__):
                *before, last = _walk(function.__globals__, path)
                is_code = type(last) in (FunctionType, MethodType, BuiltinFunctionType, type)
                if not is_code or any(type(value) is not ModuleType for value in before):
                    self._paths.append((function.__globals__, path))
                *_, called = layers(last if is_code else None)
                is_new = type(called) is FunctionType and called not in functions
                if is_new and len(functions) < _MOST_FUNCTIONS and not is_a_librarys(called, tool):
                    functions.append(called)

    def now(self) -> dict[str, Any]:
        """The ids and context variables among them. What the code itself assigns is its state, and no tenant."""
        found: dict[str, Any] = {}
        for namespace, path in self._paths:
            for steps, value in _compared(path, _walk(namespace, path)):
                if self._assigned.isdisjoint(steps):
                    name = ".".join(steps)
                    found[name + "_" * (found.get(name, value) != value)] = value
        return found


def _compared(path: Path, values: list[Any]) -> Iterator[tuple[Path, Any]]:
    """A client that is called or handed on counts by its text fields, such as its account."""
    if type(last := values[-1]) in _IDS or type(last) is ContextVar:
        yield path[: len(values)], last
        return
    for depth, value in enumerate(values, 1):
        if depth == len(values) or callable(last):
            yield from (((*path[:depth], name), text) for name, text in text_fields(value))


def _walk(namespace: dict[str, Any], path: Path) -> list[Any]:
    """The value at each step, as far as that runs no property. An absent one is None."""
    values = [value := namespace.get(path[0])]
    for step in path[1:]:
        if value is os.getenv:
            value = os.environ
        is_key = type(step) is _Key
        if type(value) in _IDS or type(value) is ContextVar or (is_key and not hasattr(type(value), "keys")):
            break
        if not is_key and isinstance(getattr(type(value), step, None), property | cached_property):
            break
        owner, value = value, None
        with suppress(Exception):  # A proxy for the current request raises what it likes when there is none.
            value = owner.get(step) if is_key else getattr(owner, step)
        values.append(value)
    return values


@lru_cache(maxsize=1024)
def _parsed(code: CodeType) -> tuple[list[Path], set[str], set[str]]:
    """The paths that it reads, its names and texts, and the names that it assigns."""
    paths: list[Path] = []
    words, assigned, path = set(code.co_names), set[str](), list[str]()
    for instruction in dis.get_instructions(code):
        name, value = instruction.opname, instruction.argval
        if name == "LOAD_CONST" and type(value) is str:
            words.add(value)
        if path and name in _STEPS and type(value) is str:
            path += [_Key(value)] if name == "LOAD_CONST" else [value] * (value != "get")
        elif name not in _BETWEEN_STEPS:
            if name in ("STORE_GLOBAL", "STORE_ATTR"):
                assigned.add(value)
            elif name in ("STORE_SUBSCR", "COPY") and path and type(path[-1]) is _Key and instruction.arg != 1:
                assigned.add(path[-1])
            paths += [tuple(path)] * bool(path)
            path = [value] * (name == "LOAD_GLOBAL")
    for inner in (constant for constant in code.co_consts if type(constant) is CodeType):
        more_paths, more_words, more_assigned = _parsed(inner)
        paths, words, assigned = paths + more_paths, words | more_words, assigned | more_assigned
    return list(dict.fromkeys(paths)), words, assigned
