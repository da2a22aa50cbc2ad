"""The table workaudit_events, which a dbt project can also name as a source."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import psycopg
from psycopg import errors

from workaudit.forks import start_now_and_after_fork
from workaudit.postgres_url import parse_url
from workaudit.record.stores import Cursor, WipedError, session_name
from workaudit.text import named_sql

_SQL = dict(named_sql(files(__package__).joinpath("postgres.sql").read_text())[1])
_DEFAULTS = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 15}


class PostgresStore:
    is_remote = True

    def __init__(self, url: str) -> None:
        self._settings: dict[str, Any] = _DEFAULTS | parse_url(url) | {"client_encoding": "UTF8"}
        host, port, database = (self._settings.get(part, "") for part in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{f':{port}' if port else ''}/{database}"
        self._has_table = False
        start_now_and_after_fork(self)

    def start_afresh(self) -> None:
        self._connection: psycopg.Connection[Any] | None = None
        self._session_name: str | None = None
        self._is_named = False

    def append(self, lines: bytes) -> None:
        rows = [f"[{lines.strip().decode().replace(chr(10), ',')}]"]
        if not self._has_table:
            self._make_table()
        connection = self._connected()
        if self._session_name and not self._is_named:
            connection.execute(_SQL["name_session"], [self._session_name, connection.info.backend_pid])
            self._is_named = True
        try:
            connection.execute(_SQL["append"], rows)
        except errors.UndefinedTable:
            self._has_table = False
            raise

    def _make_table(self) -> None:
        """Another process may be doing so too. A role that may not alter an older table writes the columns it has."""
        if self._connected().execute(_SQL["is_current"]).fetchone() == (0,):
            with suppress(
                errors.UniqueViolation, errors.DuplicateTable, errors.DuplicateObject, errors.InsufficientPrivilege
            ):
                self._connected().execute(_SQL["create"])
        self._has_table = True

    def read(self, cursor: Cursor) -> Iterator[tuple[datetime, bytes]]:
        """A row is new if the last reading's snapshot could not see it, however late its transaction committed."""
        connection = self._connected()
        before = dict.fromkeys(("snapshot", "read_at", "floor", "newest")) | cursor
        try:
            with connection.transaction(), connection.cursor("events") as rows:
                connection.execute("set transaction isolation level repeatable read")
                ((after, is_whole),) = connection.execute(_SQL["next_cursor"], before).fetchall()
                if not is_whole:
                    raise WipedError(before["newest"])
                rows.itersize = 20_000
                for arrival, line in rows.execute(_SQL["read"], before | {"xmax": after.pop("xmax")}):
                    yield arrival, line.encode()
        except errors.UndefinedTable:
            if before["newest"]:
                raise WipedError(before["newest"]) from None
        else:
            cursor.update(after)

    def announce(self, worker_id: str) -> None:
        self._session_name, self._is_named = session_name(worker_id), False

    def alive_among(self, worker_ids: Collection[str]) -> set[str]:
        names = {name for (name,) in self._connected().execute("select application_name from pg_stat_activity")}
        return {worker_id for worker_id in worker_ids if session_name(worker_id) in names}

    def started_at(self) -> datetime | None:
        ((started_at,),) = self._connected().execute("select pg_postmaster_start_time()").fetchall()
        return started_at.astimezone(UTC) if started_at else None

    def delete_before(self, arrival: datetime) -> None:
        self._connected().execute(_SQL["delete_before"], [arrival])

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _connected(self) -> psycopg.Connection[Any]:
        if self._connection is None or self._connection.closed:
            # Behind a pooler, the next statement may reach a session that has not prepared it.
            self._connection = psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)
            self._is_named = False
        return self._connection
