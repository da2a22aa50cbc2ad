"""What the two stores share: named statements, the format's version, and a consistent read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from workaudit.guard.errors import StoreUnavailable
from workaudit.guard.stores.upgrade import FORMAT_VERSION, upgrade
from workaudit.text import named_sql

BATCH_ROWS = 20_000

Parameters = Mapping[str, object]
Row = tuple[Any, ...]
Batch = tuple[list[str], list[Row]]


def instant(microseconds: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)


@cache
def statements(engine: str, version: int) -> dict[str, str]:
    folder = Path(__file__).with_name("sql")
    found: dict[str, str] = {}
    for file in ("schema", "lookalikes", "calls", "definitions", "operate", "evidence", "older", engine):
        _, sections = named_sql((folder / f"{file}.sql").read_text())
        found |= {name: re.sub("--.*", "", sql).strip() for name, sql in sections}

    def whole(sql: str) -> str:
        """{name} stands for the statement of that name."""
        return re.sub(
            r"\{(\w+)\}", lambda part: whole(found.get(f"{part[1]}_in_{version}", found[part[1]])).rstrip(";"), sql
        )

    return {name: whole(sql) for name, sql in found.items()}


class Store(ABC):
    """Safe to share between threads and to carry across a fork. It connects when first used."""

    # Says which store this is, and holds no password.
    name: str
    driver_error: type[Exception]

    def __init__(self, *, create: bool) -> None:
        self._create = create
        # The secret behind every digest. Known once connected; it never leaves the store for evidence.
        self.salt = b""
        self.format = FORMAT_VERSION
        self.sql = self._statements(self.format)

    @abstractmethod
    def read(self, statement: str, parameters: Parameters) -> list[Row]: ...

    @abstractmethod
    def write(self, statement: str, parameters: Parameters) -> int:
        """Commit one statement durably, and return how many rows it changed."""

    @abstractmethod
    def _statements(self, version: int) -> Mapping[str, str]: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _streaming_cursor(self, connection: Any) -> AbstractContextManager[Any]: ...

    def reads_at_once(self) -> bool:
        """Whether a read is so quick that an event loop may do it."""
        return False

    @contextmanager
    def frozen(self) -> Iterator["Frozen"]:
        """The store as it is at one moment. Calls go on meanwhile."""
        try:
            with closing(self._connect()) as connection:
                connection.execute(self.sql["begin_reading"])
                # The first read fixes what the transaction sees, and only then reads the clock.
                (now,) = connection.execute(self.sql["now"]).fetchone()
                yield Frozen(self, connection, now)
        except self.driver_error as error:
            raise self._unavailable(error) from None

    def _unavailable(self, cause: object) -> StoreUnavailable:
        # The first line only: the rest may quote a row.
        return StoreUnavailable(f"cannot use the guard's store {self.name}: {str(cause).partition(chr(10))[0]}")

    def _may_create(self) -> bool:
        # A store that has vanished under a running guard is not made anew: every effect would repeat.
        return self._create and not self.salt

    def _check_format(self, connection: Any) -> None:
        """A guard makes or upgrades its store. The commands take it as it is, and need no right to alter it."""
        if self._read_format(connection) < FORMAT_VERSION and self._may_create():
            connection.execute(self.sql["begin_creating"])
            if (found := self._read_format(connection)) < FORMAT_VERSION:
                upgrade(connection, self.sql, found)
            connection.commit()
        if not (found := self._read_format(connection)):
            raise self._unavailable("it has no guard tables")
        if found != self.format:
            self.format, self.sql = found, self._statements(found)
        salt = bytes.fromhex(connection.execute(self.sql["read_store"]).fetchone()[1])
        if self.salt not in (b"", salt):
            raise self._unavailable("it was replaced by another while in use")
        self.salt = salt

    def _read_format(self, connection: Any) -> int:
        """0 if there is no store."""
        if not connection.execute(self.sql["store_exists"]).fetchone()[0]:
            return 0
        description = connection.execute(self.sql["read_store"]).fetchone()
        if description is None:
            raise self._unavailable("its table workaudit_guard_store has been emptied")
        needed, _, *written = description
        if needed > FORMAT_VERSION:
            raise self._unavailable(f"its format ({needed}) is newer than this release reads. Upgrade workaudit.")
        return int(max([needed, *written]))


class Frozen:
    def __init__(self, store: Store, connection: Any, now: int) -> None:
        self._store, self._connection, self.now = store, connection, now

    def batches(self, statement: str, parameters: Parameters) -> Iterator[Batch]:
        """Column names and some rows, again and again, so that a large store needs little memory."""
        with self._store._streaming_cursor(self._connection) as cursor:
            cursor.execute(self._store.sql[statement], parameters)
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield [column[0] for column in cursor.description], rows
