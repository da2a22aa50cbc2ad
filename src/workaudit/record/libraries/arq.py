"""arq has no hook on a publish, and those of its worker are not told the outcome, so its classes are wrapped."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from arq.connections import ArqRedis
from arq.jobs import deserialize_result
from arq.utils import to_ms
from arq.worker import Retry, RetryJob, Worker

from workaudit.record.event import Outcome, now
from workaudit.record.libraries.hooks import harmless, labels_of, wrap
from workaudit.record.recorder import Labeller, Recorder

Method = Callable[..., Any]


def connect(recorder: Recorder, labels: Labeller | None) -> None:
    wrap(ArqRedis, "enqueue_job", partial(_enqueue, recorder, labels))
    wrap(Worker, "main", partial(_main, recorder))
    wrap(Worker, "finish_failed_job", partial(_give_up, recorder))


async def _enqueue(
    recorder: Recorder,
    labels: Labeller | None,
    original: Method,
    pool: Any,
    /,
    function: str,
    *rest: Any,
    **keywords: Any,
) -> Any:
    began, job = now(), await original(pool, function, *rest, **keywords)
    # No job means that one with this id exists already.
    if job is not None:
        with harmless(recorder):
            delay, queue = to_ms(keywords.get("_defer_by")), job._queue_name
            due = began + timedelta(milliseconds=delay) if delay else keywords.get("_defer_until")
            # arq takes an id again only once it has forgotten the last job of that name, so that is new work.
            # But a cron job's id names its one tick.
            if keywords.get("_job_id") and not re.fullmatch(rf"{re.escape(function)}:\d{{13}}", job.job_id):
                recorder.reopened(job.job_id, at=began)
            own = labels_of(labels, function, rest, keywords)
            recorder.published(
                job.job_id, task=function, queue=queue, available_at=due, labels=own, held_in=[queue], at=began
            )
        await recorder.written()
    return job


async def _main(recorder: Recorder, original: Method, worker: Any) -> None:
    for name, function in worker.functions.items():
        if getattr(function.coroutine, "func", None) is not _run:
            worker.functions[name] = replace(function, coroutine=partial(_run, recorder, worker, function))
    await original(worker)


async def _run(recorder: Recorder, worker: Any, function: Any, context: Any, /, *rest: Any, **keywords: Any) -> Any:
    began, work_id = time.monotonic(), context["job_id"]
    with recorder.running(work_id, task=function.name) as run:
        try:
            await recorder.written()  # The job may kill its worker at once.
            return await function.coroutine(context, *rest, **keywords)
        except (Retry, RetryJob) as retry:
            if worker.retry_jobs:
                due = now() + timedelta(milliseconds=getattr(retry, "defer_score", 0) or 0)
                run.end("retried", available_at=due, held_in=(worker.queue_name,))
            raise
        except asyncio.CancelledError:
            # arq cancels a job to abort it, to time it out, and to shut down.
            timeout = worker.job_timeout_s if function.timeout_s is None else function.timeout_s
            if work_id in worker.aborting_tasks:
                run.end("cancelled")
            elif timeout is not None and time.monotonic() - began > timeout * 0.95:
                run.end("failed")
            elif worker.retry_jobs:
                run.end("retried")
            raise


async def _give_up(recorder: Recorder, original: Method, worker: Any, job_id: str, result_data: Any) -> None:
    """The job was not run: it expired, was aborted, names no known function, or has no tries left."""
    outcome: Outcome = "abandoned"
    with suppress(Exception):
        reason = deserialize_result(result_data, deserializer=worker.job_deserializer).result
        if isinstance(reason, asyncio.CancelledError):
            outcome = "cancelled"
        elif str(reason).endswith("retries exceeded"):
            outcome = "failed"
    recorder.ended(job_id, outcome)
    await original(worker, job_id, result_data)
