"""PostgreSQL, loaded by COPY in one transaction."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import duckdb
import psycopg2

from workaudit.errors import WorkauditError
from workaudit.text import sql_name, sql_string
from workaudit.warehouse.base import Warehouse


class PostgresWarehouse(Warehouse):
    def __init__(self, handle: Any, workbench: duckdb.DuckDBPyConnection, schema: str, options: list[str]) -> None:
        super().__init__(workbench, schema, options)
        self._connection = handle

    @contextmanager
    def held(self, read_only: bool) -> Iterator[Self]:
        """Keep other workaudit commands out of this schema until the connection closes."""
        lock = "pg_advisory_lock_shared" if read_only else "pg_advisory_lock"
        try:
            self.fetch(f"select {lock}(hashtext('workaudit'), hashtext({self.literal(self.schema)}))")
            yield self
        except psycopg2.errors.LockNotAvailable:
            raise WorkauditError(
                f"Schema {self.schema} is locked: another audit is running, or a reader has a transaction open."
            ) from None
        except psycopg2.Error as error:
            raise WorkauditError(f"Postgres: {error.diag.message_primary or error}") from None

    def fetch(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        with self._connection, self._connection.cursor() as cursor:
            cursor.execute(sql)
            if cursor.description is None:
                return [], []
            return [column.name for column in cursor.description], cursor.fetchall()

    def publish(self, names: list[str], *, append: bool) -> None:
        with self._connection, self._connection.cursor() as cursor, tempfile.TemporaryDirectory() as scratch:
            cursor.execute("select 1 from pg_namespace where nspname = %s", [self.schema])
            if not cursor.rowcount:  # `if not exists` would need the right to create schemas.
                cursor.execute(f"create schema {sql_name(self.schema)}")
            for name in names:
                rows, table, path = self.workbench.table(name), self.table(name), Path(scratch, "rows.csv")
                # Ids are exact text, and bytes compare several times as fast as a language's alphabet.
                columns = ", ".join(
                    f"{sql_name(column)} " + ('text collate "C"' if kind == "VARCHAR" else str(kind))
                    for column, kind in zip(rows.columns, rows.types, strict=True)
                )
                cursor.execute(f"create table if not exists {table} ({columns})")
                if not append:
                    cursor.execute(f"truncate {table}")
                self.workbench.execute(f"copy {sql_name(name)} to {sql_string(path)} (header false)")
                options = f"format csv, encoding 'utf8', freeze {not append}"
                listed = ", ".join(map(sql_name, rows.columns))
                with path.open("rb") as text:
                    cursor.copy_expert(f"copy {table} ({listed}) from stdin ({options})", text, size=2**20)
                cursor.execute(f"analyze {table}")
