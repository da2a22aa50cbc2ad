"""Every run of OpenAI's Agents SDK in this process. It does not rely on tracing, which may be off."""

import asyncio
import secrets
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from agents import Handoff, RunHooks, RunResult, RunResultStreaming, RunState, run_state
from agents.lifecycle import RunHooksBase
from agents.run import AgentRunner
from agents.run_internal import tool_execution

from workaudit.record.agents.work import Work, ending_of, id_of
from workaudit.record.libraries.hooks import harmless, wrap
from workaudit.record.recorder import Recorder

# A result hands the ids of its run and its open calls to its state, and that to its JSON.
_IDS = "workaudit_ids"
_run: ContextVar[Work | None] = ContextVar("workaudit_openai_run", default=None)


def connect(recorder: Recorder) -> None:
    def begin(agent: Any, input: Any, options: dict[str, Any]) -> Work:
        ids = getattr(input, _IDS, None) or {}
        work = Work.run(recorder, agent.name, ids.get("run"))
        for request, (work_id, task) in ids.get("calls", {}).items():
            work.expect(request, work_id, task)
        theirs = options.get("hooks") or RunHooks()
        if isinstance(theirs, RunHooksBase):  # The SDK refuses any other.
            options["hooks"] = Hooks(work, theirs)
        return work

    async def run(original: Any, self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        token = _run.set(work := begin(starting_agent, input, options))
        try:
            result = await original(self, starting_agent, input, **options)
        except BaseException as error:
            work.end(ending_of(error))
            raise
        finally:
            _run.reset(token)
        _finish(work, result)
        return result

    def run_streamed(original: Any, self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        token = _run.set(work := begin(starting_agent, input, options))
        try:
            result = original(self, starting_agent, input, **options)
        except BaseException as error:
            work.end(ending_of(error))
            raise
        finally:
            _run.reset(token)

        def finish(loop: asyncio.Task[Any]) -> None:
            if result._cancel_mode == "immediate" and not result.interruptions and result.final_output is None:
                work.end("abandoned" if work.parent_id else "cancelled")
            elif error := asyncio.CancelledError() if loop.cancelled() else loop.exception():
                work.end(ending_of(error))
            else:
                _finish(work, result)

        vars(result)[_IDS] = work
        result.run_loop_task.add_done_callback(finish)
        return result

    wrap(AgentRunner, "run", run)
    wrap(AgentRunner, "run_streamed", run_streamed)
    wrap(tool_execution, "_invoke_function_tool_with_metadata", _invoke)
    for kind in (RunResult, RunResultStreaming):
        wrap(kind, "to_state", _to_state)
    wrap(RunState, "to_json", lambda original, self, **options: original(self, **options) | _ids_in(vars(self)))
    wrap(run_state, "_build_run_state_from_json", _from_json)


def _finish(work: Work, result: Any) -> None:
    with harmless(work.recorder):
        vars(result)[_IDS] = work
        _answer(work, [item.raw_item for item in result.new_items] if _open_calls(work) else ())
    work.end("paused" if result.interruptions or getattr(result, "checkpoint_reason", None) else "completed")


def _open_calls(work: Work) -> dict[str, Work]:
    return {request: call for request, call in work.calls.items() if call.ending in (None, "paused")}


def _answer(work: Work, items: Sequence[Any]) -> None:
    """The SDK itself answers a call that is rejected, blocked by a guardrail, or to no tool."""
    calls = _open_calls(work)
    for item in reversed(items) if calls else ():
        fields = item if isinstance(item, dict) else vars(item)
        if (call := calls.pop(fields.get("call_id", ""), None)) and fields.get("type") == "function_call_output":
            work.answer(fields["call_id"], "failed" if call.is_held else "cancelled")


async def _invoke(original: Any, **options: Any) -> Any:
    work, context = _run.get(), options["context"]
    if work is None:
        return await original(**options)
    request = context.tool_call_id
    call = work.calls.get(request) or work.expect(request, id_of(request, secrets.token_hex()), context.tool_name)
    with call.executing():
        result = await original(**options)
        output = result.output
        if result.is_sdk_generated_error or (isinstance(output, str) and output.startswith("An error occurred while")):
            call.end("failed")
        return result


def _ids_in(fields: dict[str, Any]) -> dict[str, Any]:
    return {_IDS: fields[_IDS]} if _IDS in fields else {}


def _to_state(original: Any, result: Any) -> Any:
    state = original(result)
    if (work := vars(result).get(_IDS)) and (work.ending != "completed" or result.interruptions):
        calls = {request: [call.id, call.task] for request, call in _open_calls(work).items()}
        vars(state)[_IDS] = {"run": work.id, "calls": calls}
    return state


async def _from_json(original: Any, *arguments: Any, **options: Any) -> Any:
    state = await original(*arguments, **options)
    vars(state).update(_ids_in(options.get("state_json") or arguments[1]))
    return state


class Hooks(RunHooksBase[Any, Any]):
    """They pass every event on to the caller's own."""

    def __init__(self, work: Work, theirs: Any) -> None:
        self.work = work
        self.theirs: Any = theirs
        for name in vars(RunHooksBase).keys() - vars(Hooks).keys():
            if name.startswith("on_"):
                setattr(self, name, getattr(theirs, name))

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        with harmless(self.work.recorder):
            _answer(self.work, input_items)
        await self.theirs.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        with harmless(self.work.recorder):
            reply = secrets.token_hex()
            for item in response.output:
                if getattr(item, "type", None) == "function_call":
                    self.work.expect(item.call_id, id_of(item.call_id, reply), item.name).start()
        await self.theirs.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        with harmless(self.work.recorder):
            names = {
                one.tool_name if isinstance(one, Handoff) else Handoff.default_tool_name(one)
                for one in from_agent.handoffs
            }
            asked = [request for request, call in _open_calls(self.work).items() if call.task in names]
            # Of several in one reply, the SDK makes the first and drops the rest.
            for place, request in enumerate(asked):
                self.work.answer(request, "unanswered" if place else "completed")
        await self.theirs.on_handoff(context, from_agent, to_agent)
