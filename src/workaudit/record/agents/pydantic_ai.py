"""A pydantic-ai agent, through a capability that each of its runs is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelResponse, RetryPromptPart, ToolReturnPart

from workaudit.record.agents.work import Ending, Work, ending_of, id_of
from workaudit.record.libraries.hooks import harmless, wrap
from workaudit.record.recorder import Recorder

_ENDINGS: dict[str, Ending] = {
    "success": "completed",
    "denied": "cancelled",
    "interrupted": "unanswered",
    "skipped": "unanswered",
}


def connect(recorder: Recorder, agent: Any) -> Any:
    def recorded(original: Any, *arguments: Any, **options: Any) -> Any:
        capabilities = [*(options.get("capabilities") or ()), Recording(recorder)]
        return original(*arguments, **options | {"capabilities": capabilities})

    wrap(agent, "iter", recorded)  # Every way to run an agent comes down to this.
    return agent


def _last_exchange(messages: Sequence[ModelMessage]) -> tuple[ModelResponse | None, dict[str, Ending]]:
    answers: dict[str, Ending] = {}
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            return message, answers
        for part in message.parts:
            if isinstance(part, ToolReturnPart | RetryPromptPart):
                answers[part.tool_call_id] = _ENDINGS.get(getattr(part, "outcome", ""), "failed")
    return None, answers


def _unanswered(messages: Sequence[ModelMessage]) -> list[tuple[str, str, str]]:
    reply, answers = _last_exchange(messages)
    if reply is None:
        return []
    calls = (call for call in reply.tool_calls if call.tool_call_id not in answers)
    return [(call.tool_call_id, _id_of(call.tool_call_id, reply), call.tool_name) for call in calls]


def _first_run(messages: Sequence[ModelMessage], run_id: str | None) -> str | None:
    """A run that begins with calls to answer resumes the one that asked for them."""
    for end in range(len(messages), 0, -1):
        if (earlier := messages[end - 1].run_id) != run_id:
            if not (earlier and _unanswered(messages[:end])):
                break
            run_id = earlier
    return run_id


def _id_of(request: str, reply: ModelResponse) -> str:
    return id_of(request, reply.timestamp.timestamp())


@dataclass
class Recording(AbstractCapability[Any]):
    recorder: Recorder
    # The run, once it has begun. The agent may copy a capability, and the copies share this list.
    began: list[Work] = field(default_factory=list)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        task = ctx.agent.name if ctx.agent else None
        work = Work.run(self.recorder, task, own=_first_run(ctx.messages, ctx.run_id))
        self.began[:] = [work]
        for call in _unanswered(ctx.messages):
            work.expect(*call)
        try:
            result = await handler()
        except BaseException as error:
            self._answer(ctx.messages)
            work.end(ending_of(error))
            raise
        self._answer(result.all_messages())
        work.end("paused" if isinstance(result.output, DeferredToolRequests) else "completed")
        return result

    def _answer(self, messages: Sequence[ModelMessage]) -> None:
        with harmless(self.recorder):
            for request, ending in _last_exchange(messages)[1].items():
                self.began[0].answer(request, ending)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        self._answer(request_context.messages)
        return request_context

    async def after_model_request(self, ctx: RunContext[Any], *, request_context: Any, response: Any) -> Any:
        with harmless(self.recorder):
            [work] = self.began
            outputs = {tool.name for tool in request_context.model_request_parameters.output_tools}
            for call in response.tool_calls:
                if call.tool_name not in outputs:
                    work.expect(call.tool_call_id, _id_of(call.tool_call_id, response), call.tool_name).start()
        return response

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, call: Any, args: Any, handler: Any, **_: Any) -> Any:
        [work], request = self.began, call.tool_call_id
        own = work.calls.get(request) or work.expect(request, id_of(request, ctx.run_id, ctx.run_step), call.tool_name)
        with own.executing(ApprovalRequired, CallDeferred):
            return await handler(args)
