"""What a tool declares when it is decorated."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.results import Results
from workaudit.guard.roles import Roles, type_hints

Exceptions = Sequence[type[BaseException]]


@dataclass(frozen=True)
class Completed:
    """A reconcile callback's answer: the call took effect, and this is its result."""

    result: object = None


@dataclass(frozen=True)
class NoEffect:
    """A reconcile callback's answer: the call did not take effect, and never will."""


@dataclass(kw_only=True)
class Tool:
    function: Callable[..., Any]
    name: str
    key: Sequence[str]
    ignore: Sequence[str]
    scoped: bool
    harmless: Exceptions
    final: Exceptions
    reconcile: Callable[..., Any] | None
    resend_within: float | None
    receipt: Callable[[Any], object] | None
    on_refusal: Callable[[str], object] | None

    def __post_init__(self) -> None:
        self.is_async = inspect.iscoroutinefunction(self.function)
        self._check()
        self.roles = Roles(self.name, self.function, self.key, self.ignore)
        self.results = Results(lambda: type_hints(self.function).get("return"))

    def state_after(self, error: BaseException) -> str:
        """The nearest declared class decides."""
        for cls in type(error).__mro__:
            if cls in self.final:
                return "failed"
            if cls in self.harmless:
                return "released"
        return "unknown"

    def _check(self) -> None:
        if not self.name.isprintable() or self.name in ("", "<lambda>"):
            raise WorkauditError("the tool's name is part of its keys: give it one with name=")
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            raise WorkauditError(f"{self.name} is a generator, which has no one result to store")
        for option in ("key", "ignore", "harmless", "final"):
            if not isinstance(getattr(self, option), list | tuple):
                raise WorkauditError(f"{option} of {self.name} must be a list")
        if not self.key and not self.scoped:
            raise WorkauditError(
                f"the key of {self.name} is empty: name the arguments that identify an action, "
                "or pass scoped=True if the scope alone does"
            )
        for cls in (*self.harmless, *self.final):
            if not (isinstance(cls, type) and issubclass(cls, BaseException)):
                raise WorkauditError(f"harmless and final of {self.name} must list exception classes")
        for cls in self.harmless:
            for lost_reply in (TimeoutError, ConnectionResetError):
                if issubclass(lost_reply, cls):
                    raise WorkauditError(
                        f"{cls.__name__} cannot be harmless for {self.name}: a {lost_reply.__name__} "
                        "can come after the effect. List narrower classes, such as ConnectionRefusedError."
                    )
        if inspect.iscoroutinefunction(self.reconcile) and not self.is_async:
            raise WorkauditError(f"{self.name} is not async, so its reconcile callback cannot be")
