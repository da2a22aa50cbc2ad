"""Sort a call's arguments into their roles: part of the key, ignored, or bound to match."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.errors import InvalidArgument
from workaudit.guard.keys.intent import field_texts
from workaudit.guard.keys.parameters import Parameters
from workaudit.guard.keys.plain import quick_canonical_text
from workaudit.guard.keys.values import defaults_of, fields_of, text_if_any

Values = dict[str, Any]


def follow(path: str, value: Any) -> Any:
    for step in path.split("."):
        value = value[step] if isinstance(value, Mapping) else getattr(value, step)
    return value


class Roles:
    def __init__(self, tool: str, parameters: Parameters, key: Sequence[str], ignore: Sequence[str]):
        self._tool = tool
        self.parameters = parameters
        self.key, self.ignore = list(key), ignore
        self.key_roots = [path.partition(".")[0] for path in key]
        self._assigned = {*key, *ignore}
        self._parents = {path[:end] for path in self._assigned for end, c in enumerate(path) if c == "."}
        self._with_roles = self._assigned | self._parents
        self._check(ignore)
        self._matched = sorted(set(parameters.names) - self._assigned)
        self._is_flat = parameters.is_fixed and not self._parents

    def _check(self, ignore: Sequence[str]) -> None:
        names, hints = self.parameters.names, self.parameters.hints
        for path in sorted(self._assigned):
            root, _, rest = path.partition(".")
            if root not in names and not self.parameters.is_open:
                raise WorkauditError(f"{self._tool} has no parameter {root!r}; it has: {', '.join(names)}")
            declared = getattr(hints.get(root), "model_fields", None) or getattr(
                hints.get(root), "__dataclass_fields__", None
            )
            field = rest.partition(".")[0]
            if field and declared and field not in declared and not hasattr(hints[root], field):
                raise WorkauditError(f"{root} of {self._tool} has no field {field!r}: {', '.join(declared)}")
        for path in ignore:
            if any(f"{path}.".startswith(f"{keyed}.") for keyed in self.key):
                raise WorkauditError(f"{path!r} of {self._tool} cannot be both in the key and ignored")
        if names[:1] in (["self"], ["cls"]) and names[0] not in self._assigned:
            raise WorkauditError(
                f'{self._tool} is a method: add "{names[0]}" to ignore, and if instances act for different '
                f'accounts, say which with scope=["{names[0]}.account_id"]'
            )

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Values:
        return self.parameters.bind(args, kwargs, self._with_roles)

    def keyed(self, values: Values) -> Values:
        """The value of each field of the key."""
        if self._is_flat:
            return {name: values[name] for name in self.key}
        return {path: self._follow(path, values) for path in self.key}

    def matched(self, values: Values) -> dict[str, str]:
        """The canonical texts of the fields that must match, in order of name."""
        if self._is_flat:
            fields = [(name, values[name]) for name in self._matched]
        else:
            fields = sorted(self._unassigned("", values), key=lambda field: field[0])
        return field_texts(self._tool, fields, quick_canonical_text)

    def default_text(self, path: str, values: Values) -> str | None:
        """What the field is taken to have been in a call that did not have it."""
        parent, _, name = path.rpartition(".")
        with suppress(InvalidArgument):
            defaults = defaults_of(self._follow(parent, values)) if parent else self.parameters.defaults
            return text_if_any(defaults.get(name))
        return None

    def no_longer_compares(self, path: str) -> bool:
        """Whether no call of the tool as it is now could have this field among those that must match."""
        is_gone = self.parameters.is_fixed and path.partition(".")[0] not in self.parameters.names
        return is_gone or any(f"{path}.".startswith(f"{assigned}.") for assigned in self._assigned)

    def _follow(self, path: str, value: Any) -> Any:
        try:
            return follow(path, value)
        except (KeyError, AttributeError):
            raise InvalidArgument(f"{self._tool} was not run: its key needs {path!r}, which is absent.") from None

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
