"""What a tool's code, and the application's functions that it calls, read from outside, as in `settings.TENANT`."""

import builtins
import dis
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from enum import Enum
from functools import cached_property, lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from uuid import UUID

from workaudit.guard.keys.marks import is_a_librarys, layers, text_fields

_MOST_FUNCTIONS = 50
# Stands for the object whose method the code is.
_SELF = "__self__"
_COMPARED = (str, int, UUID, Enum, ContextVar, type(None))
_STEPS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST")
_BETWEEN_STEPS = ("EXTENDED_ARG", "PUSH_NULL", "BINARY_SUBSCR", "BINARY_OP")


class _Key(str):
    """A step in brackets, where the others are attributes."""


# The name of a global or of a variable that is closed over, and the steps that follow it.
Path = tuple[str, ...]


class Reads:
    def __init__(self, tool: Any) -> None:
        # Every name and text in the code.
        self.words: set[str] = set()
        self._assigned: set[Path] = set()
        self._paths: list[tuple[FunctionType, Path]] = []
        functions = [tool] if type(tool) is FunctionType else []
        for function in functions:
            paths, words, assigned = _parsed(function.__code__)
            self.words |= words
            self._assigned |= assigned
            for path in (path for path in paths if path[0] in function.__globals__ or path[0] not in vars(builtins)):
                *before, last = _walk(function, path)
                is_code = type(last) in (FunctionType, MethodType, BuiltinFunctionType, type)
                if not is_code or any(type(value) is not ModuleType for value in before):
                    self._paths.append((function, path))
                *_, called = layers(last if is_code else None)
                is_new = type(called) is FunctionType and called not in functions
                if is_new and len(functions) < _MOST_FUNCTIONS and not is_a_librarys(called, tool):
                    functions.append(called)

    def now(self) -> dict[str, Any]:
        """The ids and context variables among them. What the code itself assigns is its state, and no tenant."""
        found: dict[str, Any] = {}
        for function, path in self._paths:
            for steps, value in _compared(path, _walk(function, path)):
                if self._assigned.isdisjoint((steps, steps[:1], (_SELF, steps[-1]))):
                    name = ".".join(steps)
                    found[name + "_" * (found.get(name, value) != value)] = value
        return found


def _is_compared(value: Any) -> bool:
    return issubclass(type(value), _COMPARED) and type(value) is not bool


def _compared(path: Path, values: list[Any]) -> Iterator[tuple[Path, Any]]:
    """A client that is called or handed on counts by its text fields, such as its account."""
    if _is_compared(last := values[-1]):
        yield path[: len(values)], last
        return
    for depth, value in enumerate(values, 1):
        # A logger's name, or the like, says nothing of a tenant.
        is_pythons = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
        if not is_pythons and (depth == len(values) or callable(last)):
            yield from (((*path[:depth], name), text) for name, text in text_fields(value))


def _variable(function: FunctionType, name: str) -> Any:
    if function.__closure__ and name in (free := function.__code__.co_freevars):
        with suppress(ValueError):  # It is not assigned yet.
            return function.__closure__[free.index(name)].cell_contents
    return function.__globals__.get(name)


def _walk(function: FunctionType, path: Path) -> list[Any]:
    """The value at each step, as far as that calls no client and no property. An absent one is None."""
    values = [value := _variable(function, path[0])]
    for step in path[1:]:
        if value is os.getenv:
            value = os.environ
        is_property = isinstance(getattr(type(value), step, None), property | cached_property)
        if _is_compared(value) or (not isinstance(value, Mapping) if type(step) is _Key else is_property):
            break
        owner, value = value, None
        with suppress(Exception):  # A proxy for the current request raises what it likes when there is none.
            value = owner.get(step) if type(step) is _Key else getattr(owner, step)
        values.append(value)
    return values


@lru_cache(maxsize=1024)
def _parsed(code: CodeType) -> tuple[list[Path], set[str], set[Path]]:
    """The paths that it reads, its names and texts, and the paths that it assigns."""
    paths: list[Path] = []
    words, assigned, path = set(code.co_names), set[Path](), list[str]()
    instructions = list(dis.get_instructions(code))
    for at, instruction in enumerate(instructions):
        name, value, following = instruction.opname, instruction.argval, instructions[(at + 1) % len(instructions)]
        if name in _BETWEEN_STEPS:
            continue
        if name == "LOAD_CONST" and type(value) is str:
            words.add(value)
        if path and name in _STEPS and type(value) is str:
            path += [_Key(value)] if name == "LOAD_CONST" else [value] * (value != "get")
            is_stored = following.opname == "STORE_SUBSCR" or (following.opname, following.arg) == ("COPY", 2)
            if name == "LOAD_CONST" and is_stored:  # COPY begins a +=, here and below.
                assigned.add(tuple(path))
            continue
        if name == "STORE_GLOBAL" or (name == "STORE_DEREF" and value in code.co_freevars):
            assigned.add((value,))
        elif path and (name == "STORE_ATTR" or (name, following.opname) == ("COPY", "LOAD_ATTR")):
            assigned.add((*path, following.argval if name == "COPY" else value))
        if path and not path[0].startswith("__"):
            paths.append(tuple(path))
        is_self = "LOAD_FAST" in name and "self" in (value, value[-1])  # One instruction may load two.
        path = [_SELF] if is_self else [value] * (name in ("LOAD_GLOBAL", "LOAD_DEREF"))
    for inner in (constant for constant in code.co_consts if type(constant) is CodeType):
        more_paths, more_words, more_assigned = _parsed(inner)
        paths, words, assigned = paths + more_paths, words | more_words, assigned | more_assigned
    return [path for path in dict.fromkeys(paths) if path[0] not in code.co_cellvars], words, assigned
