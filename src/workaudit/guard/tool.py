"""What a tool declares when it is decorated."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from workaudit.errors import WorkauditError
from workaudit.guard.keys.context import Context
from workaudit.guard.keys.definition import Definition
from workaudit.guard.keys.parameters import Parameters, SignatureParameters, type_hints
from workaudit.guard.keys.renames import Listing, Traits
from workaudit.guard.keys.roles import Roles
from workaudit.guard.retries import refuse_retry_beneath
from workaudit.guard.stores.results import Results

Exceptions = Sequence[type[BaseException]]


@dataclass(frozen=True)
class Completed:
    """A reconcile callback's answer: the call took effect, and this is its result."""

    result: object = None


@dataclass(frozen=True)
class NoEffect:
    """A reconcile callback's answer: the call did not take effect, and never will."""


def says_it_is_an_error(result: Any) -> bool:
    """As the results of MCP and httpx do, and LangChain's ToolMessage."""
    if isinstance(result, dict):
        return result.get("isError") is True or result.get("is_error") is True
    if getattr(result, "is_error", None) is True or getattr(result, "isError", None) is True:
        return True
    return hasattr(result, "tool_call_id") and getattr(result, "status", None) == "error"


class Options(TypedDict, total=False):
    """Guard.idempotent describes each."""

    key: Sequence[str]
    ignore: Sequence[str]
    scope: Sequence[str] | None
    expires_after: float | None
    name: str | None
    scoped: bool
    exact: Sequence[str]
    normalise: Mapping[str, Callable[[Any], object]]
    renamed: Mapping[str, str]
    added: Mapping[str, object]
    removed: Mapping[str, object]
    harmless: Exceptions
    final: Exceptions
    is_error: Callable[[Any], bool]
    reconcile: Callable[..., object] | None
    resend_within: float | None
    receipt: Callable[[Any], object] | None
    encode: Callable[[Any], object] | None
    decode: Callable[[Any], object] | None
    on_refusal: Callable[[str], object] | None


@dataclass(frozen=True)
class Line:
    """How a framework has a tool. The guard then calls it with its arguments, a callback and its context."""

    parameters: Parameters
    # The function that does the work, if it is in this process.
    origin: Callable[..., Any] | None
    listing: Listing
    # Puts the notice of a replay into the result.
    on_replay: Callable[[Any, str], Any]
    how_to_declare: str


@dataclass(kw_only=True)
class Tool:
    function: Callable[..., Any]
    line: Line | None = None
    name: str
    # False if the name is only the function's.
    is_named: bool = True
    key: Sequence[str] = ()
    ignore: Sequence[str] = ()
    scope: Sequence[str] | None = None
    expires_after: float | None = None
    scoped: bool = False
    exact: Sequence[str] = ()
    normalise: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    added: Mapping[str, object] = field(default_factory=dict)
    removed: Mapping[str, object] = field(default_factory=dict)
    harmless: Exceptions = ()
    final: Exceptions = ()
    is_error: Callable[[Any], bool] = says_it_is_an_error
    reconcile: Callable[..., Any] | None = None
    resend_within: float | None = None
    receipt: Callable[[Any], object] | None = None
    encode: Callable[[Any], object] | None = None
    decode: Callable[[Any], object] | None = None
    on_refusal: Callable[[str], object] | None = None

    def __post_init__(self) -> None:
        self.is_async = inspect.iscoroutinefunction(self.function)
        self._check()
        line = self.line
        origin = line.origin if line else self.function
        if self.resend_within is None:  # Otherwise the destination takes a repeat for what it is.
            refuse_retry_beneath(self.name, origin)
        parameters = line.parameters if line else SignatureParameters(self.function)
        self.roles = Roles(self.name, parameters, self.key, self.ignore)
        self.context = Context(self.name, origin, self.roles, self.scope)
        self.traits = Traits(self.name, origin, line.listing if line else Listing(), is_named=self.is_named)
        self.definition = Definition(
            self.name,
            self.roles,
            self.traits,
            exact=self.exact,
            normalise=self.normalise,
            renamed=self.renamed,
            added=self.added,
            removed=self.removed,
        )
        self.results = Results(lambda: type_hints(self.function).get("return"), self.encode, self.decode)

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
        for option in ("key", "ignore", "exact", "harmless", "final"):
            if not isinstance(getattr(self, option), list | tuple):
                raise WorkauditError(f"{option} of {self.name} must be a list")
        if not isinstance(self.scope, list | tuple | None) or not all(isinstance(p, str) for p in self.scope or ()):
            raise WorkauditError(f'scope of {self.name} must be a list of names, such as ["tenant"]')
        if (span := self.expires_after) is not None and not (type(span) in (int, float) and 0 < span < math.inf):
            raise WorkauditError(f"expires_after of {self.name} must be a positive number of seconds")
        for option in ("normalise", "renamed", "added", "removed"):
            if not isinstance(getattr(self, option), Mapping):
                raise WorkauditError(f"{option} of {self.name} must be a dict whose keys are fields")
        if (self.encode is None) != (self.decode is None):
            raise WorkauditError(f"{self.name} needs both encode and decode, or neither")
        if not (self.key or self.scoped or self.scope):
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
