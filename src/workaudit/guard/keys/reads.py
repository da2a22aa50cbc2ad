"""What a tool's code names, with that of the application's functions that it calls."""

import threading
from collections.abc import Iterator
from contextvars import ContextVar
from types import CodeType, FunctionType, ModuleType
from typing import Any

from workaudit.guard.keys.marks import held_by, is_a_librarys, layers

_MOST_FUNCTIONS = 50


class Reads:
    """A plain global is no context. It is as often a worker's name or a release, which a retry may rightly change."""

    def __init__(self, tool: Any) -> None:
        self.words: set[str] = set()
        self._per_request = {name: value for name, value in held_by(tool).items() if is_per_request(value)}
        *_, inner = layers(tool)
        functions = [inner] if type(inner) is FunctionType else []
        for function in functions:
            self.words |= (words := set(_words(function.__code__)))
            scopes = [function.__globals__]
            scopes += [vars(module) for word in sorted(words) if type(module := scopes[0].get(word)) is ModuleType]
            for name, value in ((word, scope[word]) for scope in scopes for word in sorted(words & scope.keys())):
                if is_per_request(value):
                    self._per_request.setdefault(name, value)
                elif type(value) is FunctionType and len(functions) < _MOST_FUNCTIONS:
                    *_, called = layers(value)
                    if type(called) is FunctionType and called not in functions and not is_a_librarys(called, inner):
                        functions.append(called)

    def now(self) -> dict[str, Any]:
        """The context variables' values, and those fields of the thread-locals that the code names."""
        return {
            name: held.get(None)
            if type(held) is ContextVar
            else {field: value for field, value in vars(held).items() if field in self.words}
            for name, held in self._per_request.items()
        }


def is_per_request(value: Any) -> bool:
    return issubclass(type(value), ContextVar | threading.local)


def _words(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is str:
            yield constant
        elif type(constant) is CodeType:
            yield from _words(constant)
