"""A Dramatiq middleware. It comes first, so that it hears of an ending after Retries has acted on it."""

from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import Any

from dramatiq.common import dq_name, q_name
from dramatiq.middleware import Middleware, Pipelines, Retries

from workaudit.record.event import Event, name, now
from workaudit.record.libraries.hooks import harmless, labels_of
from workaudit.record.recorder import Labeller, Recorder

_DELAYED = "workaudit_delayed"
_began: ContextVar[datetime | None] = ContextVar("workaudit_dramatiq_publish")
# The id that the next step of the running message's pipeline will have, until that is published.
_next_step: ContextVar[str | None] = ContextVar("workaudit_dramatiq_next_step", default=None)


def connect(recorder: Recorder, broker: Any, labels: Labeller | None) -> None:
    broker.middleware[:] = [
        Recording(recorder, labels),
        *(m for m in broker.middleware if not isinstance(m, Recording)),
    ]


class Recording(Middleware):
    def __init__(self, recorder: Recorder, labels: Labeller | None) -> None:
        self.recorder, self._labels = recorder, labels

    def after_worker_boot(self, broker: Any, worker: Any) -> None:
        self.recorder._serve(getattr(broker, "broker_id", "dramatiq"), lambda: map(q_name, list(worker.consumers)))

    def before_delay_message(self, broker: Any, message: Any) -> None:
        message.options[_DELAYED] = True

    def before_enqueue(self, broker: Any, message: Any, delay: int | None) -> None:
        # A delayed message that has come due only moves to its queue.
        _began.set(None if message.options.pop(_DELAYED, False) else now())

    def after_enqueue(self, broker: Any, message: Any, delay: int | None) -> None:
        with harmless(self.recorder):
            began, queue = _began.get(), q_name(message.queue_name)
            if began is None:
                return
            if message.message_id == _next_step.get():
                _next_step.set(None)
            places = [queue, dq_name(queue)]
            if hasattr(broker, "namespace"):
                # On Redis a message stays in these hashes until it is acknowledged.
                places = [f"{broker.namespace}:{place}.msgs" for place in places]
            self.recorder.published(
                message.message_id,
                task=message.actor_name,
                queue=queue,
                available_at=began + timedelta(milliseconds=delay) if delay else None,
                labels=labels_of(self._labels, message.actor_name, message.args, message.kwargs),
                held_in=places,
                at=began,
            )
            # Redis lists its producers among its consumers.
            if hasattr(broker, "broker_id") and broker.broker_id not in self.recorder._serving:
                self.recorder._serve(broker.broker_id, tuple)

    def before_process_message(self, broker: Any, message: Any) -> None:
        message._workaudit_run = self.recorder.started(message.message_id, task=message.actor_name, is_unacked=True)
        _next_step.set(
            (message.options.get("pipe_target") or {}).get("message_id") if _has(broker, Pipelines) else None
        )

    def after_process_message(self, broker: Any, message: Any, *, result: Any = None, exception: Any = None) -> None:
        """Dramatiq only logs a failure to publish a retry, or a pipeline's next step, and goes on."""
        if exception or message.failed:
            # A retry that was published has ended the run already.
            message._workaudit_run.end("abandoned" if _has(broker, Retries) and not message.failed else "failed")
            return
        message._workaudit_run.end("completed")
        if unsent := _next_step.get():
            task = message.options["pipe_target"]["actor_name"]
            self.recorder._write(
                *(Event(event, now(), name(unsent), name(task)) for event in ("accepted", "abandoned"))
            )

    def after_skip_message(self, broker: Any, message: Any) -> None:
        message._workaudit_run.end("cancelled")

    def before_nack(self, broker: Any, message: Any) -> None:
        if not hasattr(message, "_workaudit_run"):
            # No such actor.
            self.recorder.ended(message.message_id, "abandoned", task=message.actor_name)


def _has(broker: Any, kind: type[Middleware]) -> bool:
    return any(isinstance(middleware, kind) for middleware in broker.middleware)
