"""What an application calls."""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib import import_module
from itertools import count
from typing import Any, Literal, TypeVar, cast

from workaudit.errors import WorkauditError
from workaudit.forks import start_now_and_after_fork
from workaudit.record.event import Event, Outcome, instant, name, named, now
from workaudit.record.stores import Store, store_at
from workaudit.record.threads import Repeating
from workaudit.record.writer import Writer

# From a job's task, args and kwargs to the labels that it is recorded with.
Labeller = Callable[[str, Any, Any], Mapping[str, object] | None]


Target = TypeVar("Target")
_BEATS_PER_LEASE = 4
_current: ContextVar["Run | None"] = ContextVar("workaudit_run", default=None)
current_run = _current.get


@dataclass(eq=False)
class Run:
    """One attempt at a job. Only its first ending is recorded."""

    recorder: "Recorder"
    work_id: str | None
    attempt_id: str
    started_at: datetime
    task: str | None
    # By time.monotonic(): when the broker takes the job back, if it ever does.
    held_until: float | None = None
    # How a `running` block ends it. An agent within the block may be left waiting for a person.
    outcome: Literal["completed", "paused"] = "completed"

    def end(
        self, outcome: Outcome | Literal["retried", "paused"], *, at: datetime | None = None, **columns: Any
    ) -> None:
        if self.forget():
            self.recorder._write(Event(outcome, at or now(), self.work_id, self.task, None, self.attempt_id, **columns))

    def make_current(self) -> None:
        """From now on, a publish of its id in this thread or task is its retry."""
        _current.set(self)

    def forget(self) -> bool:
        """Stop its heartbeat, where another process will say how it ended. False if it was already over."""
        return self.recorder._runs.pop(self.attempt_id, None) is not None


class Recorder:
    """Writes an event log of a queue's work to a folder, a Postgres URL or a Redis URL. It never records arguments.

    A worker that is silent for `lease` seconds is taken for dead. While the store is down, up to `buffer` writes
    are kept in memory. Each run bears the `release`, which defaults to WORKAUDIT_RELEASE.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | Store,
        *,
        release: str | None = None,
        lease: float = 12,
        buffer: int = 100_000,
    ) -> None:
        if not lease >= 1:
            raise WorkauditError("a recorder's lease is at least 1 second")
        self._writer = Writer(store_at(store) if isinstance(store, str | os.PathLike) else store, buffer)
        self._lease = timedelta(seconds=lease)
        self._release = name(release or os.environ.get("WORKAUDIT_RELEASE") or None)
        start_now_and_after_fork(self)

    def start_afresh(self) -> None:
        self._token, self._attempts = secrets.token_hex(6), count(1)
        self._worker_id = name(f"{socket.gethostname()}:{os.getpid()}:{self._token}")
        self._runs: dict[str, Run] = {}
        self._heart, self._is_announced = Repeating(self._beat), False
        # The name of each of this process's consumers, and its queues.
        self._serving: dict[str, Callable[[], Iterable[str]]] = {}

    def celery(self, app: Any, *, labels: Labeller | None = None) -> None:
        self._connect("celery", app, labels)

    def rq(self, queue: Any = None, *, labels: Labeller | None = None) -> None:
        """This covers every queue and worker of the process, so the argument may be left out."""
        self._connect("rq", labels)

    def dramatiq(self, broker: Any, *, labels: Labeller | None = None) -> None:
        self._connect("dramatiq", broker, labels)

    def huey(self, huey: Any, *, labels: Labeller | None = None) -> None:
        self._connect("huey", huey, labels)

    def arq(self, settings: Any = None, *, labels: Labeller | None = None) -> None:
        """This covers every pool and worker of the process, so the argument may be left out."""
        self._connect("arq", labels)

    def taskiq(self, broker: Any, *, labels: Labeller | None = None) -> None:
        self._connect("taskiq", broker, labels)

    def sqs(self, client: Any) -> None:
        self._connect("sqs", client)

    def sqs_lambda(self, handler: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """A decorator for a Lambda function that SQS invokes, which neither receives nor deletes."""
        from workaudit.record.libraries.sqs import recorded_handler

        return recorded_handler(self, handler)

    def langgraph(self, graph: Target) -> Target:
        """Use the graph that this returns."""
        return cast(Target, self._connect_agents("langgraph", graph))

    def openai_agents(self) -> None:
        """This covers every run of the process."""
        self._connect_agents("openai_agents")

    def pydantic_ai(self, agent: Target) -> Target:
        return cast(Target, self._connect_agents("pydantic_ai", agent))

    def a2a(self, task_store: Target = None) -> Target:  # type: ignore[assignment]
        return cast(Target, self._connect_agents("a2a", task_store))

    def _connect_agents(self, framework: str, *target: Any) -> Any:
        return import_module(f"workaudit.record.agents.{framework}").connect(self, *target)

    def _connect(self, library: str, *target: Any) -> None:
        import_module(f"workaudit.record.libraries.{library}").connect(self, *target)

    @contextmanager
    def publishing(self, work_id: object, **facts: Any) -> Iterator[None]:
        """Record the job unless the block raises. It takes the keywords of `published`."""
        began = now()
        yield
        self.published(work_id, at=began, **facts)

    def published(
        self,
        work_id: object,
        *,
        task: str | None = None,
        queue: str | None = None,
        available_at: datetime | None = None,
        due_at: datetime | None = None,
        parent_id: object = None,
        labels: Mapping[str, object] | None = None,
        expires_at: datetime | None = None,
        held_in: Sequence[str] = (),
        precedes: Sequence[str] = (),
        at: datetime | None = None,
    ) -> None:
        """The broker took the job, in a call that began `at`. From within the job's own run, this is its retry."""
        at, work_id, task, queue = instant(at) or now(), name(work_id), name(task), name(queue)
        entry = Event("enqueued", at, work_id, task, queue, held_in=tuple(held_in), precedes=tuple(precedes))
        entry.available_at, entry.due_at, entry.expires_at = instant(available_at), instant(due_at), instant(expires_at)
        entry.parent_id, entry.labels = name(parent_id), named(labels)
        self._enter(entry)

    def _enter(self, entry: Event, run: Run | None = None) -> None:
        run = run or _current.get()
        if run and run.work_id == entry.work_id and run.forget():
            entry.event, entry.attempt_id = "retried", run.attempt_id
            self._write(entry)
        else:
            self._write(Event("accepted", entry.occurred_at, entry.work_id, entry.task, entry.queue), entry)

    @contextmanager
    def running(self, work_id: object, **facts: Any) -> Iterator[Run]:
        """The job is completed when the block ends, failed if it raises, and abandoned if it is interrupted.

        It takes the keywords of `started`.
        """
        outer = _current.get()
        run = self.started(work_id, **facts)
        try:
            yield run
            run.end(run.outcome)
        except Exception:
            run.end("failed")
            raise
        finally:
            run.end("abandoned")
            _current.set(outer)

    def started(
        self,
        work_id: object,
        *,
        task: str | None = None,
        queue: str | None = None,
        attempt_id: str | None = None,
        parent_id: object = None,
        labels: Mapping[str, object] | None = None,
        is_unacked: bool = False,
        published_by: str | None = None,
    ) -> Run:
        """The job keeps its lease until the run is ended, or this process dies."""
        at = now()
        run = Run(self, name(work_id), name(attempt_id) or f"{self._token}-{next(self._attempts)}", at, name(task))
        self._runs[run.attempt_id] = run
        run.make_current()
        self._heart.start()
        start = Event(
            "started", at, run.work_id, run.task, name(queue), run.attempt_id, self._worker_id, at + self._lease
        )
        start.release, start.parent_id, start.labels = self._release, name(parent_id), named(labels)
        start.is_unacked, start.published_by = is_unacked, name(published_by)
        if not self._is_announced:
            self._is_announced = True
            self._writer.store.announce(str(self._worker_id))
        self._write(start)
        return run

    def ended(self, work_id: object, outcome: Outcome, *, task: str | None = None) -> None:
        """An ending outside any run, as when a waiting job is cancelled."""
        self._write(Event(outcome, now(), name(work_id), name(task)))

    def paused(self, work_id: object) -> None:
        """The job waits for a person, until it is started again. This ends its run, if this process has one."""
        runs = [run for run in self._runs.copy().values() if run.work_id == name(work_id)]
        for run in runs:
            run.end("paused")
        if not runs:
            self._write(Event("paused", now(), name(work_id)))

    def reopened(self, work_id: object, *, at: datetime | None = None) -> None:
        """A finished job is about to be published again on purpose."""
        self._write(Event("reopened", instant(at) or now(), name(work_id)))

    def flush(self, timeout: float = 10) -> bool:
        """Wait for buffered events, and say whether the store has them all."""
        return self._writer.wait(timeout)

    async def written(self) -> None:
        """No call blocks a running event loop to wait for a server. Await this in its place."""
        if self._writer.is_busy:
            await asyncio.to_thread(self._writer.wait)

    def _write(self, *events: Event) -> None:
        if self._writer.write(events) and asyncio._get_running_loop() is None:
            self._writer.wait()

    def _serve(self, node: str, queues: Callable[[], Iterable[str]]) -> None:
        """Send heartbeats even when idle, so that the audit can tell this consumer from one with no recorder."""
        is_new, self._serving[node] = node not in self._serving, queues
        if is_new:
            self._beat()
            self._heart.start()

    def _beat(self) -> float:
        for run in self._runs.copy().values():
            if run.held_until and (overdue := time.monotonic() - run.held_until) > 0:
                run.end("retried", at=max(now() - timedelta(seconds=overdue), run.started_at + timedelta.resolution))
        if self._runs or self._serving:
            at = now()
            beat = Event("heartbeat", at, worker_id=self._worker_id, lease_expires_at=at + self._lease)
            if serving := self._serving.copy():
                beat.labels = named({"node": ",".join(serving)})
                beat.held_in = tuple({queue: None for queues in serving.values() for queue in queues()})
            self._writer.write([beat])
        return self._lease.total_seconds() / _BEATS_PER_LEASE
