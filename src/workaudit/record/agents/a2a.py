"""The task store of an A2A server, which sees each change of a task's state."""

from typing import Any

from a2a.server.agent_execution.active_task import ActiveTask, EventConsumer, _RequestCompleted
from a2a.types import TaskState

from workaudit.record.agents.work import Ending, Work
from workaudit.record.libraries.hooks import harmless, wrap
from workaudit.record.recorder import Recorder

_ENDINGS: dict[int, Ending] = {
    TaskState.TASK_STATE_COMPLETED: "completed",
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_REJECTED: "failed",
    TaskState.TASK_STATE_CANCELED: "cancelled",
    TaskState.TASK_STATE_INPUT_REQUIRED: "paused",
    TaskState.TASK_STATE_AUTH_REQUIRED: "paused",
}
# A task is saved again for each artifact and message, so the last endings are remembered.
_REMEMBERED = 10_000
_held: dict[str, Work] = {}


def connect(recorder: Recorder, task_store: Any) -> Any:
    ended: dict[str, Ending] = {}

    async def save(original: Any, task: Any, *arguments: Any, **options: Any) -> Any:
        saved = await original(task, *arguments, **options)
        with harmless(recorder):
            ending = _ENDINGS.get(task.status.state)
            if ended.pop(task.id, "") != ending:
                work = _held[task.id] = (_held.get(task.id) or Work(recorder, task.id, "a2a")).start()
                if ending:
                    del _held[task.id]
                    work.end(ending)
            if ending:
                ended[task.id] = ending
            if len(ended) > _REMEMBERED:
                del ended[next(iter(ended))]
        return saved

    wrap(task_store, "save", save)
    # The store never hears of an executor that returns, or is cancelled, with its task still working.
    wrap(EventConsumer, "_process_event_inner", _process)
    wrap(ActiveTask, "_run_consumer", _consume)
    return task_store


def _leave(active: Any) -> None:
    if work := _held.pop(active._task_id, None):
        work.end("unanswered")


async def _process(original: Any, consumer: Any, event: Any) -> None:
    if isinstance(event, _RequestCompleted):
        _leave(consumer.active_task)
    await original(consumer, event)


async def _consume(original: Any, active: Any) -> None:
    try:
        await original(active)
    finally:
        _leave(active)
