"""Context: all that a tool can act on besides its arguments, any of which may say whose action it is.

A result goes only to a call whose context is known to be the first call's, unless `scope=` says what in it counts.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.errors import InvalidArgument
from workaudit.guard.frameworks.given import given_by_frameworks
from workaudit.guard.keys.intent import names_a_secret, scope_text
from workaudit.guard.keys.marks import Marks, held_by, mark, marks_by_field
from workaudit.guard.keys.reads import Reads, is_per_request
from workaudit.guard.keys.roles import Roles, Values, follow
from workaudit.guard.keys.scopes import Scope

LOST_SCOPE = "guard.scope()"


class Context:
    def __init__(self, tool: str, function: Callable[..., Any] | None, roles: Roles, scope: Sequence[str] | None):
        self._tool, self._function, self._scope = tool, function, scope
        self._ignored = [name for name in roles.ignore if name in roles.parameters.names]
        # A key such as "ctx.deps" or "self.account" has said what counts there.
        self._keyed = {step for path in roles.key if "." in path for step in path.split(".")}
        held = held_by(function) if function else {}
        # As the tool was made. What it later does to its own variables is its state, and no other tenant.
        self._held: Marks = {}
        for name, value in held.items() if scope is None else ():
            if not is_per_request(value):
                self._held |= marks_by_field(name, value) if name == "self" else {name: mark(value)}

    @cached_property
    def _reads(self) -> Reads:
        """At the first call, since a helper may be defined below the tool."""
        reads = Reads(self._function)
        reads.words.update(step for path in self._scope or () for step in path.split("."))
        return reads

    def of_call(self, scope: Scope, values: Values, from_line: Values) -> tuple[str, Marks]:
        """The scope that goes into the call's key, and the marks of the context that must match."""
        given = given_by_frameworks(values, self._ignored, from_line, self._reads.words) | self._reads.now()
        if self._scope is not None:
            return self._declared(scope, {name: values.get(name) for name in self._ignored} | given), {}
        if not given and not scope.may_be_lost:
            return scope.text, self._held
        marks = self._held | ({LOST_SCOPE: ("", "")} if scope.may_be_lost else {})
        for name in given.keys() - self._keyed:
            marks |= marks_by_field(name + "_" * (name in self._held), given[name])
        return scope.text, marks

    def _declared(self, scope: Scope, given: Values) -> str:
        parts = [part for name, part in scope.parts if not name]
        for path in self._scope or ():
            try:
                if opened := [part for name, part in scope.parts if name == path]:
                    parts += opened
                else:
                    is_given = path.partition(".")[0] in given or not self._function
                    parts.append(follow(path, given if is_given else held_by(self._function)))
                    scope_text(parts[-1:])
            except (KeyError, AttributeError, WorkauditError):
                raise InvalidArgument(
                    f"{self._tool} was not run: its scope needs {path!r}, and neither guard.scope() nor its context "
                    "gives a string, an integer or a UUID of that name."
                ) from None
        return scope_text(parts)


def remedy(paths: Sequence[str]) -> str:
    """What to add to a tool whose calls differ at these paths."""
    if LOST_SCOPE in paths:
        return (
            'open the scope as guard.scope(tenant=...), give the tool scope=["tenant"], and hand work to threads '
            "through contextvars.copy_context().run. If its actions belong to no scope, give it scope=[]"
        )
    if paths[0].startswith("server"):
        return (
            "if it is the same server and account, add scope=[]. If not, also make each one's calls inside "
            'guard.scope("ITS_NAME"). For the proxy, give each server --scope ITS_NAME'
        )
    # A scope is stored as it is.
    example = next((path for path in paths if not names_a_secret(path)), "tenant")
    return (
        f'name what tells tenants apart, as in scope=["{example}"], but nothing that a retry may change. '
        "If nothing there does, give the tool scope=[]"
    )
