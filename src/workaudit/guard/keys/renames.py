"""A function's name is in its keys. So one function must not have two names, nor two functions one."""

import inspect
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePath
from types import CodeType
from typing import Any, NamedTuple

from workaudit.guard.errors import KeyChanged
from workaudit.guard.keys.values import digest
from workaudit.guard.stores.store import Store

# A tool that this process still has was not renamed.
_declared: set[str] = set()


class Listing(NamedTuple):
    """What a framework says of a tool."""

    # The names of the tools that exist beside it, none of which is its old one.
    tools: Collection[str] = ()
    # For a tool whose function is elsewhere: its server, and the parameters that it requires.
    server: str = ""
    required: Sequence[str] = ()


class Traits:
    """What a rename leaves as it was: the function's place and parameters, or, if it also moves, its body."""

    def __init__(self, tool: str, function: Callable[..., Any] | None, listing: Listing, *, is_named: bool) -> None:
        _declared.add(tool)
        self._tool, self._is_named, self._beside = tool, is_named, listing.tools
        self._function = inspect.unwrap(function) if function else None
        self._texts = _texts_of(self._function)
        self._home = _home_of(self._function) if self._texts else ""
        if listing.server:
            self._texts = [repr((listing.server, sorted(listing.required)))]
        self._signature: str | None = None

    def parts(self, key: str, salt: bytes) -> dict[str, str]:
        """As parts of the tool's definition. Only tools with the same `key` can share one."""
        return {f"trait {digest(key + text, salt)}": "" for text in self._texts}

    def signature(self, salt: bytes) -> str | None:
        """Digests of where the function is and of its body, unless a person has named the tool."""
        if self._signature is None and self._home and not self._is_named:
            self._signature = " ".join(digest(text, salt)[:8] for text in (self._home, self._texts[-1]))
        return self._signature

    def refuse_if_anothers(self, ran_as: str | None, salt: bytes) -> None:
        """mail.send may run in one process and sms.send in another. A function that only moved or changed is itself."""
        if ran_as is None or ran_as == self._signature:
            return
        if (ours := self.signature(salt)) and set(ours.split()).isdisjoint(ran_as.split()):
            raise KeyChanged.of(
                self._tool,
                f"this key was used by a function of that name with another place and body than {self._home}",
                f'give it a name= of its own, or name="{self._tool}" if it is the same tool',
            )

    def refuse_if_renamed(self, store: Store, key: str) -> None:
        for part in () if self._is_named else self.parts(key, store.salt):
            for (old,) in store.read("find_tools", {"part": part}):
                if old not in _declared and old not in self._beside and not self._is_another_function(old):
                    raise KeyChanged.of(
                        self._tool,
                        f"it looks like {old} under a new name, so a retry of an earlier action would run again",
                        f'give it name="{old}", or name="{self._tool}" if it is another tool',
                    )

    def _is_another_function(self, name: str) -> bool:
        """A line guards only the tools that it names, and their module may hold more."""
        other = getattr(self._function, "__globals__", {}).get(name) if self._beside else None
        inner: Any = getattr(other, "func", None) or getattr(other, "coroutine", None) or other
        return inspect.isfunction(inner := inspect.unwrap(inner)) and inner is not self._function


def _home_of(function: Any) -> str:
    """Every script's module is __main__."""
    module = function.__module__
    if module in ("__main__", "__mp_main__"):
        module = PurePath(getattr(function, "__globals__", {}).get("__file__") or "__main__").stem
    return f"{module}.{function.__code__.co_qualname}"


def _texts_of(function: Any) -> list[str]:
    code = getattr(function, "__code__", None)
    # The tools that a factory makes and names are all alike, and their names are not in the code.
    if not isinstance(code, CodeType) or code.co_name != function.__name__:
        return []
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    defaulted = names[code.co_argcount - len(function.__defaults__ or ()) : code.co_argcount]
    optional = [*defaulted, *(function.__kwdefaults__ or ())]
    place = function.__module__, PurePath(code.co_filename).name, code.co_qualname.rpartition(".")[0]
    # As it is, and as it was before it gained its last optional parameters.
    places = [repr((place, sorted({*names} - {*optional[kept:]}))) for kept in range(len(optional) + 1)]
    return [*places, repr((_body_of(code, function.__doc__), sorted(names)))]


def _body_of(constant: object, docstring: str | None) -> object:
    """With nothing that differs between two processes: no address, line number or order of a set."""
    if isinstance(constant, CodeType):
        constants = [_body_of(part, docstring) for part in constant.co_consts]
        return constant.co_code, constant.co_names, constant.co_freevars, constants
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    return None if isinstance(constant, str) and constant == docstring else constant
