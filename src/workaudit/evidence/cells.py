"""SQL that turns a file's column, of whatever type it has there, into the type the format asks for."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import duckdb

from workaudit.errors import WorkauditError
from workaudit.evidence.schema import Column, Kind
from workaudit.text import sql_string

MAX_ID_BYTES = 4096
# How exports spell "no value". In work_id they are ids like any other.
_EMPTY = ["NULL", "null", r"\N", "None", "NaN", "nan", "NaT", "<NA>", "#N/A", "(null)", "[NULL]", "<null>", "<nil>"]
# These can be a name: NA is North America. So they are empty only where no word is a value, in any letter case,
_MAY_BE_NAMES = ["na", "n/a", "nil", "unknown", "undefined", "-"]
# and where merely to have a value proves something.
_PROOFS = {"authorized_by", "stranded"}
_UNSET = ", ".join(map(sql_string, dict.fromkeys(map(str.lower, ["", *_EMPTY, *_MAY_BE_NAMES]))))
_EXACT_BELOW = {"DOUBLE": 2**53, "FLOAT": 2**24}
SQL_TYPES: dict[Kind, str] = {
    "text": "varchar",
    "instant": "timestamptz",
    "boolean": "boolean",
    "count": "bigint",
    "seconds": "decimal(18, 6)",
}


def prepare(db: duckdb.DuckDBPyConnection) -> None:
    """Give a connection the macros in cells.sql. They last as long as it does."""
    db.execute("set timezone = 'UTC'")
    # DuckDB would make a join of a long `in`, and run it on every row, whichever branch of a case asks.
    is_unset = f"cell is null or list_contains([{_UNSET}], lower(trim(cell)))"
    db.execute(f"create or replace temporary macro is_unset(cell) as {is_unset}")
    db.execute(files(__package__).joinpath("cells.sql").read_text())


def is_native(column: Column, found_type: str) -> bool:
    """Whether `typed` needs no macro, so that other connections can run it too."""
    if column.kind == "text":
        return found_type not in _EXACT_BELOW
    if column.kind == "instant":
        return found_type.startswith(("TIMESTAMP", "DATE"))
    return found_type == '"NULL"' or (column.kind, found_type) == ("boolean", "BOOLEAN")


def typed(column: Column, cell: str, found_type: str = "VARCHAR") -> str:
    name = sql_string(column.heading or column.name)
    if not is_native(column, found_type):
        if column.kind == "text":
            return f"read_float_id({name}, {cell}, {_EXACT_BELOW[found_type]})"
        return f"read_{column.kind}({name}, cast({cell} as varchar))"
    if column.kind == "instant" and found_type != "TIMESTAMP WITH TIME ZONE":
        return f"make_timestamptz(epoch_us(cast({cell} as timestamp)))"
    value = f"decode({cell})" if found_type == "BLOB" else f"cast({cell} as {SQL_TYPES[column.kind]})"
    if column.kind != "text" or column.name == "work_id":
        return value
    if column.name in _PROOFS:
        return f"case when not list_contains([{_UNSET}], lower(trim({value}))) then {value} end"
    is_long = f"strlen({value}) > {max(map(len, _EMPTY))}"
    return f"case when {is_long} or not list_contains([{', '.join(map(sql_string, _EMPTY))}], {value}) then {value} end"


def checked(column: Column, cell: str, found_type: str = "VARCHAR") -> str:
    """As `typed`, and it refuses an id that is too long or was rounded, and text that holds a NUL."""
    value = typed(column, cell, found_type)
    if found_type not in ("VARCHAR", "BLOB") or column.kind != "text":
        return value
    name, text = sql_string(column.heading or column.name), f"decode({cell})" if found_type == "BLOB" else cell
    if _is_id(column):
        value = f"read_id({name}, {text}, {MAX_ID_BYTES}, {value})"
    return f"without_nul({name}, {text}, {value})"


def refusals(column: Column, cell: str, found_type: str, rows: str) -> str:
    """A query that fails where `checked` would. DuckDB can put so plain a filter to a Parquet file's dictionary."""
    text = f"decode({cell})" if found_type == "BLOB" else f"cast({cell} as varchar)"
    as_id = f"or strlen({text}) > {MAX_ID_BYTES} or may_be_rounded({text})" * _is_id(column)
    return f"select count({checked(column, cell, found_type)}) from {rows} where contains({text}, chr(0)) {as_id}"


def _is_id(column: Column) -> bool:
    return column.name.endswith("_id") or column.name in ("source", "namespace")


def as_rows(rows: Sequence[Mapping[str, object]], types: Mapping[str, str]) -> str:
    """A query for these rows. Handing DuckDB an Arrow table would import pandas, which takes a second."""
    listed, shape = sql_string(json.dumps(rows, default=str)), sql_string(json.dumps([types]))
    return f"select unnest(from_json_strict({listed}, {shape}), recursive := true)"


def parse_instant(label: str, text: str) -> datetime:
    """A time from the command line, read as one in a file would be."""
    with duckdb.connect() as db:
        prepare(db)
        try:
            [(micros,)] = db.execute(f"select epoch_us(read_instant('', {sql_string(text)}))").fetchall()
        except duckdb.Error:
            micros = None
    if micros is None:
        raise WorkauditError(f'{label}: "{text}" is not one clear time. Write it as 2026-07-27T00:00:00Z')
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)
