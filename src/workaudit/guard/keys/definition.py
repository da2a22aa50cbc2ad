"""A tool's key definition, and how it follows from earlier ones.

A deploy never gives an action a new key. Fields keep their first names in keys, and an added field stays out of
the key while it has the value that earlier actions had. So old and new processes agree on every key.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from workaudit.errors import WorkauditError
from workaudit.guard.errors import InvalidArgument, KeyChanged
from workaudit.guard.keys.intent import field_texts, key_of, names_text
from workaudit.guard.keys.likeness import loose_text, unscoped_likeness
from workaudit.guard.keys.renames import Traits
from workaudit.guard.keys.roles import Roles, Values
from workaudit.guard.keys.values import digest, stand_in
from workaudit.guard.stores.store import Store


class Spelling(NamedTuple):
    """A call as the store knows it: canonical texts under the fields' first names."""

    key: str
    keyed: dict[str, str]
    matched: dict[str, str]


class Definition:
    def __init__(
        self,
        tool: str,
        roles: Roles,
        traits: Traits,
        *,
        exact: Sequence[str],
        normalise: Mapping[str, Callable[[Any], object]],
        renamed: Mapping[str, str],
        added: Mapping[str, object],
        removed: Mapping[str, object],
    ) -> None:
        self._tool, self._roles, self._normalise, self._renamed = tool, roles, normalise, renamed
        self._traits = traits
        self._check(exact=exact, normalise=normalise, added=added)
        self._current = {new: old for old, new in renamed.items()}
        self.exact = [self._first_name(path) for path in exact]
        self._added = self._by_first_name(field_texts(tool, added.items()))
        self._loosely_added = self._by_first_name({path: loose_text(value) for path, value in added.items()})
        self._removed = removed
        self._removed_texts = field_texts(tool, removed.items())
        self._is_first = not (normalise or renamed or added or removed)
        self._names = [*(name for name in map(self._first_name, roles.key) if name not in self._added), *removed]
        if len(set(self._names)) < len(set(roles.key)) - len(added) + len(removed):
            raise WorkauditError(f"renamed and removed of {tool} give two fields of its key one name")
        self.is_agreed = False

    def _check(self, **options: Collection[str]) -> None:
        for option, paths in options.items():
            if strangers := [path for path in paths if path not in self._roles.key]:
                raise WorkauditError(f"{option} of {self._tool} names {strangers[0]!r}, which is not in its key")
        parameters = self._roles.parameters
        for new in self._renamed.values():
            if new.partition(".")[0] not in parameters.names and not parameters.is_open:
                raise WorkauditError(f"renamed of {self._tool} maps old names to new, and it has no {new!r}")

    def spellings(self, scope: str, fields: Values, matched: dict[str, str]) -> list[Spelling]:
        """The call's own spelling, then any that an earlier definition would have given it."""
        keyed = field_texts(self._tool, fields.items())
        if self._is_first:
            return [Spelling(key_of(self._tool, scope, keyed), keyed, matched)]
        normalised = self._by_first_name(keyed | field_texts(self._tool, self._normalised(fields)))
        matched = self._by_first_name(matched)
        own = self._spell(scope, normalised, matched, self._as_before(normalised))
        found = {own.key: own}
        for texts in (normalised, self._by_first_name(keyed)):
            for left_out in (self._as_before(texts), self._added):
                with suppress(InvalidArgument):
                    earlier = self._spell(scope, texts, matched, left_out)
                    found.setdefault(earlier.key, earlier)
        return list(found.values())

    def likeness(self, fields: Values, salt: bytes) -> str:
        """Of the values as given, so that it holds whatever a deploy does to `normalise`."""
        texts = [(path, loose_text(value)) for path, value in fields.items()]
        if not self._is_first:
            named = self._by_first_name(dict(texts)).items() - self._loosely_added.items()
            texts = [*named, *((name, loose_text(value)) for name, value in self._removed.items())]
        return unscoped_likeness(self._tool, texts, salt)

    def differences(self, now: Spelling, values: Values, before: Mapping[str, str], salt: bytes) -> list[str]:
        """The fields, by today's names, in which a call differs from the stand-ins of an earlier one."""
        differing, new = [], []
        for name, text in now.matched.items():
            if name not in before:
                new.append(name)
                if text != self._added.get(name, self._roles.default_text(self._current_name(name), values)):
                    differing.append(name)
            elif before[name] != stand_in(text, salt):
                differing.append(name)
        for name in sorted(before.keys() - now.matched.keys() - now.keyed.keys()):
            # One field gone and another new may be a rename, with another value.
            is_excused = not new and self._roles.no_longer_compares(self._current_name(name))
            if not is_excused and before[name] != stand_in("null", salt):
                differing.append(name)
        return [self._current_name(name) for name in differing]

    def is_same_action(self, earlier: Spelling, values: Values, before: Mapping[str, str], salt: bytes) -> bool:
        """Whether the action under an earlier spelling's key agrees with this call in the added fields."""
        return not any(
            self._first_name(path) in self._added for path in self.differences(earlier, values, before, salt)
        )

    def tells_apart(self, now: Spelling, before: Mapping[str, str], salt: bytes) -> bool:
        """Whether a field that is declared exact differs from an alike action's."""
        texts = now.matched | now.keyed
        earlier = {name: stand_in(text, salt) for name, text in self._added.items()} | dict(before)
        return any(name in earlier and earlier[name] != stand_in(texts[name], salt) for name in self.exact)

    def agree_with(self, store: Store) -> None:
        """Record the definition, or raise KeyChanged if the store's actions have keys of another."""
        ours = {f"added {name}": digest(text, store.salt) for name, text in self._added.items()}
        names = names_text(self._names)
        known = self._record(store, {})
        if not any(part.startswith("key") for part in known):
            self._traits.refuse_if_renamed(store, names)
            known = self._record(store, {"key": names})
        keys = [value for part, value in known.items() if part.startswith("key")]
        if names not in keys:
            raise self._changed(
                f"its key was ({', '.join(json.loads(keys[-1]))}) and is now ({', '.join(sorted(self._names))})",
                'say how they correspond, with renamed={"old": "new"}, added={"new": ITS_VALUE_SO_FAR} '
                'or removed={"old": ITS_VALUE_SO_FAR}. A new name= starts afresh, and earlier actions can then repeat',
            )
        ours |= self._traits.parts(names, store.salt)
        if new := {part: value for part, value in ours.items() if part not in known}:
            known = self._record(store, new)
        for part, value in known.items():
            kind, _, name = part.partition(" ")
            # A rollback to a tool that lacks the parameter can make only the earlier keys.
            is_parameter = self._current_name(name).partition(".")[0] in self._roles.parameters.names
            if kind == "added" and is_parameter and ours.get(part) != value:
                raise self._changed(
                    f"{name} was added to its key", "keep it in key= and in added=, with the same value"
                )
        self.is_agreed = True

    def _record(self, store: Store, parts: Mapping[str, str]) -> dict[str, str]:
        for part, value in parts.items():
            store.write("define", {"tool": self._tool, "part": part, "value": value})
        return dict(store.read("find_definition", {"tool": self._tool}))

    def _changed(self, what: str, remedy: str) -> KeyChanged:
        return KeyChanged.of(self._tool, f"{what}, so a retry of an earlier action would run again", remedy)

    def _normalised(self, fields: Values) -> Iterator[tuple[str, object]]:
        for path, normalise in self._normalise.items():
            try:
                value = None if fields[path] is None else normalise(fields[path])
            except Exception as error:
                cause = f"normalising its argument {path!r} raised {type(error).__name__}"
                raise InvalidArgument(f"{self._tool} was not run: {cause}.") from error
            yield path, value

    def _as_before(self, keyed: Mapping[str, str]) -> list[str]:
        return [name for name, text in self._added.items() if keyed[name] == text]

    def _spell(self, scope: str, keyed: dict[str, str], matched: dict[str, str], left_out: Collection[str]) -> Spelling:
        kept = {name: text for name, text in keyed.items() if name not in left_out} | self._removed_texts
        matched = dict(sorted((matched | {name: keyed[name] for name in left_out}).items()))
        return Spelling(key_of(self._tool, scope, kept), kept, matched)

    def _by_first_name(self, texts: Mapping[str, str]) -> dict[str, str]:
        return {self._first_name(path): text for path, text in texts.items()}

    def _first_name(self, path: str) -> str:
        return _rename(path, self._current)

    def _current_name(self, name: str) -> str:
        return _rename(name, self._renamed)


def _rename(path: str, names: Mapping[str, str]) -> str:
    """The fields of a renamed argument go with it."""
    starts = [start for start in names if f"{path}.".startswith(f"{start}.")]
    start = max(starts, key=len, default=None)
    return path if start is None else names[start] + path.removeprefix(start)
