"""Which action a call is: its key, and how it compares with the actions in the store."""

import json
from collections.abc import Mapping
from json.encoder import encode_basestring_ascii
from typing import Any, NamedTuple

from workaudit.guard.errors import InvalidArgument
from workaudit.guard.keys.intent import NO_SCOPE, label
from workaudit.guard.keys.likeness import UNSCOPED_DIGITS, scope_likeness
from workaudit.guard.keys.marks import differences, stored
from workaudit.guard.keys.scopes import Scope
from workaudit.guard.keys.values import digest, stand_in
from workaudit.guard.stores.store import Store
from workaudit.guard.tool import Tool

# How the cause of a refused lookalike begins, in the store.
LOOKS_LIKE = "it looks like"
OWN_CHANGES = "changes that the tool itself made to its arguments"

FINISHED = ("completed", "failed")

_IMMUTABLE = frozenset((str, int, float, bool, type(None)))


class Lookalike(NamedTuple):
    key: str
    state: str
    # How the call differs from it, for a model and a person to read.
    difference: str


class Action:
    def __init__(self, store: Store, tool: Tool, opened: Scope, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._values = values = tool.roles.bind(args, kwargs)
        scope, self._marks = tool.context.of_call(opened, values, args[2] if tool.line else {})
        if tool.scoped and scope == NO_SCOPE:
            raise InvalidArgument(f"{tool.name} was not run: it must be called inside guard.scope(...).")
        self._store, self._tool, self._scope, self._opened = store, tool, scope, opened.text
        self._fields = tool.roles.keyed(values)
        # As text, so that the body cannot change what was keyed.
        self.spelling, *self._earlier = tool.definition.spellings(scope, self._fields, tool.roles.matched(values))
        self._likeness = ""

    def fingerprint(self) -> str:
        matched = self.spelling.matched
        return digest("\n".join([f"{name}\n{text}" for name, text in matched.items()]), self._store.salt)

    def other_context(self, before: str | None) -> list[str]:
        """Where its context is not known to be that of an earlier attempt. Older formats kept none."""
        if before is None or (before == "{}" and not self._marks) or self._tool.scope is not None:
            return []
        return differences(self._marks, before, self._store.salt)

    def is_same_as(self, other: "Action") -> bool:
        """Whether two layers of the guard, each with its own declarations, have been given one call."""
        ours, theirs = (
            (each._store.name, each._opened, each._tool.definition.likeness(each._fields, b""))
            for each in (self, other)
        )
        return ours == theirs

    def adopt_earlier_key(self) -> bool:
        """Take the key under which an earlier definition of the tool ran this action, if it did."""
        for spelling in self._earlier:
            before = self._arguments_under(spelling.key)
            if before and self._tool.definition.is_same_action(spelling, self._values, before, self._store.salt):
                self.spelling, self._earlier = spelling, []
                return True
        return False

    def differences(self) -> list[str] | None:
        """The fields in which it differs from the attempt that holds its key. None if that has just gone."""
        before = self._arguments_under(self.spelling.key)
        if before is None:
            return None
        return self._tool.definition.differences(self.spelling, self._values, before, self._store.salt)

    def columns(self) -> dict[str, object]:
        """What a row says of the action, and what finds the rows that are like it."""
        salt, (key, keyed, matched) = self._store.salt, self.spelling
        arguments = [
            f'{encode_basestring_ascii(name)}:"{stand_in(text, salt)}"' for name, text in (keyed | matched).items()
        ]
        unscoped = self._likeness = self._likeness or self._tool.definition.likeness(self._fields, salt)
        scope = scope_likeness(self._scope, salt)
        return {
            "key": key,
            "tool": self._tool.name,
            "scope": self._scope,
            "label": label(keyed),
            "arguments": "{" + ",".join(arguments) + "}",
            "likeness": unscoped + scope,
            "context": json.dumps(stored(self._marks, salt), separators=(",", ":")) if self._marks else "{}",
            "unscoped": unscoped,
            "opened": unscoped + scope_likeness(self._opened, salt),
            "low": unscoped + (scope or "0"),
            "high": unscoped + (scope or "g"),
        }

    def lookalikes(self, columns: Mapping[str, object], expired_by: int) -> tuple[list[Lookalike], int, int]:
        """The actions that this may be a repeat of, how many rows were judged, and how many told apart."""
        rows, salt = self._store.read("find_alike", columns), self._store.salt
        ours = scope_likeness(self._scope, salt)
        found, told_apart = [], 0
        for key, state, scope, arguments, likeness, ended_at in rows:
            is_elsewhere = ours and likeness[UNSCOPED_DIGITS:] not in ("", ours) and likeness != columns["opened"]
            if state == "released" or is_elsewhere or (state in FINISHED and ended_at <= expired_by):
                continue
            before = json.loads(arguments)
            if not likeness.startswith(self._likeness):
                found.append(Lookalike(key, state, OWN_CHANGES))
            elif self._tool.definition.tells_apart(self.spelling, before, salt):
                told_apart += 1
            else:
                found.append(Lookalike(key, state, self._difference(scope, before)))
        if found and self._store.read("is_declared_distinct", columns):
            return [], len(rows), told_apart + len(found)
        return found, len(rows), told_apart

    def can_change(self) -> bool:
        """Whether the tool could change the key's fields in the caller's own objects."""
        return not _IMMUTABLE.issuperset(map(type, self._key_arguments()))

    def changed_likeness(self) -> str | None:
        """The likeness of the arguments as they are now, if they are no longer what was claimed."""
        try:
            now = self._tool.definition.likeness(self._tool.roles.keyed(self._values), self._store.salt)
        except Exception:  # They may be anything by now. A retry with them would be refused for that.
            return None
        return None if now == self._likeness else now

    def is_changed_from(self, running: "Action") -> bool:
        """Whether it is a retry with the very objects that a running call has changed."""
        if running._tool is not self._tool or running.spelling.key == self.spelling.key:
            return False
        shared = [part for part in self._key_arguments() for theirs in running._key_arguments() if part is theirs]
        return not _IMMUTABLE.issuperset(map(type, shared)) and running.changed_likeness() == self._likeness

    def _key_arguments(self) -> list[object]:
        return [self._values.get(root) for root in self._tool.roles.key_roots]

    def _difference(self, scope: str, before: Mapping[str, str]) -> str:
        keyed, salt = self.spelling.keyed, self._store.salt
        respelled = ", ".join(name for name, text in keyed.items() if before.get(name) != stand_in(text, salt))
        differences = [respelled and f"how {respelled} is written", "" if scope == self._scope else "its scope"]
        return " and ".join(filter(None, differences)) or "how its key is written"

    def _arguments_under(self, key: str) -> dict[str, str] | None:
        rows = self._store.read("find_arguments", {"key": key})
        return json.loads(rows[0][0]) if rows else None
