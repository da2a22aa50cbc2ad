"""A Taskiq middleware. It comes last, so that it sees a message as it is sent, and is first to hear of an ending."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from taskiq import TaskiqMiddleware
from taskiq.exceptions import NoResultError
from taskiq.receiver import Receiver

from workaudit.record.event import now
from workaudit.record.libraries.hooks import harmless, labels_of, wrap
from workaudit.record.recorder import Labeller, Recorder, Run

_REQUEUES = "X-Taskiq-requeue"
_began: ContextVar[datetime] = ContextVar("workaudit_taskiq_publish")
_running: ContextVar[tuple[Run, Any]] = ContextVar("workaudit_taskiq_run")
_handled: ContextVar[Run | None] = ContextVar("workaudit_taskiq_delivery", default=None)


def connect(recorder: Recorder, broker: Any, labels: Labeller | None) -> None:
    broker.middlewares[:] = [middleware for middleware in broker.middlewares if not isinstance(middleware, Recording)]
    broker.add_middlewares(Recording(recorder, labels))
    # Messages that are only in this process's memory, by their id(). A receiver is handed the very same objects.
    broker._workaudit_taken = {}
    wrap(broker, "listen", partial(_listen, recorder, broker))
    wrap(Receiver, "callback", _handle)


def _keeps_by_name(broker: Any) -> bool:
    """Only these brokers are known to keep a message under its queue's name."""
    return any(kind.__name__.startswith(("ListQueue", "RedisStream")) for kind in type(broker).__mro__)


async def _listen(recorder: Recorder, broker: Any, original: Callable[..., Any]) -> AsyncIterator[Any]:
    """A message that needs no acknowledgement has left the broker, so it is leased even while it waits for a place."""
    if _keeps_by_name(broker):
        recorder._serve(f"taskiq {id(broker)}", lambda: [broker.queue_name, *getattr(broker, "additional_streams", ())])
    taken = broker._workaudit_taken
    while taken:
        # An earlier receiver broke down with these.
        taken.popitem()[1][1].end("abandoned")
    async with aclosing(original()) as messages:
        async for data in messages:
            # The receiver reports a message that cannot be read.
            with suppress(Exception):
                if isinstance(data, bytes):
                    message = broker.formatter.loads(data)
                    taken[id(data)] = data, recorder.started(message.task_id, task=message.task_name)
            yield data


async def _handle(original: Callable[..., Any], receiver: Any, message: Any, *rest: Any, **keywords: Any) -> None:
    _, run = getattr(receiver.broker, "_workaudit_taken", {}).pop(id(message), (None, None))
    _handled.set(run)
    try:
        await original(receiver, message, *rest, **keywords)
    finally:
        if run:
            # Unless it has ended: there is no such task, or a middleware raised.
            run.end("abandoned")


class Recording(TaskiqMiddleware):
    def __init__(self, recorder: Recorder, labels: Labeller | None) -> None:
        super().__init__()
        self.recorder, self._labels = recorder, labels

    def pre_send(self, message: Any) -> Any:
        _began.set(now())
        return message

    async def post_send(self, message: Any) -> None:
        with harmless(self.recorder):
            queue = message.labels.get("queue_name") or getattr(self.broker, "queue_name", None)
            began, delay = _began.get(), float(message.labels.get("delay") or 0)
            self.recorder.published(
                message.task_id,
                task=message.task_name,
                queue=queue,
                available_at=began + timedelta(seconds=delay) if delay else None,
                labels=labels_of(self._labels, message.task_name, message.args, message.kwargs),
                held_in=[queue] if queue and _keeps_by_name(self.broker) else [],
                at=began,
            )
        await self.recorder.written()

    async def pre_execute(self, message: Any) -> Any:
        run = _handled.get() or self.recorder.started(message.task_id, task=message.task_name)
        run.make_current()
        _running.set((run, message.labels.get(_REQUEUES)))
        await self.recorder.written()
        return message

    async def post_execute(self, message: Any, result: Any) -> None:
        with harmless(self.recorder):
            run, requeues = _running.get()
            if message.labels.get(_REQUEUES) != requeues:
                # Context.requeue passes no middleware, and the next run may have begun by now.
                run.end("retried", at=run.started_at + timedelta(microseconds=1))
            else:
                is_failure = result.is_err and not isinstance(result.error, NoResultError)
                run.end("failed" if is_failure else "completed")
        await self.recorder.written()

    def on_error(self, message: Any, result: Any, exception: BaseException) -> None:
        """A retry middleware may replace the error in the result, and hand the task to a scheduler."""
        if not isinstance(exception, NoResultError):
            with harmless(self.recorder):
                _running.get()[0].end("failed")
