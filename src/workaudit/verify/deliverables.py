"""Read deliverables from a file or a table onto the workbench, with exact ids and typed columns."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import duckdb
import pyarrow as pa

from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence import cells, diagnose, headings, readers, text_files
from workaudit.evidence.schema import Column, Relation
from workaudit.text import sql_name, sql_string
from workaudit.warehouse import Warehouse

TABLE = "given_deliverables"
_KEY = Relation("deliverables", (Column("namespace"), Column("work_id", required=True)))
_KEY_NAMES = [column.name for column in _KEY.columns]
# A text file's column gets the first of these types that all its cells have. 007 is no number.
_SPELLINGS = {
    "bigint": r"-?(0|[1-9]\d{0,17})",
    "double": r"-?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?",
    "boolean": "(?i)true|false",
    "timestamptz": r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?",
}

Kind = Literal["text", "number", "instant"]
Kinds = Mapping[str, Kind | None]


def load(warehouse: Warehouse, deliverables: Path | str, kinds: Kinds) -> bool:
    """Fill TABLE, naming columns as `kinds` does. Return whether the deliverables have a namespace column."""
    db = warehouse.workbench
    cells.prepare(db)
    if isinstance(deliverables, str):
        rows = warehouse.pull(f"select * from {_table(warehouse, deliverables)}", "pulled_deliverables")
        return _load_typed(db, Path(deliverables), rows, kinds)
    relation = _KEY
    try:
        if readers.has_no_bytes(deliverables):
            raise EvidenceError(deliverables, "is empty. With no deliverables, a CSV file still needs its header")
        if readers.file_format(deliverables) == "parquet":
            return _load_typed(db, deliverables, readers.parquet_scan([deliverables]), kinds)
        names = _names(deliverables, _headings(db, deliverables), kinds)
        # The readers match headings by their letters alone, and put column names into SQL as they are.
        aliases = {name: re.sub(r"\W|^(?=\d|file_number$)", "_", name) for name in names.values()}
        typed = (
            Column(alias, "instant" if kinds.get(name) == "instant" else "text")
            for name, alias in aliases.items()
            if name not in _KEY_NAMES
        )
        relation = Relation(_KEY.name, (*_KEY.columns, *typed))
        _load_text(db, readers.select(db, relation, [deliverables]).sql, aliases, kinds)
    except duckdb.OutOfMemoryException:
        raise
    except (*diagnose.READ_ERRORS, pa.ArrowInvalid) as error:
        raise diagnose.explain(db, relation, deliverables, error) from None
    return "namespace" in names.values()


def _table(warehouse: Warehouse, name: str) -> str:
    parts = name.split(".")
    if not all(part.replace("_", "a").isalnum() for part in parts):
        raise WorkauditError(f'--table: "{name}" is not a name such as results or analytics.results.')
    return name if len(parts) > 1 else f"{warehouse.table(name).rpartition('.')[0]}.{name}"


def _names(path: Path, found: list[str], kinds: Kinds) -> dict[int, str]:
    """By position, each column's name: the suite's spelling of its heading, or else the heading."""
    spelled = {headings.plain(name): name for name in [*found, *kinds, *_KEY_NAMES]}
    columns = (Column(name, required=name == "work_id") for key, name in spelled.items() if key)
    places = headings.positions(path, Relation(_KEY.name, tuple(columns)), found)
    return {position: name for name, position in places.items()}


def _headings(db: duckdb.DuckDBPyConnection, path: Path) -> list[str]:
    if readers.file_format(path) == "delimited":
        return [cell.strip() for cell in text_files.find_header(path, _KEY).cells]
    batches = (pa.record_batch(columns, ["line"]) for columns in text_files.json_lines(path))
    lines = db.from_arrow(pa.RecordBatchReader.from_batches(pa.schema([("line", pa.string())]), batches))
    shapes = lines.filter(r"regexp_matches(line, '\S')").project("json_keys(line)").distinct().fetchall()
    return list({headings.plain(key): key for (keys,) in sorted(shapes) for key in keys}.values())


def _load_typed(db: duckdb.DuckDBPyConnection, path: Path, rows: str, kinds: Kinds) -> bool:
    described = db.execute(f"describe from {rows}").fetchall()
    names = _names(path, [row[0] for row in described], kinds)
    columns = {}
    for position, name in names.items():
        cell, found_type = sql_name(described[position][0]), described[position][1]
        if name in _KEY_NAMES or found_type == "UUID":
            cell = cells.typed(Column(name), cell, found_type)
        columns[name] = cell
    _create(db, columns, rows)
    return "namespace" in columns


def _load_text(db: duckdb.DuckDBPyConnection, selection: str, aliases: dict[str, str], kinds: Kinds) -> None:
    db.execute(f"create temporary table deliverable_cells as {selection}")
    columns = {}
    for name, alias in aliases.items():
        kind = "text" if name in _KEY_NAMES else kinds.get(name)
        cell = sql_name(alias)
        if kind == "instant":
            columns[name] = cell
            continue
        sql_type = "varchar" if kind == "text" else _inferred_type(db, cell)
        if kind == "number" and sql_type == "varchar":
            refusal = f"refuse({sql_string(alias)}, {cell}, 'is not a number, and the suite compares it with one')"
            columns[name] = f"case when not is_unset({cell}) then coalesce(try_cast({cell} as double), {refusal}) end"
        else:
            columns[name] = f"cast(nullif({cell}, '') as {sql_type})"
    _create(db, columns, "deliverable_cells")
    db.execute("drop table deliverable_cells")


def _inferred_type(db: duckdb.DuckDBPyConnection, column: str) -> str:
    for sql_type, pattern in _SPELLINGS.items():
        fits = f"regexp_full_match({column}, {sql_string(pattern)}) and try_cast({column} as {sql_type}) is not null"
        if not db.execute(f"select 1 from deliverable_cells where {column} <> '' and not ({fits}) limit 1").fetchall():
            return sql_type
    return "varchar"


def _create(db: duckdb.DuckDBPyConnection, columns: dict[str, str], rows: str) -> None:
    columns = columns | {
        "namespace": f"coalesce(nullif(cast({columns.get('namespace', 'null')} as varchar), ''), 'default')"
    }
    listed = ", ".join(f"{cell} as {sql_name(name)}" for name, cell in columns.items())
    db.execute(f"create temporary table {TABLE} as select {listed} from {rows}")
