"""The task store of an A2A server, which sees each change of a task's state, and the clients of this process."""

from typing import Any

from a2a.client.base_client import BaseClient
from a2a.server.agent_execution.active_task import ActiveTask, EventConsumer, _RequestCompleted
from a2a.types import TaskState

from workaudit.record.agents.work import Ending, Work, asking_id, served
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
# In a message's metadata: the work that sent it.
_PARENT = "workaudit_parent_id"


def connect(recorder: Recorder, task_store: Any) -> Any:
    ended: dict[str, Ending] = {}

    async def save(original: Any, task: Any, *arguments: Any, **options: Any) -> Any:
        saved = await original(task, *arguments, **options)
        with harmless(recorder):
            ending = _ENDINGS.get(task.status.state)
            if ended.pop(task.id, "") != ending:
                work = _held[task.id] = (_held.get(task.id) or Work(recorder, task.id, "a2a", _parent_of(task))).start()
                if ending:
                    del _held[task.id]
                    work.end(ending)
            if ending:
                ended[task.id] = ending
            if len(ended) > _REMEMBERED:
                del ended[next(iter(ended))]
        return saved

    wrap(BaseClient, "_apply_client_config", _sign)
    if task_store is None:
        return None
    wrap(task_store, "save", save)
    wrap(ActiveTask, "enqueue_request", _enqueue)
    # The store never hears of an executor that returns, or is cancelled, with its task still working.
    wrap(EventConsumer, "_process_event_inner", _process)
    wrap(ActiveTask, "_run_consumer", _consume)
    return task_store


def _parent_of(task: Any) -> str | None:
    named = (message.metadata[_PARENT] for message in task.history if _PARENT in message.metadata)
    return next((parent for parent in named if isinstance(parent, str)), None)


def _sign(original: Any, client: Any, request: Any) -> None:
    """The request is the client's own copy."""
    original(client, request)
    if parent := asking_id():
        request.message.metadata[_PARENT] = parent


async def _enqueue(original: Any, active: Any, *arguments: Any, **options: Any) -> Any:
    """The executor runs in a copy of this context."""
    token = served.set(active._task_id)
    try:
        return await original(active, *arguments, **options)
    finally:
        served.reset(token)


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
