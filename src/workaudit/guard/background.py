"""The guard's threads: one keeps leases alive, and a few use the store on behalf of event loops."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from workaudit.forks import start_now_and_after_fork
from workaudit.guard.action import Action
from workaudit.guard.errors import StoreUnavailable
from workaudit.guard.stores.store import Parameters, Store

log = logging.getLogger("workaudit.guard")

T = TypeVar("T")


class Background:
    def __init__(self, store: Store, lease_seconds: float) -> None:
        self._store = store
        # Two renewals can fail before a lease lapses.
        self._interval = lease_seconds / 3
        start_now_and_after_fork(self)

    def start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._leases: dict[object, Parameters] = {}
        self._unwritten: list[tuple[str, Parameters]] = []
        self._is_keeping = False
        # The running calls whose tools could change their own keys.
        self.changeable: set[Action] = set()
        # Not a loop's own executor, which may be full of tools that wait for this very store.
        self._workers = ThreadPoolExecutor(4, thread_name_prefix="workaudit-guard")

    def submit(self, work: Callable[..., T], *arguments: object) -> Future[T]:
        try:
            return self._workers.submit(work, *arguments)
        except RuntimeError:  # Python ends its executors before it waits for other threads, whose tools still run.
            done: Future[T] = Future()
            done.set_result(work(*arguments))
            return done

    def keep(self, holder: object, lease: Parameters) -> None:
        with self._lock:
            self._leases[holder] = lease
            self._wake()

    def drop(self, holder: object) -> None:
        self._leases.pop(holder, None)

    def write_soon(self, statement: str, parameters: Parameters) -> None:
        """Keep trying an outcome that the store did not take. Until it does, the call counts as unknown."""
        with self._lock:
            self._unwritten.append((statement, parameters))
            self._wake()

    def write_now(self) -> None:
        """Try those outcomes, up to the first that fails."""
        if self._unwritten:
            all(map(self._write, self._unwritten.copy()))

    def _write(self, write: tuple[str, Parameters]) -> bool:
        if is_stored := self._try(*write):
            with self._lock, suppress(ValueError):  # Another thread stored it too.
                self._unwritten.remove(write)
        return is_stored

    def _wake(self) -> None:
        if not self._is_keeping:
            threading.Thread(target=self._keep, name="workaudit-leases", daemon=True).start()
            self._is_keeping = True

    def _keep(self) -> None:
        while True:
            time.sleep(self._interval)
            with self._lock:
                if not self._leases and not self._unwritten:
                    self._is_keeping = False
                    return
                leases, unwritten = self._leases.copy(), self._unwritten.copy()
            for lease in leases.values():
                if not self._try("renew", lease):
                    break
            for write in unwritten:
                self._write(write)

    def _try(self, statement: str, parameters: Parameters) -> bool:
        try:
            self._store.write(statement, parameters)
        except StoreUnavailable as error:
            log.warning("will try again to %s %s: %s", statement, parameters["key"], error)
            return False
        return True
