"""The store for one machine."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.stores.store import Parameters, Row, Store, statements

BUSY_SECONDS = 30


def _now_us() -> int:
    return time.time_ns() // 1000


class _Link:
    """A connection that threads take turns on."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.cursor: sqlite3.Cursor | None = None

    def hang_up(self) -> None:
        if self.cursor is not None:
            self.cursor.connection.close()
            self.cursor = None

    __del__ = hang_up


class SqliteStore(Store):
    driver_error = sqlite3.Error

    def __init__(self, path: str, *, create: bool) -> None:
        if path in ("", ":memory:"):
            raise WorkauditError("a store in memory forgets its claims in a crash. For tests, use Guard.in_memory().")
        super().__init__(create=create)
        self._path = Path(path).expanduser().absolute()
        self.name = f"sqlite:///{self._path}"
        self._reader, self._writer = _Link(), _Link()
        with _registry_lock:
            _links.update((self._reader, self._writer))

    def read(self, statement: str, parameters: Parameters) -> list[Row]:
        # The writer's connection has the pages in its cache. The other is for when it is busy with a commit.
        link = self._writer
        if not link.lock.acquire(False):
            link = self._reader
            link.lock.acquire()
        try:
            return (link.cursor or self._open(link)).execute(self.sql[statement], parameters).fetchall()
        except sqlite3.Error as error:
            raise self._unavailable(error) from None
        finally:
            link.lock.release()

    def reads_at_once(self) -> bool:
        # In WAL mode a reader waits for no writer. Making the store, which yields the salt, may wait.
        return bool(self.salt)

    def write(self, statement: str, parameters: Parameters) -> int:
        link = self._writer
        with link.lock:
            try:
                return (link.cursor or self._open(link)).execute(self.sql[statement], parameters).rowcount
            except sqlite3.Error as error:
                raise self._unavailable(error) from None

    def close(self) -> None:
        for link in (self._reader, self._writer):
            with link.lock:
                link.hang_up()

    def _statements(self, version: int) -> Mapping[str, str]:
        return statements("sqlite", version)

    def _open(self, link: _Link) -> sqlite3.Cursor:
        link.cursor = self._connect().cursor()
        return link.cursor

    def _connect(self) -> sqlite3.Connection:
        if not self._may_create() and not self._path.exists():
            raise self._unavailable("there is no such file")
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode={'rwc' if self._may_create() else 'rw'}",
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.create_function("now_us", 0, _now_us)
            connection.executescript(self.sql["configure"])
            if self._may_create():
                self._prepare_file(connection)
            self._check_format(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare_file(self, connection: sqlite3.Connection) -> None:
        if self._path.stat().st_size == 0:
            # It will hold the tools' results.
            self._path.chmod(0o600)
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute(self.sql["use_wal"]).fetchall()
                return
            except sqlite3.OperationalError as error:
                # SQLite does not wait its turn for this one when processes start together.
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _streaming_cursor(self, connection: Any) -> AbstractContextManager[Any]:
        return closing(connection.cursor())


class MemoryStore(SqliteStore):
    """For tests. Its one connection is its data, so that lasts as long as the store, and a fork copies it."""

    def __init__(self) -> None:
        Store.__init__(self, create=True)
        self.name = f"memory:{id(self):x}"
        self._reader = self._writer = _Link()

    def close(self) -> None:
        pass

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        connection.create_function("now_us", 0, _now_us)
        self._check_format(connection)
        return connection


# A child of fork() inherits SQLite's record of its file locks but not the locks, and can then lose commits
# even on a connection of its own. So no connection is open during a fork; each side opens again.
_links: weakref.WeakSet[_Link] = weakref.WeakSet()
_registry_lock = threading.Lock()
_held: list[_Link] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for link in _links:
        link.lock.acquire()
        _held.append(link)
        link.hang_up()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
