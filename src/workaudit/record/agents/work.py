"""A run, a delegation or a tool call. It is accepted when it is asked for, and its process holds it from then on."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Literal

from workaudit.record.event import Event, Outcome, name, now
from workaudit.record.recorder import Recorder, Run, current_run

Ending = Outcome | Literal["paused", "unanswered"]
# The tool call that this code runs in, whichever framework made it.
asker: ContextVar["Work | None"] = ContextVar("workaudit_asker", default=None)
# The id of the A2A task that this code works on.
served: ContextVar[str | None] = ContextVar("workaudit_served", default=None)


def asking_id() -> str | None:
    """The work that this code is part of."""
    if (call := asker.get()) and call.is_executing:
        return call.id
    return job.work_id if (job := current_run()) else served.get()


def ending_of(error: BaseException | None) -> Ending:
    if error is None:
        return "completed"
    return "failed" if isinstance(error, Exception) else "abandoned"


def id_of(request: str, *reply: object) -> str:
    """Models use an id again, so a call is also known by the reply that asked for it."""
    return f"{request}@{hashlib.blake2b(repr(reply).encode(), digest_size=6).hexdigest()}"


class Work:
    def __init__(self, recorder: Recorder, work_id: str, task: str | None, parent_id: str | None = None) -> None:
        self.recorder, self.id, self.task, self.parent_id = recorder, work_id, task, parent_id
        # The calls that are still owed an answer, by the model's id for each.
        self.calls: dict[str, Work] = {}
        self.ending: Ending | None = None
        self.is_executing = False
        # Set by the runs that it starts: it waits while one of them does.
        self.outcome: Literal["completed", "paused"] = "completed"
        self._run: Run | None = None
        self._caller: Work | Run | None = None
        self._runs_started: Counter[str | None] | None = None

    @classmethod
    def run(cls, recorder: Recorder, task: str | None, resumed: str | None = None, own: str | None = None) -> "Work":
        """Start a run. Within a tool call it is named after the call, so it is the same work when that is resumed."""
        if (call := asker.get()) and call.is_executing:
            work = cls(recorder, resumed or call.name_a_run(task), task, call.id)
            work._caller = call
        else:
            work = cls(recorder, resumed or own or secrets.token_hex(8), task, asking_id())
            work._caller = current_run()
        return work.start()

    def name_a_run(self, task: str | None) -> str:
        started = self._runs_started = self._runs_started or Counter()
        started[task] += 1
        return f"{self.id}/{task or 'agent'}" + (f".{started[task]}" if started[task] > 1 else "")

    @property
    def is_held(self) -> bool:
        return self._run is not None and self.ending is None

    def start(self) -> "Work":
        if not self.is_held:
            self._accept()
            # In a context of its own, so that the job around it stays the current one.
            self._run = copy_context().run(self.recorder.started, self.id, task=self.task, parent_id=self.parent_id)
            self.ending = self._runs_started = None
        return self

    def _accept(self) -> None:
        """Again on a resume, since it may have been asked for before there was a recorder."""
        self.recorder._write(Event("accepted", now(), name(self.id), name(self.task), parent_id=name(self.parent_id)))

    def expect(self, request: str, work_id: str, task: str | None) -> "Work":
        """A call that is owed an answer. Nothing is written, since another process may have asked for it."""
        if (earlier := self.calls.get(request)) and earlier.id == work_id:
            return earlier
        if earlier:
            earlier.end("unanswered")
        call = self.calls[request] = Work(self.recorder, work_id, task, self.id)
        return call

    def answer(self, request: str, ending: Ending) -> None:
        """The conversation has an answer. That ends a call which did not run here, such as one that was rejected."""
        if (call := self.calls.get(request)) and not call.is_executing:
            del self.calls[request]
            call.end(ending)

    @contextmanager
    def executing(self, *signs_of_a_pause: type[BaseException]) -> Iterator[None]:
        """The block ends it, unless it does so itself."""
        token = asker.set(self.start())
        self.is_executing, self.outcome = True, "completed"
        try:
            yield
            self.end(self.outcome)
        except BaseException as error:
            self.end("paused" if isinstance(error, signs_of_a_pause) else ending_of(error))
            raise
        finally:
            asker.reset(token)

    def end(self, ending: Ending) -> None:
        """Its open calls wait with it, or else are left behind. Such a call may still end later."""
        for call in list(self.calls.values()):
            call.end("paused" if ending == "paused" else "unanswered")
        if self.ending not in (None, "paused", "unanswered") or ending == self.ending:
            return
        if (ending == "paused" and not self.is_held) or (self.ending, ending) == ("unanswered", "abandoned"):
            return
        self.ending, self.is_executing = ending, False
        if self._run:
            self._run.forget()
        else:
            self._accept()
        attempt_id = self._run.attempt_id if self._run else None
        self.recorder._write(Event(ending, now(), name(self.id), name(self.task), attempt_id=attempt_id))
        if self._caller:
            self._caller.outcome = "paused" if ending == "paused" else "completed"
