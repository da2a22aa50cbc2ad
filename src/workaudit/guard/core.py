"""The Guard."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, Self, TypeVar

from workaudit.errors import WorkauditError
from workaudit.guard.background import Background
from workaudit.guard.call import Setting
from workaudit.guard.keys import NO_SCOPE, ScopePart, scope_text
from workaudit.guard.store import store_at
from workaudit.guard.tool import Exceptions, Tool
from workaudit.guard.wrappers import wrap

P = ParamSpec("P")
R = TypeVar("R")


class Guard:
    """Runs each action at most once, replays its result, and says so when it cannot know the outcome.

    `store` is a file path or sqlite:///PATH for one machine, or postgresql://HOST/DATABASE for several.
    A call counts as unknown `lease` seconds after its process was last heard from.
    A call waits up to `wait` seconds for another that is running the same action.
    """

    def __init__(self, store: str | os.PathLike[str], *, lease: float = 30, wait: float = 30) -> None:
        if not (0 < lease < math.inf and 0 <= wait < math.inf):
            raise WorkauditError("lease must be a positive number of seconds, and wait must not be negative")
        self._lease = lease
        self._store = store_at(store, create=True)
        self._setting = Setting(self._store, Background(self._store, lease), round(lease * 1e6), wait)
        self._scope_parts: ContextVar[tuple[ScopePart, ...]] = ContextVar("workaudit_scope_parts", default=())
        self._scope = ContextVar("workaudit_scope", default=NO_SCOPE)
        self._owners: dict[str, str] = {}

    def idempotent(
        self,
        *,
        key: Sequence[str] = (),
        ignore: Sequence[str] = (),
        name: str | None = None,
        scoped: bool = False,
        harmless: Exceptions = (),
        final: Exceptions = (),
        reconcile: Callable[..., object] | None = None,
        resend_within: float | None = None,
        receipt: Callable[[Any], object] | None = None,
        on_refusal: Callable[[str], object] | None = None,
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Guard a tool, sync or async.

        key: the arguments, or paths such as "order.id", that identify the action.
        ignore: those that may differ on a retry. Every other argument must match, or the call is refused.
        name: the tool's name in its keys. The default is the function's, so pin it before a rename.
        scoped: refuse calls made outside `scope()`.
        harmless: exceptions that prove nothing was done. The next call runs.
        final: exceptions that are the action's answer. The next call gets the same one.
        reconcile: given the tool's arguments when the outcome is unknown. It asks the destination and returns
            Completed(result), NoEffect(), or None if it cannot tell.
        resend_within: for how many seconds the destination deduplicates on `current_key()`. Until then, an
            unknown call is sent again.
        receipt: picks the destination's id out of a result, for the audit of effects.
        on_refusal: given the text of a refusal. What it returns is raised if an exception, else returned.
        """
        if resend_within is not None and not self._lease < resend_within < math.inf:
            raise WorkauditError(f"resend_within must be a number of seconds above the lease, {self._lease}")

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            tool = Tool(
                function=function,
                name=getattr(function, "__name__", "") if name is None else name,
                key=key,
                ignore=ignore,
                scoped=scoped,
                harmless=harmless,
                final=final,
                reconcile=reconcile,
                resend_within=resend_within,
                receipt=receipt,
                on_refusal=on_refusal,
            )
            if name is None:
                self._reserve(tool.name, f"{function.__module__}.{function.__qualname__}")
            return wrap(self._setting, tool, self._scope.get)

        return decorate

    def _reserve(self, name: str, owner: str) -> None:
        """email.send must not be answered with the result of sms.send."""
        if self._owners.setdefault(name, owner) != owner:
            raise WorkauditError(f"{owner} would share keys with {self._owners[name]}: give one of them a name=")

    @contextmanager
    def scope(self, part: ScopePart, *more: ScopePart) -> Iterator[None]:
        """Add ids, such as a tenant and a work id, to the key of every call inside. Scopes nest."""
        parts = (*self._scope_parts.get(), part, *more)
        text = self._scope.set(scope_text(parts))
        outer = self._scope_parts.set(parts)
        try:
            yield
        finally:
            self._scope_parts.reset(outer)
            self._scope.reset(text)

    def close(self) -> None:
        """Close the store's connections. A later call opens them again."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Guard({self._store.name!r})"
