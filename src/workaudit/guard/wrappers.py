"""The functions that stand in for a tool: real ones, with its signature, async where it is."""

import functools
import inspect
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.call import Call, Move, Setting
from workaudit.guard.errors import CallRefused, OutcomeUnknown, ReturnedError
from workaudit.guard.frameworks.tool_messages import fit_refusal, fit_replay
from workaudit.guard.keys.scopes import Scope
from workaudit.guard.tool import Tool
from workaudit.guard.tracing import mark_span

_call: ContextVar[Call] = ContextVar("workaudit_call")
_replayed = ContextVar("workaudit_replayed", default=False)

# Exceptions by which LangGraph, pydantic-ai and MCP pause or steer a run. They are never turned into text.
_SIGNALS = frozenset(("GraphBubbleUp", "ApprovalRequired", "CallDeferred", "UrlElicitationRequiredError"))


def current_key() -> str:
    """Inside a guarded tool or its reconcile callback: the call's key, to send as an Idempotency-Key."""
    try:
        call = _call.get()
    except LookupError:
        raise WorkauditError("current_key() works only inside a guarded tool or its reconcile callback") from None
    return call.sent_as or call.key


def was_replayed() -> bool:
    """Whether the last guarded call in this thread or task got an earlier call's outcome, and did not run."""
    return _replayed.get()


def wrap(setting: Setting, tool: Tool, scope: Callable[[], Scope]) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        call = None
        try:
            call = Call(setting, tool, scope(), args, kwargs)
            if (enclosing := _call.get(None)) and (run := call.lender(enclosing)):
                with run.lent_to(tool):
                    return tool.function(*args, **kwargs)
            return _drive(call, tool, args, kwargs)
        except CallRefused as refusal:
            return _tell(tool, refusal, args, kwargs)
        finally:
            if (is_replay := call is not None and call.is_replay) != _replayed.get():
                _replayed.set(is_replay)

    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        call = None
        try:
            call = Call(setting, tool, scope(), args, kwargs)
            if (enclosing := _call.get(None)) and (run := call.lender(enclosing)):
                with run.lent_to(tool):
                    return await tool.function(*args, **kwargs)
            return await _drive_async(call, setting, tool, args, kwargs)
        except CallRefused as refusal:
            return _tell(tool, refusal, args, kwargs)
        finally:
            if (is_replay := call is not None and call.is_replay) != _replayed.get():
                _replayed.set(is_replay)

    return functools.wraps(tool.function)(guarded_async if tool.is_async else guarded)


def _tell(tool: Tool, refusal: CallRefused, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    # An unknown outcome may be this call's own. Every other refusal did nothing.
    mark_span(tool.name, "unknown" if isinstance(refusal, OutcomeUnknown) else "no_effect")
    if tool.on_refusal is None:
        raise refusal
    answer = tool.on_refusal(str(refusal))
    if isinstance(answer, BaseException):
        raise answer from refusal
    return fit_refusal(answer, tool, args, kwargs)


def _replay(call: Call, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    mark_span(tool.name, "replayed")
    if tool.line:
        return tool.line.on_replay(call.result, call.replay_notice())
    return fit_replay(call.result, tool, args, kwargs)


def _becomes_refusal(tool: Tool, state: str, error: BaseException) -> bool:
    """A model that reads "timed out" tries again, so it is told at once that the outcome is unknown."""
    is_signal = not isinstance(error, Exception) or any(c.__name__ in _SIGNALS for c in type(error).__mro__)
    return tool.on_refusal is not None and state == "unknown" and not is_signal


def _drive(call: Call, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (move := call.look()) is Move.REPLAY:
        return _replay(call, tool, args, kwargs)
    token = _call.set(call)
    try:
        while (move := move or call.act()) is not Move.RUN:
            if move is Move.REPLAY:
                return _replay(call, tool, args, kwargs)
            if move is Move.WAIT:
                time.sleep(call.pause())
            elif move is Move.RECONCILE and tool.reconcile:
                try:
                    answer = tool.reconcile(*args, **kwargs)
                except Exception as error:
                    raise call.outcome_unknown(error) from error
                call.reconciled(answer)
            move = call.look()
        assert call.run
        try:
            result = tool.function(*args, **kwargs)
        except BaseException as error:
            if _becomes_refusal(tool, call.run.raised(error), error):
                raise call.outcome_unknown() from error
            raise
        if call.run.returned(result) == "unknown" and tool.on_refusal:
            raise call.outcome_unknown() from ReturnedError(result)
        return result
    finally:
        call.let_lapse()
        _call.reset(token)


async def _drive_async(call: Call, setting: Setting, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    import asyncio  # Slow to import, and already imported wherever this runs.

    async def off_loop(work: Callable[..., Any], *arguments: object, claims: bool = False) -> Any:
        """A cancelled caller leaves at once. The write goes on, and a claim made too late is given back."""
        future = setting.background.submit(work, *arguments)
        try:
            return await asyncio.shield(asyncio.wrap_future(future))
        except asyncio.CancelledError:
            if claims:
                future.add_done_callback(lambda _: call.abandon())
            raise

    async def advance() -> Any:
        if setting.store.reads_at_once():
            return call.look() or await off_loop(call.act, claims=True)
        return await off_loop(lambda: call.look() or call.act(), claims=True)

    token = _call.set(call)
    try:
        while (move := await advance()) is not Move.RUN:
            if move is Move.REPLAY:
                return _replay(call, tool, args, kwargs)
            if move is Move.WAIT:
                await asyncio.sleep(call.pause())
            elif move is Move.RECONCILE and tool.reconcile:
                try:
                    # In a thread, in case it blocks. An async callback only hands back its coroutine there.
                    answer = await asyncio.to_thread(tool.reconcile, *args, **kwargs)
                    answer = await answer if inspect.isawaitable(answer) else answer
                except Exception as error:
                    raise call.outcome_unknown(error) from error
                await off_loop(call.reconciled, answer)
        assert call.run
        try:
            result = await tool.function(*args, **kwargs)
        except Exception as error:
            if _becomes_refusal(tool, await off_loop(call.run.raised, error), error):
                raise call.outcome_unknown() from error
            raise
        except BaseException as stop:
            # Cancelled or closed: there may be no loop left to wait on.
            setting.background.submit(call.run.raised, stop)
            raise
        if await off_loop(call.run.returned, result) == "unknown" and tool.on_refusal:
            raise call.outcome_unknown() from ReturnedError(result)
        return result
    finally:
        call.let_lapse()
        _call.reset(token)
