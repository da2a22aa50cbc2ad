"""Sort a call's arguments into their roles: part of the key, ignored, or bound to match."""

import inspect
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.errors import InvalidArgument
from workaudit.guard.keys import field_texts
from workaudit.guard.values import canonical_text, fields_of


class Roles:
    def __init__(self, tool: str, function: Callable[..., Any], key: Sequence[str], ignore: Sequence[str]):
        self._tool = tool
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        self._extras = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)
        self._key = list(key)
        self._assigned = {*key, *ignore}
        self._parents = {path[:end] for path in self._assigned for end, c in enumerate(path) if c == "."}
        self._check(function, ignore)

        self._names = frozenset(parameters)
        self._positional = [p.name for p in parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
        self._defaults = {p.name: p.default for p in parameters.values() if p.default is not p.empty}
        self._matched = sorted(self._names - self._assigned)
        self._is_plain = not self._parents and all(
            p.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY) for p in parameters.values()
        )

    def _check(self, function: Callable[..., Any], ignore: Sequence[str]) -> None:
        names = list(self._signature.parameters)
        hints = type_hints(function)
        for path in sorted(self._assigned):
            root, _, rest = path.partition(".")
            if root not in names and self._extras is None:
                raise WorkauditError(f"{self._tool} has no parameter {root!r}; it has: {', '.join(names)}")
            declared = getattr(hints.get(root), "model_fields", None) or getattr(
                hints.get(root), "__dataclass_fields__", None
            )
            field = rest.partition(".")[0]
            if field and declared and field not in declared and not hasattr(hints[root], field):
                raise WorkauditError(f"{root} of {self._tool} has no field {field!r}: {', '.join(declared)}")
        for path in ignore:
            if any(f"{path}.".startswith(f"{keyed}.") for keyed in self._key):
                raise WorkauditError(f"{path!r} of {self._tool} cannot be both in the key and ignored")
        if names[:1] in (["self"], ["cls"]) and names[0] not in self._assigned:
            raise WorkauditError(
                f'{self._tool} is a method: add "{names[0]}" to ignore, and if instances act for different '
                f'accounts, add a field such as "{names[0]}.account_id" to key'
            )

    def split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
        """The canonical texts of the key's fields, and of the fields that must match, in order of name."""
        # Signature.bind() would be a third of a replay's time, so the usual call does without it.
        if self._is_plain:
            given = dict(zip(self._positional, args, strict=False), **kwargs)
            values = self._defaults | given
            if len(given) == len(args) + len(kwargs) and values.keys() == self._names:
                try:
                    return (
                        {name: canonical_text(values[name]) for name in self._key},
                        {name: canonical_text(values[name]) for name in self._matched},
                    )
                except InvalidArgument:
                    pass  # The general way names the argument.
        values = self._bind(args, kwargs)
        keyed = [(path, self._follow(path, values)) for path in self._key]
        matched = sorted(self._unassigned("", values), key=lambda field: field[0])
        return field_texts(self._tool, keyed), field_texts(self._tool, matched)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values = bound.arguments
        if self._extras is not None:
            # A keyword that has a role counts as a parameter; the others share the role of **kwargs.
            for name in (self._assigned | self._parents) - self._names:
                if name in values[self._extras]:
                    values[name] = values[self._extras].pop(name)
        return values

    def _follow(self, path: str, value: Any) -> Any:
        try:
            for step in path.split("."):
                value = value[step] if isinstance(value, Mapping) else getattr(value, step)
        except (KeyError, AttributeError):
            raise InvalidArgument(f"{self._tool} was not run: its key needs {path!r}, which is absent.") from None
        return value

    def _unassigned(self, prefix: str, fields: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
        for name, value in fields.items():
            # Escaped, so that a field named "a.b" is not taken for the field b of a.
            path = prefix + str(name).replace("\\", "\\\\").replace(".", "\\.")
            if path in self._assigned:
                continue
            parts = fields_of(value) if path in self._parents else None
            if parts is None:
                yield path, value
            else:
                yield from self._unassigned(f"{path}.", parts)


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """The annotations that can be evaluated. One may name a type that is imported only for type checkers."""
    try:
        return typing.get_type_hints(function)
    except (NameError, TypeError):
        written = getattr(function, "__annotations__", {})
        return {name: hint for name, hint in written.items() if not isinstance(hint, str)}
