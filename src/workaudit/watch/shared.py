"""What the replicas of a job share in Postgres: a lock that says which one leads, and what it remembers."""

import hashlib
import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

import psycopg

from workaudit import passwords
from workaudit.errors import WorkauditError
from workaudit.text import named_sql, sql_name

ANSWER_SECONDS = 10
# After an outage the leader gets the first chance, since the cuts that it took meanwhile are on its own disk.
HEAD_START_SECONDS = 3
_SQL = dict(named_sql(files(__package__).joinpath("shared.sql").read_text())[1])


class Shared:
    """Everything goes over the connection that holds the lock, so a replica that has lost the lead cannot write."""

    def __init__(self, settings: Mapping[str, Any], schema: str, sources: list[str], lease: float | None) -> None:
        self._settings = {"application_name": "workaudit watch", **settings, "connect_timeout": ANSWER_SECONDS}
        self._schema = schema
        job = hashlib.sha256(repr((schema, sources)).encode()).hexdigest()[:16]
        self._values = {"schema": schema, "job": job, "sources": sources, "lease_ms": str(int(1000 * (lease or 0)))}
        self._connection: psycopg.Connection[tuple[Any, ...]] | None = None
        self._turn = threading.RLock()
        self._terms, self._stands_by, self._not_before = 0, False, 0.0
        self.term: int | None = None

    def claim(self) -> bool:
        with self._turn:
            if self._connection and self.term:
                with suppress(WorkauditError):  # The server may only have ended this session.
                    return bool(self._run("ping"))
            if self._connection:
                with suppress(WorkauditError):
                    return self._try_to_lead()
            self.close()
            with self._failing_plainly():
                self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
            self._run("limits")
            self._not_before = time.monotonic() + HEAD_START_SECONDS * self._stands_by
            return self._try_to_lead()

    def _try_to_lead(self) -> bool:
        if time.monotonic() < self._not_before:
            return False
        [(is_ours, has_schema)] = self._run("lock")
        self._stands_by = not is_ours
        if is_ours:
            if not has_schema:  # `if not exists` would need the right to create schemas.
                self._run("schema")
            self._run("table")
            self.term = self._terms = self._terms + 1
        return bool(is_ours)

    def read(self, name: str) -> bytes | None:
        return next((content for (content,) in self._as_leader("read", name=name)), None)

    def write(self, name: str, content: bytes) -> None:
        self._as_leader("write", name=name, content=content)

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = self.term = None

    def _as_leader(self, statement: str, **values: object) -> list[tuple[Any, ...]]:
        with self._turn:
            if not self.term:
                raise WorkauditError("This process no longer leads.")
            return self._run(statement, **values)

    def _run(self, statement: str, **values: object) -> list[tuple[Any, ...]]:
        assert self._connection
        sql = _SQL[statement].replace("{schema}", sql_name(self._schema).replace("%", "%%"))
        with self._failing_plainly(), _hanging_up(self._connection.fileno()):
            cursor = self._connection.execute(sql, self._values | values)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def _failing_plainly(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if self._connection and self._connection.closed:
                self.close()
            raise WorkauditError(passwords.hidden(f"Postgres: {error.diag.message_primary or error}")) from None


@contextmanager
def _hanging_up(descriptor: int) -> Iterator[None]:
    """No setting of libpq ends the wait for a server that is frozen, and somebody must be told of it."""

    def hang_up() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(descriptor)) as line:
        timer = threading.Timer(ANSWER_SECONDS, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
