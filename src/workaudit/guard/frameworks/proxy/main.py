"""Start the proxy."""

import asyncio
import signal
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

import httpx2
from mcp import MCPError

from workaudit.errors import WorkauditError
from workaudit.guard.core import Guard
from workaudit.guard.frameworks.named import Declarations
from workaudit.guard.frameworks.proxy.ends import Upstream
from workaudit.guard.frameworks.proxy.relay import Relay
from workaudit.guard.frameworks.proxy.suggest import suggestions

T = TypeVar("T")


def serve(
    guard: Guard, upstream: Upstream, tools: Declarations, harmless: Mapping[str, list[str]], scope: Sequence[str]
) -> None:
    named = guard._named(tools, {"scope": []} if scope else {})
    # A store that cannot be used stops the start, which a host shows, and not the first refund.
    named.store.read("now", {})
    with guard.scope(*scope) if scope else nullcontext():
        _run(_until_stopped(Relay(upstream, named, harmless)))


async def _until_stopped(relay: Relay) -> None:
    """A host stops its servers with SIGTERM. The calls in flight then become unknown, and the server is stopped."""
    task, loop = asyncio.create_task(relay.run()), asyncio.get_running_loop()
    before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        with suppress(asyncio.CancelledError):
            await task
    finally:
        signal.signal(signal.SIGTERM, before)


def suggest(upstream: Upstream) -> list[str]:
    return _run(suggestions(upstream))


def _run(work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except Exception as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError | OSError | httpx2.HTTPError | httpx2.InvalidURL):
            raise WorkauditError(f"cannot reach the server: {error}") from None
        raise error from None
