"""PostgreSQL, loaded by COPY in one transaction."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, Self

import duckdb
import psycopg2

from workaudit.errors import WorkauditError
from workaudit.text import sql_name, sql_string
from workaudit.warehouse.base import DbtTarget, Warehouse

MAX_ROW_BYTES = 32 * 2**20
# By type oid. Any other type arrives as its text.
_TYPES = {
    16: "boolean",
    20: "bigint",
    21: "smallint",
    23: "integer",
    700: "float",
    701: "double",
    1082: "date",
    1114: "timestamp",
    1184: "timestamptz",
    1700: "double",
}


class PostgresWarehouse(Warehouse):
    engine = "postgres"

    def __init__(self, handle: Any, workbench: duckdb.DuckDBPyConnection, schema: str, target: DbtTarget) -> None:
        super().__init__(workbench, schema, target)
        self._connection = handle

    @contextmanager
    def held(self, read_only: bool) -> Iterator[Self]:
        """Keep other workaudit commands out of this schema until the connection closes."""
        lock = "pg_advisory_lock_shared" if read_only else "pg_advisory_lock"
        try:
            # What an audit has just written has no statistics, and a loop over an outage's findings takes hours.
            self.fetch("set enable_nestloop = off; set enable_mergejoin = off; set jit = off")
            # Else a host that vanishes during an audit would hold the lock for two hours.
            self.fetch("set tcp_keepalives_idle = 5; set tcp_keepalives_interval = 2; set tcp_keepalives_count = 3")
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
            _until_interrupted(self._connection, cursor.execute, sql)
            if cursor.description is None:
                return [], []
            return [column.name for column in cursor.description], cursor.fetchall()

    def create(self, kind: Literal["table", "view", "scratch"], name: str, sql: str, header: str = "") -> None:
        relation = self.table(name)
        # Unlike a temporary table, an unlogged one is filled and read in parallel.
        dropped, made = ("table", "unlogged table") if kind == "scratch" else (kind, kind)
        analyze = f"; analyze {relation}" if kind == "scratch" else ""
        self.fetch(
            f"{header}\ndrop {dropped} if exists {relation} cascade; create {made} {relation} as {sql}\n{analyze}"
        )

    def publish(self, names: list[str], *, append: bool) -> None:
        with self._connection, self._connection.cursor() as cursor, tempfile.TemporaryDirectory() as scratch:
            cursor.execute("select 1 from pg_namespace where nspname = %s", [self.schema])
            if not cursor.rowcount:  # `if not exists` would need the right to create schemas.
                cursor.execute(f"create schema {sql_name(self.schema)}")
            for name in names:
                rows, table, path = self.workbench.table(name), self.table(name), Path(scratch, "rows.csv")
                # Ids are exact text, and bytes compare several times as fast as a language's alphabet.
                columns = {
                    column: f"{sql_name(column)} " + ('text collate "C"' if kind == "VARCHAR" else str(kind))
                    for column, kind in zip(rows.columns, rows.types, strict=True)
                }
                cursor.execute(f"create table if not exists {table} ({', '.join(columns.values())})")
                cursor.execute(f"select * from {table} limit 0")
                stored = {column.name for column in cursor.description}
                for column in (column for column in columns if column not in stored):
                    cursor.execute(f"alter table {table} add column {columns[column]}")
                if not append:
                    cursor.execute(f"truncate {table}")
                options = f"format csv, encoding 'utf8', freeze {not append}"
                listed = ", ".join(map(sql_name, rows.columns))
                with _as_csv(self.workbench, name, path) as text:
                    cursor.copy_expert(f"copy {table} ({listed}) from stdin ({options})", text, size=2**20)
                cursor.execute(f"analyze {table}")

    def pull(self, sql: str, name: str) -> str:
        with self._connection:
            return pull(self._connection, self.workbench, sql, name)


@dataclass(frozen=True)
class _Growing:
    """A file that is read while it is written."""

    file: IO[bytes]
    writing: Future[Any]

    def read(self, size: int) -> bytes:
        while not self.writing.done():
            if data := self.file.read(size):
                return data
            wait([self.writing], timeout=0.02)
        self.writing.result()
        return self.file.read(size)


@contextmanager
def _as_csv(workbench: duckdb.DuckDBPyConnection, name: str, path: Path) -> Iterator[_Growing]:
    """The server parses rows on one core while DuckDB writes more on another."""
    writing = f"copy {sql_name(name)} to {sql_string(path)} (header false, use_tmp_file false)"
    with path.open("w+b", buffering=0) as file, ThreadPoolExecutor(1) as pool:
        try:
            yield _Growing(file, pool.submit(workbench.execute, writing))
        except BaseException:
            workbench.interrupt()
            raise


def pull(connection: Any, workbench: duckdb.DuckDBPyConnection, sql: str, name: str, into: str = "table") -> str:
    """Copy a query's rows to DuckDB, within the connection's transaction."""
    with connection.cursor() as cursor, tempfile.TemporaryDirectory() as scratch:
        cursor.execute("set local datestyle = 'ISO'; set local timezone = 'UTC'")
        cursor.execute(f"select * from ({sql}) as q limit 0")
        columns = ", ".join(f"{sql_string(c.name)}: '{_type_of(c)}'" for c in cursor.description)
        with (path := Path(scratch, "rows.csv")).open("wb") as text:
            copying = f"copy ({sql}) to stdout (format csv, encoding 'utf8')"
            _until_interrupted(connection, cursor.copy_expert, copying, text, 2**20)
        # Postgres quotes empty text and leaves a null bare.
        reading = f"""
            read_csv({sql_string(path)}, columns = {{{columns}}}, auto_detect = false, header = false,
                quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false,
                max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES})"""
        try:
            workbench.execute(f"create {into} {sql_name(name)} as from {reading}")
        except (duckdb.InvalidInputException, duckdb.ConversionException):  # These quote the row, payload and all.
            limit = f"longer than {MAX_ROW_BYTES >> 20} MiB"
            raise WorkauditError(f"A row from Postgres is {limit}, or has a value out of range for its type.") from None
    return sql_name(name)


def _until_interrupted(connection: Any, query: Callable[..., object], *arguments: object) -> None:
    """While psycopg2 waits for the server, its thread hears neither Ctrl-C nor a scheduler's stop."""
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(query, *arguments).result()
        except KeyboardInterrupt:
            connection.cancel()
            raise


def _type_of(column: Any) -> str:
    if column.type_code == 1700 and 0 < (column.precision or 0) <= 38:
        return f"decimal({column.precision}, {column.scale})"
    return _TYPES.get(column.type_code, "varchar")
