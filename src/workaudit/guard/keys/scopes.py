"""The scopes that an application opens around its calls."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from workaudit.guard.keys.intent import NO_SCOPE, ScopePart, scope_text

# A part with no name has the name "".
Parts = Sequence[tuple[str, ScopePart]]


class Scope(NamedTuple):
    parts: Parts
    text: str
    # Whether the call may really belong to another scope, which did not follow it into this thread or process.
    may_be_lost: bool = False
    process: int = 0


_NONE = Scope((), NO_SCOPE)


class Scopes:
    def __init__(self) -> None:
        self._current = ContextVar("workaudit_scope", default=_NONE)
        self._open: set[int] = set()
        self._are_used = False

    def current(self) -> Scope:
        if not self._are_used:
            return _NONE
        scope = self._current.get()
        if scope.parts:
            # A pool's process keeps the scope in which it was forked.
            may_be_lost = scope.process != os.getpid()
        else:
            may_be_lost = bool(self._open) or threading.current_thread() is not threading.main_thread()
        return scope._replace(may_be_lost=True) if may_be_lost else scope

    @contextmanager
    def opened(self, more: Parts) -> Iterator[None]:
        parts = (*self._current.get().parts, *more)
        scope = Scope(parts, scope_text([part for _, part in parts]), process=os.getpid())
        self._are_used = True
        self._open.add(id(scope))
        outer = self._current.set(scope)
        try:
            yield
        finally:
            self._open.discard(id(scope))
            self._current.reset(outer)
