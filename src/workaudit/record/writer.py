"""Get events into a store without ever failing the caller, or holding it up for long."""

import atexit
import logging
import secrets
import sys
import threading
from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta

from workaudit.forks import start_now_and_after_fork
from workaudit.record import unwritten
from workaudit.record.arrears import Arrears
from workaudit.record.event import Event, as_lines, dropped, now, outage
from workaudit.record.stores import Store
from workaudit.record.threads import Repeating

# How long a caller waits for a store that seemed well. After one such wait, none waits until it has recovered.
PATIENCE_SECONDS = 1
RETRY_SECONDS = 0.5
# A store that refuses for this long may have been out of reach of others too, whose buffers are gone.
OUTAGE = timedelta(seconds=3)
_IDLE_SECONDS = 3
_WRITES_PER_BATCH = 500

logger = logging.getLogger("workaudit.recorder")


class Writer:
    def __init__(self, store: Store, buffer: int) -> None:
        self.store, self._bound = store, buffer
        start_now_and_after_fork(self)
        atexit.register(self.leave)

    def start_afresh(self) -> None:
        # No lock guards this state: a signal handler or a fork could find it held. Only the thread takes from it.
        self._unwritten: deque[bytes] = deque()
        self._waiters: deque[threading.Lock] = deque()
        self._has_dropped = self._has_written = self.is_behind = False
        self._logged: bytes | None = None
        self._failing: tuple[datetime, datetime] | None = None
        self._arrears, self._thread = Arrears(self.store), Repeating(self._catch_up)

    def write(self, events: Sequence[Event]) -> bool:
        """Whether the caller should `wait` for them. A folder is written at once."""
        lines = as_lines(events)
        if not (self.store.is_remote or self.is_behind):
            try:
                self.store.append(lines)
                if not self._has_written:
                    self._has_written = True
                    self._own_up()
                return False
            except OSError as error:
                self._fall_behind(error)
        if len(self._unwritten) < self._bound:
            self._unwritten.append(lines)
        else:
            self.drop()
        if self.is_behind:
            self._thread.start()
        else:
            self._thread.wake()
        return not self.is_behind

    def drop(self) -> None:
        self._has_dropped = True
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return bool(self._unwritten) and not self.is_behind

    def wait(self, seconds: float | None = None) -> bool:
        """Whether all that was handed over is now in the store."""
        if not (self._unwritten or self._has_dropped):
            return True
        # Under gevent this lock yields to other greenlets.
        done = threading.Lock()
        done.acquire()
        self._waiters.append(done)
        self._thread.wake()
        if done.acquire(timeout=PATIENCE_SECONDS if seconds is None else seconds):
            return True
        self._fall_behind(TimeoutError("it does not answer"))
        return False

    def _catch_up(self) -> float:
        waiting, began = len(self._waiters), now()
        try:
            self._own_up()
            self._write_unwritten()
        except Exception as error:
            self._failing = (self._failing[0] if self._failing else began, now())
            self._fall_behind(error)
            return RETRY_SECONDS
        self._failing = None
        if self.is_behind and not self._unwritten:
            self.is_behind = False
            self._arrears.clear()
            logger.warning("The recorder is writing to %s again.", self.store.name)
        for _ in range(waiting):
            self._waiters.popleft().release()
        return 0 if self._unwritten else _IDLE_SECONDS

    def _write_unwritten(self) -> None:
        left = len(self._unwritten)
        while batch := [self._unwritten[place] for place in range(min(left, _WRITES_PER_BATCH))]:
            self.store.append(b"".join(batch))
            for _ in batch:
                self._unwritten.popleft()
            left -= len(batch)

    def _own_up(self) -> None:
        """This goes ahead of the rest, so that no audit reads a log with a gap and no word of it."""
        if self._failing and self._failing[1] - self._failing[0] >= OUTAGE:
            self.store.append(as_lines([outage(self._failing[0], now())]))
            self._failing = None
        for name in self._arrears.left_by_the_dead():
            self.store.append(as_lines([dropped(f"dropped:{name}")]))
            self._arrears.clear(name)
        if self._has_dropped:
            self._has_dropped = False
            try:
                self.store.append(as_lines([dropped(f"dropped:{secrets.token_hex(6)}")]))
            except Exception:
                self._has_dropped = True
                raise

    def _fall_behind(self, error: Exception) -> None:
        if not self.is_behind:
            self.is_behind = True
            self._arrears.note()
            # A child of multiprocessing ends without calling what atexit has.
            if (util := sys.modules.get("multiprocessing.util")) is not None:
                util.Finalize(None, self.leave, exitpriority=0)
            self._thread.wake()
            logger.warning("The recorder cannot write to %s, and is buffering: %s", self.store.name, error)

    def leave(self) -> None:
        """The process is about to end. Several hooks may say so."""
        if (self._unwritten and self._unwritten[-1] is self._logged) or self.wait():
            return
        logger.error("The recorder ends with events unwritten. `workaudit collect unwritten` loads them from this log.")
        if writes := list(self._unwritten.copy()):
            self._logged = writes[-1]
            for word in unwritten.as_words(writes):
                logger.error("%s", word)
