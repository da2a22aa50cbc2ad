"""What the frameworks share: tools that are known by a name and a JSON schema, and run by a callback."""

import inspect
import warnings
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from workaudit.errors import WorkauditError
from workaudit.guard.errors import ReturnedError
from workaudit.guard.keys.parameters import SchemaParameters
from workaudit.guard.keys.renames import Listing
from workaudit.guard.stores.store import Store
from workaudit.guard.tool import Exceptions, Line, Options, Tool

Declarations = Mapping[str, Sequence[str] | Options]
Arguments = Mapping[str, Any]
Schema = Mapping[str, Any]


class RefusalError(WorkauditError):
    """Carries a refusal's text to where the framework's own kind of answer is made of it."""


class NotRunError(ReturnedError):
    """The framework answered without running the tool, as when its arguments are not valid."""


class Offer(NamedTuple):
    """A tool as its framework has it now."""

    schema: Schema
    on_replay: Callable[[Any, str], Any]
    origin: Callable[..., Any] | None = None
    server: str = ""
    # Its name in keys, if another server's tool has its own.
    alias: str = ""


def _run(arguments: Arguments, run: Callable[[], Any], context: Arguments) -> Any:
    return run()


async def _run_async(arguments: Arguments, run: Callable[[], Awaitable[Any]], context: Arguments) -> Any:
    return await run()


class NamedTools:
    # The framework's own exceptions that come before a tool's effect.
    harmless: Exceptions = ()
    how_to_declare = "harmless=[{}]"
    _offered: Collection[str] = ()

    def __init__(self, wrap: Callable[[Tool], Any], store: Store, tools: Declarations, shared: Options) -> None:
        if not isinstance(tools, Mapping) or not tools:
            raise WorkauditError('name the tools to guard and their keys: {"send_invoice": ["invoice_id"]}')
        self._wrap, self.store = wrap, store
        self.options: dict[str, dict[str, Any]] = {
            name: {**shared, **(declared if isinstance(declared, Mapping) else {"key": declared})}
            for name, declared in tools.items()
        }
        self._guarded: dict[tuple[str, bool], tuple[Offer, Callable[..., Any]]] = {}
        for name, options in self.options.items():
            if strangers := options.keys() - (Options.__annotations__.keys() - {"on_refusal"}):
                raise WorkauditError(f"{name} cannot have the option {min(strangers)!r}")
            self._build(name, Offer({}, lambda result, _: result), is_async=True)

    def __contains__(self, name: object) -> bool:
        return name in self.options

    def expect(self, offered: Collection[str], *, are_all: bool) -> None:
        """A misspelt name would leave its tool unguarded. Where tools come and go, it can only be a warning."""
        self._offered = list(offered)
        if absent := [name for name in self.options if name not in offered]:
            text = f"there is no tool {absent[0]!r} to guard; there are: {', '.join(offered)}"
            if are_all:
                raise WorkauditError(text)
            warnings.warn(text, stacklevel=2)

    def guarded(self, name: str, offer: Offer, *, is_async: bool = True) -> Callable[..., Any]:
        """A function of the arguments, a callback that runs the tool, and the context. It may raise RefusalError."""
        known = self._guarded.get((name, is_async))
        if known is None or known[0] != offer:
            known = self._guarded[name, is_async] = offer, self._build(name, offer, is_async=is_async)
        return known[1]

    def _build(self, name: str, offer: Offer, *, is_async: bool) -> Any:
        options, parameters = self.options[name], SchemaParameters(name, offer.schema)
        beside = [*self._offered, *(f"{offer.server}/{other}" for other in self._offered)]
        listing = Listing(beside, offer.server, parameters.required)
        ours: dict[str, Any] = {
            "line": Line(parameters, offer.origin, listing, offer.on_replay, self.how_to_declare),
            "name": options.get("name") or offer.alias or name,
            "is_named": bool(options.get("name")),
            "harmless": [*options.get("harmless", ()), *self.harmless, NotRunError],
            "on_refusal": RefusalError,
        }
        if reconcile := options.get("reconcile"):
            if inspect.iscoroutinefunction(reconcile) and not is_async:
                raise WorkauditError(f"{name} is not called async, so its reconcile callback cannot be")
            ours["reconcile"] = lambda arguments, *_: reconcile(**arguments)
        return self._wrap(Tool(function=_run_async if is_async else _run, **options | ours))
