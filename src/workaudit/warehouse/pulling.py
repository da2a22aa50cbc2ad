"""Bring a query's rows from the warehouse to the workbench: the reverse of `Warehouse.publish`."""

import tempfile
from pathlib import Path
from typing import Any

import duckdb

from workaudit.errors import WorkauditError
from workaudit.text import sql_name, sql_string
from workaudit.warehouse.base import Warehouse

MAX_ROW_BYTES = 32 * 2**20
# By type oid. Any other type arrives as its text.
_POSTGRES_TYPES = {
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
_SPARK_TYPES = {"timestamp": "timestamptz", "timestamp_ntz": "timestamptz"}


def pull(warehouse: Warehouse, sql: str, name: str) -> str:
    """Return what to write after `from` on the workbench. `name` must be new to it."""
    if warehouse.is_workbench:
        return f"({sql})"
    if (connection := getattr(warehouse, "_connection", None)) is not None:
        _copy_from_postgres(warehouse, connection, sql, name)
    else:
        _fetch_from_spark(warehouse, sql, name)
    return sql_name(name)


def _copy_from_postgres(warehouse: Warehouse, connection: Any, sql: str, name: str) -> None:
    with connection, connection.cursor() as cursor, tempfile.TemporaryDirectory(prefix="workaudit-") as scratch:
        cursor.execute(f"set local datestyle = 'ISO'; set local timezone = 'UTC'; select * from ({sql}) as q limit 0")
        columns = ", ".join(f"{sql_string(c.name)}: '{_type_of(c)}'" for c in cursor.description)
        with (path := Path(scratch, "rows.csv")).open("wb") as text:
            cursor.copy_expert(f"copy ({sql}) to stdout (format csv, encoding 'utf8')", text, size=2**20)
        # Postgres quotes empty text and leaves a null bare.
        reading = f"""
            read_csv({sql_string(path)}, columns = {{{columns}}}, auto_detect = false, header = false,
                quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false,
                max_line_size = {MAX_ROW_BYTES}, buffer_size = {2 * MAX_ROW_BYTES})"""
        try:
            warehouse.workbench.execute(f"create table {sql_name(name)} as from {reading}")
        except (duckdb.InvalidInputException, duckdb.ConversionException):  # These quote the row, payload and all.
            limit = f"longer than {MAX_ROW_BYTES >> 20} MiB"
            raise WorkauditError(f"A row from Postgres is {limit}, or has a value out of range for its type.") from None


def _type_of(column: Any) -> str:
    if column.type_code == 1700 and 0 < (column.precision or 0) <= 38:
        return f"decimal({column.precision}, {column.scale})"
    return _POSTGRES_TYPES.get(column.type_code, "varchar")


def _fetch_from_spark(warehouse: Warehouse, sql: str, name: str) -> None:
    import pyarrow as pa

    rows = warehouse.query(sql)
    types = {row["col_name"]: row["data_type"] for row in warehouse.query(f"describe query {sql}")}
    # A column with no values shows no type of its own. Nested types, such as array<int>, stay as they come.
    columns = ", ".join(
        sql_name(column)
        if "<" in kind
        else f"cast({sql_name(column)} as {_SPARK_TYPES.get(kind, kind)}) {sql_name(column)}"
        for column, kind in types.items()
    )
    fetched = warehouse.workbench.from_arrow(pa.table({column: [row[column] for row in rows] for column in types}))
    fetched.project(columns).create(name)
