"""Read deliverables from a file or a table onto the workbench, with exact ids and typed columns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import duckdb

from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence import cells, diagnose, headings, tables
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
        table = tables.typed_table(db, Path(deliverables), rows)
        return _fill(db, table, _relation(table, kinds), kinds)
    relation = _KEY
    try:
        if tables.has_no_bytes(deliverables):
            raise EvidenceError(deliverables, "is empty. With no deliverables, a CSV file still needs its header")
        [table] = tables.scan(db, [deliverables], _KEY)
        relation = _relation(table, kinds)
        return _fill(db, table, relation, kinds)
    except duckdb.OutOfMemoryException:
        raise
    except diagnose.READ_ERRORS as error:
        raise diagnose.explain(db, relation, deliverables, error) from None


def _table(warehouse: Warehouse, name: str) -> str:
    parts = name.split(".")
    if not all(part.replace("_", "a").isalnum() for part in parts):
        raise WorkauditError(f'--table: "{name}" is not a name such as results or analytics.results.')
    return name if len(parts) > 1 else f"{warehouse.table(name).rpartition('.')[0]}.{name}"


def _relation(table: tables.Table, kinds: Kinds) -> Relation:
    """The table's columns, each under the suite's spelling of its heading, or else under the heading."""
    [header] = table.headers or [headings.Header(Path(), ["work_id"])]  # An empty JSON array has no keys.
    spelled = {headings.plain(name): name.strip() for name in [*header.cells, *kinds, *_KEY_NAMES]}
    names = dict.fromkeys(spelled[key] for key in map(headings.plain, header.cells) if key)
    relation = Relation(_KEY.name, tuple(map(Column, names)))
    headings.check(header, _KEY)
    headings.check(header, relation)
    return relation


def _fill(db: duckdb.DuckDBPyConnection, table: tables.Table, relation: Relation, kinds: Kinds) -> bool:
    keys = {column.name: headings.plain(column.name) for column in relation.columns}
    found = {name: table.columns.get(key, ("VARCHAR", "cast(null as varchar)")) for name, key in keys.items()}
    rows = table.rows(list(keys.values()))
    if is_text := not table.stands_alone:  # Finding a type takes several passes.
        db.execute(f"create or replace temporary table deliverable_cells as from {rows}")
        rows = "deliverable_cells"
    columns = {}
    for name, (found_type, cell) in found.items():
        if name in _KEY_NAMES or found_type == "UUID":
            cell = cells.checked(Column(name), cell, found_type)
        elif is_text:
            doubtful = table.doubtful_number
            if doubtful and kinds.get(name) == "number" and not _has_decimal_point(db, cell, doubtful):
                cell = f"unless_doubtful({sql_string(name)}, {cell}, '{doubtful}')"
            cell = _from_text(db, name, cell, kinds.get(name))
        columns[name] = cell
    columns["namespace"] = f"coalesce(nullif({columns.get('namespace', 'null')}, ''), 'default')"
    listed = ", ".join(f"{cell} as {sql_name(name)}" for name, cell in columns.items())
    db.execute(
        f"create temporary table {TABLE} as select {listed} from {rows}; drop table if exists temp.deliverable_cells"
    )
    return "namespace" in keys


def _from_text(db: duckdb.DuckDBPyConnection, name: str, cell: str, kind: Kind | None) -> str:
    if kind == "instant":
        return cells.typed(Column(name, "instant"), cell)
    # Where the suite compares with text, None may be one of its words.
    value = f"nullif({cell if kind == 'text' else cells.typed(Column(name), cell)}, '')"
    sql_type = "varchar" if kind == "text" else _inferred_type(db, value)
    if kind == "number" and sql_type == "varchar":
        refusal = f"refuse({sql_string(name)}, {cell}, 'is not a number, and the suite compares it with one')"
        numbers = ", ".join(f"try_cast({text} as double)" for text in (cell, f"ungrouped({sql_string(name)}, {cell})"))
        return f"case when not is_unset({cell}) then coalesce({numbers}, {refusal}) end"
    return f"cast({value} as {sql_type})"


def _has_decimal_point(db: duckdb.DuckDBPyConnection, cell: str, doubtful: str) -> bool:
    is_decimal = f"{cell} like '%.%' and {cell} !~ '{doubtful}' and try_cast({cell} as double) is not null"
    return bool(db.execute(f"select 1 from deliverable_cells where {is_decimal} limit 1").fetchall())


def _inferred_type(db: duckdb.DuckDBPyConnection, column: str) -> str:
    for sql_type, pattern in _SPELLINGS.items():
        fits = f"regexp_full_match({column}, {sql_string(pattern)}) and try_cast({column} as {sql_type}) is not null"
        if not db.execute(f"select 1 from deliverable_cells where {column} <> '' and not ({fits}) limit 1").fetchall():
            return sql_type
    return "varchar"
