"""Spark, loaded from Parquet files that its executors read."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import duckdb
import pyarrow as pa

from workaudit.errors import WorkauditError
from workaudit.text import sql_name, sql_string
from workaudit.warehouse.base import DbtTarget, Warehouse
from workaudit.warehouse.spark_lock import locked

_TYPES = {"timestamp": "timestamptz", "timestamp_ntz": "timestamptz"}


def _name(text: str) -> str:
    return "`" + text.replace("`", "``") + "`"


def _is_input(name: str) -> bool:
    return name.startswith(
        ("workaudit_raw__", "hist_workaudit__calls", "hist_workaudit__effects", "int_workaudit__shape")
    )


class SparkWarehouse(Warehouse):
    instant_type = "timestamp"
    engine = "spark"

    def __init__(
        self,
        handle: Any,
        workbench: duckdb.DuckDBPyConnection,
        schema: str,
        target: DbtTarget,
        staging_dir: Path | None,
    ) -> None:
        super().__init__(workbench, schema, target)
        self._handle = handle
        self._staging_dir = staging_dir

    @contextmanager
    def held(self, read_only: bool) -> Iterator[Self]:
        """Keep other writing commands out of this schema. Readers see only committed audits, and need no lock."""
        if not read_only:
            self.fetch(f"create schema if not exists {_name(self.schema)}")
        with nullcontext() if read_only else locked(self):
            yield self

    def fetch(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        try:
            cursor = self._handle.cursor()
            cursor.execute(sql)
            return [column[0] for column in cursor.description], [tuple(row) for row in cursor.fetchall()]
        except Exception as error:  # Each of dbt-spark's connection methods has its own errors.
            raise WorkauditError(f"Spark: {str(error)[:2000] or type(error).__name__}") from None

    def has(self, name: str) -> bool:
        return bool(
            self.query(f"show schemas like {self.literal(self.schema)}")
            and self.query(f"show tables in {_name(self.schema)} like {self.literal(name)}")
        )

    def columns(self) -> dict[str, dict[str, str]]:
        tables = self.query(f"show tables in {_name(self.schema)} like '*workaudit*'")
        # Each description is a query, so only the tables whose columns matter get one.
        names = [row["tableName"] for row in tables if not row["isTemporary"]]
        return {name: self._types(f"select * from {self.table(name)}") if _is_input(name) else {} for name in names}

    def create(self, kind: Literal["table", "view", "scratch"], name: str, sql: str, header: str = "") -> None:
        if kind == "view":
            self.fetch(f"create or replace view {self.table(name)} as {sql}")
        else:
            self.fetch(f"drop table if exists {self.table(name)}")
            self.fetch(f"create table {self.table(name)} using parquet as {sql}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Spark has none. It would run out of memory in working out what the models' long conditions imply."""
        self.fetch("set spark.sql.constraintPropagation.enabled = false")
        try:
            yield
        finally:
            self.fetch("reset spark.sql.constraintPropagation.enabled")

    def table(self, name: str) -> str:
        return f"{_name(self.schema)}.{_name(name)}"

    def literal(self, value: str | datetime) -> str:
        if isinstance(value, datetime):
            return super().literal(value)
        # Spark reads backslash escapes, and would expand ${name} inside a string.
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"

    def publish(self, names: list[str], *, append: bool) -> None:
        with tempfile.TemporaryDirectory(prefix="workaudit-", dir=self._staging_dir) as staging:
            Path(staging).chmod(0o755 if self._staging_dir else 0o700)  # Executors may be other users.
            paths = {name: Path(staging, f"{name}.parquet").absolute() for name in names}
            for name, path in paths.items():
                self.workbench.execute(f"copy {sql_name(name)} to {sql_string(path)}")
            # All go before any comes, so a load that dies leaves tables absent and never a mix of two loads.
            for name in [] if append else reversed(names):
                self.fetch(f"drop table if exists {self.table(name)}")
            for name, path in paths.items():
                rows = f"select * from parquet.{_name(f'file://{path}')}"
                if append and self.has(name):
                    self._insert_by_name(self.table(name), rows)
                else:
                    self.fetch(f"create table {self.table(name)} using parquet as {rows}")

    def _insert_by_name(self, table: str, rows: str) -> None:
        stored, given = self._types(f"select * from {table}"), self._types(rows)
        if new := [f"{_name(column)} {kind}" for column, kind in given.items() if column not in stored]:
            self.fetch(f"alter table {table} add columns ({', '.join(new)})")
        columns = ", ".join(_name(column) if column in given else "null" for column in stored | given)
        self.fetch(f"insert into {table} select {columns} from ({rows})")

    def _types(self, sql: str) -> dict[str, str]:
        return {row["col_name"]: row["data_type"] for row in self.query(f"describe query {sql}")}

    def pull(self, sql: str, name: str) -> str:
        rows = self.query(sql)
        types = self._types(sql)
        # A column with no values shows no type of its own. Nested types, such as array<int>, stay as they come.
        columns = ", ".join(
            sql_name(column)
            if "<" in kind
            else f"cast({sql_name(column)} as {_TYPES.get(kind, kind)}) {sql_name(column)}"
            for column, kind in types.items()
        )
        fetched = self.workbench.from_arrow(pa.table({column: [row[column] for row in rows] for column in types}))
        fetched.project(columns).create(name)
        return sql_name(name)
