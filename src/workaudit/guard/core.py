"""The Guard."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, Self, TypeVar, Unpack

from workaudit.errors import WorkauditError
from workaudit.guard.background import Background
from workaudit.guard.call import Setting
from workaudit.guard.frameworks.named import Declarations, NamedTools
from workaudit.guard.keys.intent import ScopePart
from workaudit.guard.keys.scopes import Scopes
from workaudit.guard.stores.locate import store_at
from workaudit.guard.stores.sqlite import MemoryStore
from workaudit.guard.stores.store import Store
from workaudit.guard.tool import Options, Tool
from workaudit.guard.wrappers import wrap

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


class Guard:
    """Runs each action at most once, replays its result, and says so when it cannot know the outcome.

    `store` is a file path or sqlite:///PATH for one machine, or postgresql://HOST/DATABASE for several.
    A call counts as unknown `lease` seconds after its process was last heard from.
    A call waits up to `wait` seconds for another that is running the same action.
    """

    def __init__(self, store: str | os.PathLike[str] | Store, *, lease: float = 30, wait: float = 30) -> None:
        if not (0 < lease < math.inf and 0 <= wait < math.inf):
            raise WorkauditError("lease must be a positive number of seconds, and wait must not be negative")
        self._lease = lease
        self._store = store if isinstance(store, Store) else store_at(store, create=True)
        self._setting = Setting(self._store, Background(self._store, lease), round(lease * 1e6), wait)
        self._scopes = Scopes()
        self._owners: dict[str, str] = {}

    @classmethod
    def in_memory(cls, *, lease: float = 30, wait: float = 30) -> Self:
        """A guard for tests. It needs no file, shares nothing, and forgets everything when the process ends."""
        return cls(MemoryStore(), lease=lease, wait=wait)

    def idempotent(self, **options: Unpack[Options]) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Guard a tool, sync or async.

        key: the arguments, or paths such as "order.id", that identify the action.
        ignore: those that may differ on a retry. Every other argument must match, or the call is refused.
        scope: what says whose action it is: names given to `scope()`, or paths in the tool's context, such as
            "deps.tenant". Without it, every open scope counts, and all of the context must match.
        expires_after: after how many seconds a finished action may be done again. An unknown one never may.
        name: the tool's name in its keys. The default is the function's, so give the old one after a rename.
        scoped: refuse calls made outside `scope()`.
        exact: key fields in which "aB" and "Ab" are two actions. In others, the second is refused.
        normalise: a function for each key field whose spellings are one action. The second call is a replay.
        renamed: each field's first name, and its name now.
        added: each field that has joined the key, and the value that it had for all earlier actions.
        removed: each field that has left the key, and the value that it had for all earlier actions.
        harmless: exceptions that prove nothing was done. The next call runs.
        final: exceptions that are the action's answer. The next call gets the same one.
        is_error: whether a result is an error, which then counts as a raised ReturnedError.
        reconcile: given the tool's arguments when the outcome is unknown. It asks the destination and returns
            Completed(result), NoEffect(), or None if it cannot tell.
        resend_within: for how many seconds the destination deduplicates on `current_key()`. Until then, an
            unknown call is sent again.
        receipt: picks the destination's id out of a result, for the audit of effects.
        encode, decode: turn a result into plain data to store, and back.
        on_refusal: given the text of a refusal. What it returns is raised if an exception, else returned.
        """
        if strangers := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"idempotent() has no option {min(strangers)!r}")

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            name = options.get("name")
            declared: dict[str, Any] = {**options, "name": getattr(function, "__name__", "") if name is None else name}
            guarded = self._wrap(Tool(function=function, is_named=name is not None, **declared))
            if name is None:
                self._reserve(function.__name__, f"{function.__module__}.{function.__qualname__}")
            return guarded

        return decorate

    # For tools that you do not own. `tools` maps each name to its key's fields, or to options of `idempotent`.
    # Options after it apply to all of them.

    def mcp(self, session: T, tools: Declarations, **shared: Unpack[Options]) -> T:
        """Guard the named tools of an MCP client or session, in place, and return it."""
        from workaudit.guard.frameworks.mcp import guard_session

        guard_session(session, self._named(tools, shared))
        return session

    def langchain(self, tools: Declarations, **shared: Unpack[Options]) -> Any:
        """Middleware for create_agent that guards the named tools. A ToolNode can take its wrap_tool_call."""
        from workaudit.guard.frameworks.langchain import GuardMiddleware

        return GuardMiddleware(self._named(tools, shared))

    def pydantic_ai(self, toolset: object, tools: Declarations, **shared: Unpack[Options]) -> Any:
        """The toolset, with the named tools guarded."""
        from workaudit.guard.frameworks.pydantic_ai import guard_toolset

        return guard_toolset(toolset, self._named(tools, shared))

    def openai_agents(self, agent_tools: Sequence[T], tools: Declarations, **shared: Unpack[Options]) -> list[T]:
        """An agent's tools, with the named ones guarded."""
        from workaudit.guard.frameworks.openai_agents import guard_tools

        return guard_tools(agent_tools, self._named(tools, shared))

    def _named(self, tools: Declarations, shared: Options) -> NamedTools:
        return NamedTools(self._wrap, self._store, tools, shared)

    def _wrap(self, tool: Tool) -> Callable[..., Any]:
        if tool.resend_within is not None and not self._lease < tool.resend_within < math.inf:
            raise WorkauditError(f"resend_within must be a number of seconds above the lease, {self._lease}")
        return wrap(self._setting, tool, self._scopes.current)

    def _reserve(self, name: str, owner: str) -> None:
        """email.send must not be answered with the result of sms.send."""
        if self._owners.setdefault(name, owner) != owner:
            raise WorkauditError(f"{owner} would share keys with {self._owners[name]}: give one of them a name=")

    def scope(self, *parts: ScopePart, **named: ScopePart) -> AbstractContextManager[None]:
        """Add ids, such as a tenant and a work id, to the key of every call inside, in this order. Scopes nest.

        A part that has a name is left out for a tool whose `scope=` does not list it.
        """
        if not parts and not named:
            raise WorkauditError("a scope needs an id, such as a tenant's")
        return self._scopes.opened([*(("", part) for part in parts), *named.items()])

    def close(self) -> None:
        """Close the store's connections. A later call opens them again."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Guard({self._store.name!r})"
