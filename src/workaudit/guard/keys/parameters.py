"""A call's arguments by name: from a Python function's signature, or from a tool's JSON schema."""

import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any, Protocol

from workaudit.guard.errors import InvalidArgument


class Parameters(Protocol):
    names: list[str]
    defaults: dict[str, Any]
    hints: dict[str, Any]
    # Whether a role may name something that is not in `names`.
    is_open: bool
    # Whether every call has a value for each name and for no other.
    is_fixed: bool

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any], with_roles: Collection[str]) -> dict[str, Any]: ...


class SignatureParameters:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = inspect.signature(function)
        every = self._signature.parameters.values()
        self._extras = next((p.name for p in every if p.kind is p.VAR_KEYWORD), None)
        self._positional = [p.name for p in every if p.kind is p.POSITIONAL_OR_KEYWORD]
        self._is_usual = all(p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in every)
        self.names = [p.name for p in every]
        self._name_set = frozenset(self.names)
        empty: dict[object, object] = {Parameter.VAR_POSITIONAL: (), Parameter.VAR_KEYWORD: {}}
        self.defaults = {p.name: default for p in every if (default := empty.get(p.kind, p.default)) is not p.empty}
        self.hints = type_hints(function)
        self.is_open = self._extras is not None
        self.is_fixed = not self.is_open

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any], with_roles: Collection[str]) -> dict[str, Any]:
        # Signature.bind() would be a third of a replay's time, so the usual call does without it.
        if self._is_usual:
            given = dict(zip(self._positional, args, strict=False), **kwargs)
            values = self.defaults | given
            if len(given) == len(args) + len(kwargs) and values.keys() == self._name_set:
                return values
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values = bound.arguments
        if self._extras is not None:
            # A keyword that has a role counts as a parameter; the others share the role of **kwargs.
            for name in with_roles:
                if name not in self._name_set and name in values[self._extras]:
                    values[name] = values[self._extras].pop(name)
        return values


class SchemaParameters:
    """For a tool whose arguments come as one mapping, the call's first argument."""

    is_fixed = False

    def __init__(self, tool: str, schema: Mapping[str, Any]) -> None:
        properties = schema.get("properties") or {}
        self._tool = tool
        self.required = schema.get("required") or ()
        self.names = list(properties)
        self.defaults = {
            name: described.get("default") if isinstance(described, Mapping) else None
            for name, described in properties.items()
        }
        self.hints: dict[str, Any] = {}
        self.is_open = not properties

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any], with_roles: Collection[str]) -> dict[str, Any]:
        given: dict[str, Any] = dict(args[0])
        if absent := [name for name in self.required if name not in given and self.defaults.get(name) is None]:
            raise InvalidArgument(f"{self._tool} was not run: it needs {', '.join(absent)}.")
        return self.defaults | given


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """The annotations that can be evaluated. One may name a type that is imported only for type checkers."""
    try:
        return typing.get_type_hints(function)
    except (NameError, TypeError):
        written = getattr(function, "__annotations__", {})
        return {name: hint for name, hint in written.items() if not isinstance(hint, str)}
