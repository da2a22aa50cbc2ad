"""What the two stores share: named statements, the format's version, and a consistent read."""

import os
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.errors import StoreUnavailable

FORMAT_VERSION = 1
BATCH_ROWS = 20_000

Parameters = Mapping[str, object]
Row = tuple[Any, ...]
Batch = tuple[list[str], list[Row]]


@cache
def statements(engine: str) -> dict[str, str]:
    folder = Path(__file__).with_name("sql")
    found: dict[str, str] = {}
    for file in ("schema", "calls", "operate", "evidence", engine):
        _, *parts = re.split(r"^-- name: (\w+)$", (folder / f"{file}.sql").read_text(), flags=re.MULTILINE)
        found |= {name: re.sub("--.*", "", sql).strip() for name, sql in zip(parts[::2], parts[1::2], strict=True)}
    return found


class Store(ABC):
    """Safe to share between threads and to carry across a fork. It connects when first used."""

    # Says which store this is, and holds no password.
    name: str
    sql: Mapping[str, str]
    driver_error: type[Exception]

    def __init__(self, *, create: bool) -> None:
        self._create = create
        # The secret behind every digest. Known once connected; it never leaves the store for evidence.
        self.salt = b""

    @abstractmethod
    def read(self, statement: str, parameters: Parameters) -> list[Row]: ...

    @abstractmethod
    def write(self, statement: str, parameters: Parameters) -> int:
        """Commit one statement durably, and return how many rows it changed."""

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
        def exists() -> bool:
            return bool(connection.execute(self.sql["store_exists"]).fetchone()[0])

        if not exists():
            if not self._may_create():
                raise self._unavailable("it has no guard tables")
            connection.execute(self.sql["begin_creating"])
            if not exists():
                connection.execute(self.sql["create_attempts"])
                connection.execute(self.sql["create_store"])
                description = {"format_version": FORMAT_VERSION, "salt": secrets.token_hex(16)}
                connection.execute(self.sql["describe_store"], description)
            connection.commit()
        description = connection.execute(self.sql["read_store"]).fetchone()
        if description is None:
            raise self._unavailable("its table workaudit_guard_store has been emptied")
        version, salt = description
        if version > FORMAT_VERSION:
            raise self._unavailable(f"its format ({version}) is newer than this release reads. Upgrade workaudit.")
        if self.salt not in (b"", bytes.fromhex(salt)):
            raise self._unavailable("it was replaced by another while in use")
        self.salt = bytes.fromhex(salt)


class Frozen:
    def __init__(self, store: Store, connection: Any, now: int) -> None:
        self._store, self._connection, self.now = store, connection, now

    def batches(self, statement: str, parameters: Parameters) -> Iterator[Batch]:
        """Column names and some rows, again and again, so that a large store needs little memory."""
        with self._store._streaming_cursor(self._connection) as cursor:
            cursor.execute(self._store.sql[statement], parameters)
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield [column[0] for column in cursor.description], rows


def store_at(location: str | os.PathLike[str], *, create: bool) -> Store:
    url = os.fspath(location)
    scheme, separator, rest = url.partition("://")
    if scheme in ("postgresql", "postgres") and separator:
        try:
            from workaudit.guard.postgres import PostgresStore
        except ImportError as error:
            raise WorkauditError("a Postgres store needs workaudit installed with its `postgres` extra") from error
        return PostgresStore(url, create=create)

    from workaudit.guard.sqlite import SqliteStore

    if scheme == "sqlite" and rest.startswith("/"):
        return SqliteStore(rest[1:], create=create)
    # Anything like a mistyped URL or a libpq string would become a private file, and guard nothing.
    if re.match(r"[\w+]{2,}:|\w+ *=", url):
        raise WorkauditError("a guard's store is a file path, sqlite:///PATH or postgresql://HOST/DATABASE")
    return SqliteStore(url, create=create)
