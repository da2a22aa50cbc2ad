"""Huey's signals. That for a publish comes before the publish can fail, so `enqueue` is wrapped instead."""

import copy
import secrets
import threading
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from huey.api import Task

from workaudit.record.event import Outcome, now
from workaudit.record.libraries.hooks import harmless, labels_of, wrap
from workaudit.record.recorder import Labeller, Recorder

# How a run has ended, unless its retry is then published.
_ENDINGS: dict[str, Outcome] = {
    **dict.fromkeys(("error", "timeout", "locked", "rate-limited"), "failed"),
    "canceled": "cancelled",
    "retrying": "abandoned",
}
_KEYS = ("queue_key", "schedule_key", "lease_item_key")
_executing: ContextVar[Any] = ContextVar("workaudit_huey_task", default=None)


def connect(recorder: Recorder, huey: Any, labels: Labeller | None) -> None:
    hooks = _Hooks(recorder, huey, labels)
    if earlier := vars(huey).get("_workaudit_receiver"):
        huey.disconnect_signal(earlier)
    huey._workaudit_receiver = huey.signal()(hooks.signalled)
    wrap(huey, "enqueue", hooks.enqueue)
    wrap(huey, "dequeue", hooks.dequeue)
    wrap(huey, "read_schedule", hooks.read_schedule)
    wrap(huey, "execute", hooks.execute)


class _Hooks:
    def __init__(self, recorder: Recorder, huey: Any, labels: Labeller | None) -> None:
        self.recorder, self.huey, self._labels = recorder, huey, labels

    def enqueue(self, original: Callable[..., Any], task: Any) -> Any:
        failing = _executing.get()
        if failing and failing.retries and failing.on_error and failing.on_error.id == getattr(task, "id", None):
            task = _of_one_try(task, secrets.token_hex(4))
        began, result = now(), original(task)
        if isinstance(task, Task) and not (self.huey.immediate or vars(task).pop("_workaudit_due", False)):
            self._published(task, began)
        return result

    def dequeue(self, original: Callable[..., Any]) -> Any:
        """Each of a consumer's workers waits on a connection of its own."""
        self.recorder._serve(f"huey {threading.get_ident()}", lambda: [self.huey.name])
        return original()

    def read_schedule(self, original: Callable[..., Any], *rest: Any, **keywords: Any) -> Any:
        """These only move to the queue."""
        tasks = original(*rest, **keywords)
        for task in tasks:
            task._workaudit_due = True
        return tasks

    def execute(self, original: Callable[..., Any], task: Any, *rest: Any, **keywords: Any) -> Any:
        outer = _executing.set(task)
        try:
            return original(task, *rest, **keywords)
        finally:
            _executing.reset(outer)
            if run := vars(task).pop("_workaudit_run", None):
                run.end(vars(task).pop("_workaudit_ending", "abandoned"))

    def signalled(self, signal: str, task: Any, *_: Any) -> None:
        if self.huey.immediate:
            return
        run = vars(task).get("_workaudit_run")
        if signal == "executing":
            task._workaudit_run = self.recorder.started(task.id, task=task.name)
        elif signal in ("revoked", "expired"):
            self.recorder.ended(task.id, "cancelled", task=task.name)
        elif signal in _ENDINGS:
            task._workaudit_ending = _ENDINGS[signal]
        elif run and signal == "scheduled":
            self._published(task, now())
        elif run and signal == "complete":
            run.end("completed")

    def _published(self, task: Any, began: datetime) -> None:
        with harmless(self.recorder):
            storage = self.huey.storage
            self.recorder.published(
                task.id,
                task=task.name,
                queue=self.huey.name,
                available_at=task.eta.replace(tzinfo=UTC) if task.eta and self.huey.utc else task.eta,
                labels=labels_of(self._labels, task.name, task.args, task.kwargs),
                held_in=[getattr(storage, key) for key in _KEYS if hasattr(storage, key)],
                at=began,
            )


def _of_one_try(handler: Any, suffix: str) -> Any:
    """Huey sends an error handler at each failed try, under one id. All but the last get ids of their own."""
    handler = copy.copy(handler)
    handler.id = f"{handler.id}-{suffix}"
    handler.on_complete = handler.on_complete and _of_one_try(handler.on_complete, suffix)
    return handler
