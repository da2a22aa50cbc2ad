"""RQ has no hook on a publish, and its registries make queues of their own, so its classes are wrapped."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from typing import Any

from redis.client import Pipeline
from rq import Queue, Worker, get_current_job
from rq.exceptions import InvalidJobOperation
from rq.job import Job

from workaudit.record.event import now
from workaudit.record.libraries.hooks import harmless, labels_of, wrap
from workaudit.record.recorder import Labeller, Recorder

Method = Callable[..., Any]
_HELD_BACK = ("scheduled", "deferred", "ready_to_enqueue", "rate_limited")
_is_publishing = ContextVar("workaudit_rq_publish", default=False)
_UNSENT = "_workaudit_unsent"
_REGISTRIES = ("scheduled_job_registry", "deferred_job_registry", "ready_job_registry")


def connect(recorder: Recorder, labels: Labeller | None) -> None:
    hooks = _Hooks(recorder, labels)
    wrap(Queue, "_enqueue_job", hooks.requeue)
    wrap(Queue, "schedule_job", hooks.schedule)
    wrap(Queue, "enqueue_job", hooks.enqueue)
    wrap(Queue, "enqueue_many", hooks.enqueue)
    wrap(Pipeline, "execute", _execute)
    wrap(Job, "cancel", hooks.cancel)
    wrap(Job, "delete", hooks.cancel)
    finishes = dict.fromkeys(("handle_job_success", "handle_job_failure", "handle_job_retry"), hooks.finish)
    for method, hook in {"prepare_job_execution": hooks.prepare, **finishes}.items():
        # Which class has it depends on RQ's version.
        for owner in (owner for owner in Worker.__mro__ if method in vars(owner)):
            wrap(owner, method, hook)
    # A plain `rq worker` first imports the application when a job is already under way.
    job = get_current_job()
    if job and not hasattr(job, "_workaudit_run"):
        hooks.start(job)


class _Hooks:
    def __init__(self, recorder: Recorder, labels: Labeller | None) -> None:
        self.recorder, self._labels = recorder, labels

    def enqueue(self, original: Method, queue: Any, *rest: Any, **keywords: Any) -> Any:
        publish, outer = _Publish(*rest, *keywords.values()), _is_publishing.set(True)
        try:
            result = original(queue, *rest, **keywords)
        finally:
            _is_publishing.reset(outer)
        publish.once_sent(result if isinstance(result, list) else [result], partial(self._published, queue, None))
        return result

    def requeue(self, original: Method, queue: Any, job: Any, *rest: Any, **keywords: Any) -> Any:
        """RQ's own way into a queue: for a retry, and for a job that was held back and only moves."""
        is_entry = not (_is_publishing.get() or job._status in _HELD_BACK)
        publish, result = _Publish(*rest, *keywords.values()), original(queue, job, *rest, **keywords)
        if is_entry:
            publish.once_sent([job], partial(self._published, queue, None))
        return result

    def schedule(self, original: Method, queue: Any, job: Any, datetime: datetime, *rest: Any, **keywords: Any) -> Any:
        publish, result = _Publish(*rest, *keywords.values()), original(queue, job, datetime, *rest, **keywords)
        publish.once_sent([job], partial(self._published, queue, datetime))
        return result

    def cancel(self, original: Method, job: Any, *rest: Any, **keywords: Any) -> Any:
        status = None
        with suppress(InvalidJobOperation):
            status = job.get_status()
        result = original(job, *rest, **keywords)
        if status in ("queued", *_HELD_BACK):
            self.recorder.ended(job.id, "cancelled")
        return result

    def prepare(self, original: Method, worker: Any, job: Any, *rest: Any, **keywords: Any) -> Any:
        self.start(job)
        return original(worker, job, *rest, **keywords)

    def start(self, job: Any) -> None:
        job._workaudit_run = self.recorder.started(job.id, task=_task(job), queue=job.origin)

    def finish(self, original: Method, worker: Any, job: Any, *rest: Any, **keywords: Any) -> Any:
        was_stopped, result = worker._stopped_job_id == job.id, None
        try:
            result = original(worker, job, *rest, **keywords)
        finally:
            with harmless(self.recorder):
                if run := getattr(job, "_workaudit_run", None):
                    run.end("completed" if original.__name__ == "handle_job_success" else "failed")
                elif was_stopped or job._status == "failed":
                    # The main process, whose work horse is dead.
                    self.recorder.ended(job.id, "cancelled" if was_stopped else "abandoned")
                if worker.is_horse:
                    self.recorder._writer.leave()
        return result

    def _published(self, queue: Any, available_at: datetime | None, job: Any, began: datetime) -> None:
        with harmless(self.recorder):
            if not queue.is_async:
                return
            keys = [queue.key, queue.intermediate_queue_key]
            keys += [getattr(queue, registry).key for registry in _REGISTRIES if hasattr(queue, registry)]
            if getattr(job, "has_rate_limit", False):
                from rq.rate_limit import RateLimitRegistry

                keys.append(RateLimitRegistry.from_job(job).rate_limited_key)
            if job.meta.get("interval") or job.meta.get("cron_string"):
                # rq-scheduler runs such a job again and again under one id.
                self.recorder.reopened(job.id, at=began)
            task = _task(job)
            self.recorder.published(
                job.id,
                task=task,
                queue=queue.name,
                available_at=available_at,
                labels=labels_of(self._labels, task, job.args, job.kwargs) if self._labels and task else None,
                held_in=keys,
                at=began,
            )


class _Publish:
    """One call that publishes jobs. On the caller's pipeline they are sent only when that is executed, if ever."""

    def __init__(self, *arguments: Any) -> None:
        self._began = now()
        self._pipeline: Any = next((given for given in arguments if isinstance(given, Pipeline)), None)
        self._earlier = self._commands()
        self._earlier_count = len(self._earlier)

    def once_sent(self, jobs: list[Any], record: Callable[[Any, datetime], None]) -> None:
        commands = self._commands()
        added = commands[self._earlier_count :] if commands is self._earlier else commands
        unsent = {words[1] for words, _ in added if words[0] == "HSET"}
        for job in jobs:
            if job.key in unsent:
                vars(self._pipeline).setdefault(_UNSENT, []).append((commands, partial(record, job)))
            else:
                record(job, self._began)

    def _commands(self) -> list[Any]:
        return [] if self._pipeline is None else self._pipeline.command_stack


def _execute(original: Method, pipeline: Any, *rest: Any, **keywords: Any) -> Any:
    # A pipeline that was reset has a new list of commands.
    records = [record for commands, record in vars(pipeline).pop(_UNSENT, ()) if commands is pipeline.command_stack]
    began, result = now(), original(pipeline, *rest, **keywords)
    for record in records:
        record(began)
    return result


def _task(job: Any) -> str | None:
    try:
        return str(job.func_name)
    except Exception:
        # Its arguments cannot be unpickled, and RQ is about to fail it for that.
        return None
