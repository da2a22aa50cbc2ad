"""Read Celery's result backend. Only a result's status and time are kept, and nothing is unpickled."""

import json
import math
from collections.abc import Iterable, Iterator, Set
from datetime import UTC, datetime, timedelta
from itertools import filterfalse, islice
from typing import Any

from workaudit.collect.celery.log import Stories
from workaudit.collect.redis.server import Server
from workaudit.collect.snapshot import Row, in_batches

OUTCOMES = {"SUCCESS": "completed", "FAILURE": "failed", "REVOKED": "cancelled", "ABANDONED": "abandoned"}
# Celery stores these as failures, but the task's own code never decided so.
GAVE_UP = ("WorkerLostError", "NotRegistered")
# Results can be large, and Redis does nothing else while it copies a batch of them.
RESULTS_PER_CALL = 25


def ending(task_id: str, status: str, recorded_at: datetime) -> Row:
    return {
        "work_id": task_id,
        "outcome": OUTCOMES[status],
        "recorded_at": recorded_at,
        # Celery does not record who asked, only that it was done through the library.
        "authorized_by": "celery" if status == "REVOKED" else None,
    }


def _exception(result: dict[str, Any]) -> object:
    error = result.get("result")
    return error.get("exc_type") if isinstance(error, dict) else None


def key_prefix(prefix: str) -> str:
    """Celery ends a prefix with a separator if it has none."""
    return f"{prefix}{'_' if prefix[-1:] not in ':_-.' else ''}celery-task-meta-"


class Results:
    """Results are read after the broker's cut, so they may have moved on since.

    The log knows more of a run than a result does, so results speak only for the tasks that it has not seen run.
    """

    def __init__(
        self, server: Server, prefix: str, names: list[str], cutoff: datetime, in_broker: Set[str | None], log: Stories
    ) -> None:
        self.server, self.prefix, self.cutoff, self.in_broker = server, prefix, cutoff, in_broker
        self._names, self._log = names, log
        self.kept_seconds: float | None = None
        self.unreadable = 0
        self.unfinished: dict[str, str] = {}

    def terminal(self) -> Iterator[Row]:
        for name, status, done_at in self._read(filterfalse(self._log.has_run, self._names)):
            if status is None:
                self.unreadable += 1
                yield {"work_id": name, "outcome": "celery:unreadable", "recorded_at": self.cutoff}
                continue
            if status not in OUTCOMES:
                if name not in self.in_broker:
                    self.unfinished[name] = status
                continue
            recorded_at = done_at or self.cutoff
            if name not in self.in_broker:
                # It had left the broker by the cutoff and has ended, whatever its worker's clock says.
                recorded_at = min(recorded_at, self.cutoff)
            elif status == "REVOKED":
                # So far only a request: the message stays until a worker comes to it.
                continue
            yield ending(name, status, recorded_at)

    def running(self, lease: timedelta) -> Iterator[Row]:
        """Leases for tasks that have left the broker and say that they run. Call after `terminal`."""
        if self.unfinished and self.kept_seconds is None:
            list(self._read(islice(filter(self._log.has_run, self._names), RESULTS_PER_CALL)))
        for name, status in self.unfinished.items():
            written_at = self._written_at(name)
            was_running = status == "STARTED" or (written_at is not None and written_at > self.cutoff)
            # A busy worker's recorder can be late. The run began no sooner than the task was published.
            entered_at = self._log.entered_at(name)
            if was_running and written_at:
                since = min(written_at, self.cutoff)
            elif status in ("PENDING", "RECEIVED", "RETRY"):
                continue
            elif entered_at and entered_at + lease > self.cutoff:
                since = entered_at
            else:
                # A state of the app's own, or one of unknown age, gives no expiry.
                yield {"work_id": name, "attempt_id": "running" if was_running else "custom state"}
                continue
            yield {"work_id": name, "attempt_id": "running", "leased_at": since, "lease_expires_at": since + lease}

    def _read(self, wanted: Iterable[str]) -> Iterator[tuple[str, str | None, datetime | None]]:
        for names in in_batches(wanted, RESULTS_PER_CALL):
            texts = self.server.client.mget([self.prefix + name for name in names])
            for name, text in zip(names, texts, strict=True):
                if text is None:
                    continue
                try:
                    result = json.loads(text)
                    status = str(result["status"])
                    if status == "FAILURE" and _exception(result) in GAVE_UP:
                        status = "ABANDONED"
                    done_at = datetime.fromisoformat(result["date_done"]) if result.get("date_done") else None
                except (ValueError, TypeError, KeyError, RecursionError):
                    yield name, None, None
                    continue
                done_at = done_at and done_at.replace(tzinfo=done_at.tzinfo or UTC)
                if self.kept_seconds is None and done_at and status in OUTCOMES:
                    self.kept_seconds = self._lifetime(name, done_at)
                yield name, status, done_at

    def _expires_at(self, name: str) -> datetime | None:
        milliseconds = self.server.client.pexpiretime(self.prefix + name)
        return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds >= 0 else None

    def _lifetime(self, name: str, done_at: datetime) -> float | None:
        """The app's result_expires, as one result shows it."""
        if expires_at := self._expires_at(name):
            return max(0, round((expires_at - done_at).total_seconds()))
        return math.inf if self.server.client.exists(self.prefix + name) else None

    def _written_at(self, name: str) -> datetime | None:
        """An unfinished state carries no time, but writing it reset its key's expiry."""
        expires_at = self._expires_at(name)
        if expires_at is None or self.kept_seconds is None or math.isinf(self.kept_seconds):
            return None
        return expires_at - timedelta(seconds=self.kept_seconds)
