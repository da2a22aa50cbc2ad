"""The store for a fleet."""

import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import psycopg

from workaudit.forks import start_now_and_after_fork
from workaudit.guard.stores.store import Parameters, Row, Store, statements
from workaudit.postgres_url import parse_url

MAX_CONNECTIONS = 4
# A server that has gone silent must become an error. The URL may say otherwise.
_DEFAULTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 15}
_CLOCK = "cast(date_part('epoch', clock_timestamp()) * 1e6 as bigint)"
_PARAMETER = re.compile(r"(?<!\w):(\w+)")

T = TypeVar("T")
Cursor = psycopg.Cursor[Row]


def _for_psycopg(sql: str) -> str:
    # In the body of a function, :name is its parameter _name.
    sql = re.sub(r"\$\$.*?\$\$", lambda body: _PARAMETER.sub(r"_\1", body[0]), sql, flags=re.DOTALL)
    return _PARAMETER.sub(r"%(\1)s", sql.replace("%", "%%")).replace("now_us()", _CLOCK)


class _Pool:
    """Idle connections, each as its one cursor.

    Not psycopg_pool, which connects in the background: a caller learns of a wrong password or a server that is
    down only as a timeout with no cause, and goes on waiting for the pool's next try once the server is back.
    """

    def __init__(self) -> None:
        self.idle: list[Cursor] = []
        self.turns = threading.Semaphore(MAX_CONNECTIONS)
        self._process = os.getpid()

    def close(self) -> None:
        # From a child, closing would end the parent's sessions.
        while self.idle and self._process == os.getpid():
            self.idle.pop().connection.close()

    __del__ = close


class PostgresStore(Store):
    driver_error = psycopg.Error

    def __init__(self, url: str, *, create: bool) -> None:
        super().__init__(create=create)
        self._settings: dict[str, Any] = _DEFAULTS | parse_url(url) | {"client_encoding": "UTF8"}
        host, port, database = (self._settings.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{f':{port}' if port else ''}/{database}"
        start_now_and_after_fork(self)

    def start_afresh(self) -> None:
        self._pool = _Pool()

    def read(self, statement: str, parameters: Parameters) -> list[Row]:
        return self._run(lambda cursor: cursor.execute(self.sql[statement], parameters).fetchall())

    def write(self, statement: str, parameters: Parameters) -> int:
        def write(cursor: Cursor) -> int:
            if cursor.connection.prepare_threshold is not None:
                return cursor.execute(self.sql[statement], parameters).rowcount
            # Behind a pooler, a transaction brings its own settings, and leaves none behind.
            cursor.execute(self.sql["begin_writing"], prepare=False)
            changed = cursor.execute(self.sql[statement], parameters).rowcount
            cursor.connection.commit()
            return changed

        return self._run(write)

    def close(self) -> None:
        self._pool.close()

    def _statements(self, version: int) -> Mapping[str, str]:
        return {name: _for_psycopg(sql) for name, sql in statements("postgres", version).items()}

    def _run(self, work: Callable[[Cursor], T]) -> T:
        pool = self._pool
        with pool.turns:
            while True:
                try:
                    cursor, was_idle = pool.idle.pop(), True
                except IndexError:
                    cursor, was_idle = self._new_cursor(), False
                try:
                    result = work(cursor)
                except BaseException as error:
                    # A restart or a firewall ends idle connections unseen. The next may be sound.
                    was_stale = was_idle and cursor.connection.broken
                    cursor.connection.close()
                    if not isinstance(error, psycopg.Error):
                        raise
                    if not was_stale:
                        raise self._unavailable(error) from None
                else:
                    pool.idle.append(cursor)
                    return result

    def _new_cursor(self) -> Cursor:
        try:
            return self._connect().cursor()
        except psycopg.Error as error:
            raise self._unavailable(error) from None

    def _connect(self) -> psycopg.Connection[Row]:
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
        try:
            self._check_format(connection)
            # A pooler makes up the process id that it announces. Behind one, each transaction may get
            # another session, so nothing may be kept in it: no setting and no prepared statement.
            if connection.execute(self.sql["session"]).fetchone() == (connection.info.backend_pid,):
                connection.execute(self.sql["configure"])
                connection.prepare_threshold = 2
        except BaseException:
            connection.close()
            raise
        return connection

    def _streaming_cursor(self, connection: Any) -> AbstractContextManager[Any]:
        cursor: AbstractContextManager[Any] = connection.cursor("workaudit")
        return cursor
