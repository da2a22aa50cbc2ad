"""The table workaudit_events, which a dbt project can also name as a source."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from importlib.resources import files
from typing import Any

import psycopg
from psycopg import errors

from workaudit.forks import start_now_and_after_fork
from workaudit.postgres_url import parse_url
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

    def append(self, lines: bytes) -> None:
        rows = [f"[{lines.strip().decode().replace(chr(10), ',')}]"]
        if not self._has_table:
            self._make_table()
        try:
            self._connected().execute(_SQL["append"], rows)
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

    def read(self) -> Iterator[tuple[datetime, bytes]]:
        connection = self._connected()
        with suppress(errors.UndefinedTable), connection.transaction(), connection.cursor("events") as cursor:
            cursor.itersize = 20_000
            for arrival, line in cursor.execute(_SQL["read"]):
                yield arrival, line.encode()

    def delete_before(self, arrival: datetime) -> None:
        self._connected().execute(_SQL["delete_before"], [arrival])

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _connected(self) -> psycopg.Connection[Any]:
        if self._connection is None or self._connection.closed:
            # Behind a pooler, the next statement may reach a session that has not prepared it.
            self._connection = psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)
        return self._connection
