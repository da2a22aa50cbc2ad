"""What the frameworks share: tools that are known by a name and a JSON schema, and run by a callback."""

import inspect
import warnings
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.errors import ReturnedError
from workaudit.guard.keys.parameters import SchemaParameters
from workaudit.guard.tool import Exceptions, Options, Tool

Declarations = Mapping[str, Sequence[str] | Options]
Arguments = Mapping[str, Any]
Schema = Mapping[str, Any]


class RefusalError(WorkauditError):
    """Carries a refusal's text to where the framework's own kind of answer is made of it."""


class NotRunError(ReturnedError):
    """The framework answered without running the tool, as when its arguments are not valid."""


def _run(arguments: Arguments, run: Callable[[], Any]) -> Any:
    return run()


async def _run_async(arguments: Arguments, run: Callable[[], Awaitable[Any]]) -> Any:
    return await run()


class NamedTools:
    def __init__(self, wrap: Callable[[Tool], Callable[..., Any]], tools: Declarations) -> None:
        if not isinstance(tools, Mapping) or not tools:
            raise WorkauditError('name the tools to guard and their keys: {"send_invoice": ["invoice_id"]}')
        self._wrap = wrap
        self._options: dict[str, dict[str, Any]] = {
            name: dict(declared) if isinstance(declared, Mapping) else {"key": declared}
            for name, declared in tools.items()
        }
        self._guarded: dict[tuple[str, bool], tuple[Schema, Callable[..., Any]]] = {}
        # The framework's own exceptions that come before a tool's effect.
        self.harmless: Exceptions = ()
        for name, options in self._options.items():
            if strangers := options.keys() - (Options.__annotations__.keys() - {"on_refusal"}):
                raise WorkauditError(f"{name} cannot have the option {min(strangers)!r}")
            self._build(name, {}, is_async=True)

    def __contains__(self, name: object) -> bool:
        return name in self._options

    def expect(self, offered: Collection[str], *, are_all: bool) -> None:
        """A misspelt name would leave its tool unguarded. Where tools come and go, it can only be a warning."""
        if absent := [name for name in self._options if name not in offered]:
            text = f"there is no tool {absent[0]!r} to guard; there are: {', '.join(offered)}"
            if are_all:
                raise WorkauditError(text)
            warnings.warn(text, stacklevel=2)

    def guarded(self, name: str, schema: Schema, *, is_async: bool = True) -> Callable[..., Any]:
        """A function of the call's arguments and of a callback that runs the tool. It may raise RefusalError."""
        known = self._guarded.get((name, is_async))
        if known is None or known[0] != schema:
            known = self._guarded[name, is_async] = schema, self._build(name, schema, is_async=is_async)
        return known[1]

    def _build(self, name: str, schema: Schema, *, is_async: bool) -> Callable[..., Any]:
        options = self._options[name]
        ours: dict[str, Any] = {
            "name": options.get("name") or name,
            "harmless": [*options.get("harmless", ()), *self.harmless, NotRunError],
            "on_refusal": RefusalError,
        }
        if reconcile := options.get("reconcile"):
            if inspect.iscoroutinefunction(reconcile) and not is_async:
                raise WorkauditError(f"{name} is not called async, so its reconcile callback cannot be")
            ours["reconcile"] = lambda arguments, _: reconcile(**arguments)
        function = _run_async if is_async else _run
        return self._wrap(Tool(function=function, parameters=SchemaParameters(name, schema), **options | ours))
