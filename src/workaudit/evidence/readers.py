"""One DuckDB query for a relation's typed columns, over any number of files in any mix of formats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from workaudit.evidence import cells, headings
from workaudit.evidence.schema import Column, Relation
from workaudit.evidence.tables import Table, scan
from workaudit.text import sql_name, sql_string


@dataclass(frozen=True)
class Selection:
    # The relation's columns and `file_number`, the file's place in the list. A bad cell fails it.
    sql: str
    # The same without those checks, if it needs only the files and so can be stored as a view.
    view: str | None
    # With a view: the same with its text untouched, and the queries that check that text.
    raw: str | None
    refusals: list[str]
    unknown_headings: set[str]
    tables: list[Table]


def select(db: duckdb.DuckDBPyConnection, relation: Relation, paths: Sequence[Path]) -> Selection:
    """The connection must have been through `cells.prepare`. A bad file fails here or when the query runs."""
    tables = list(scan(db, paths, relation)) or [Table([], {}, lambda _: "(select 0 as file_number where false)", True)]
    unknown = {name for table in tables for header in table.headers for name in headings.check(header, relation)}
    found = [{c: key for c in relation.columns if (key := headings.plain(c.name)) in t.columns} for t in tables]

    def query(read: Callable[[Column, str, str], str], columns: Sequence[Column]) -> str:
        parts = []
        for table, keys in zip(tables, found, strict=True):
            values = {c: f"cast(null as {cells.SQL_TYPES[c.kind]})" for c in columns}
            values |= {c: read(c, _cell(table, c, key), table.columns[key][0]) for c, key in keys.items()}
            listed = ", ".join(f"{value} as {sql_name(column.name)}" for column, value in values.items())
            parts.append(f"select {listed}, file_number from {table.rows(list(keys.values()))}")
        return " union all ".join(parts)

    stands_alone = all(
        table.stands_alone and all(cells.is_native(c, table.columns[key][0]) for c, key in keys.items())
        for table, keys in zip(tables, found, strict=True)
    )
    # The pass over all ids spends no memory on these two, if it can see that they are absent.
    present = [c for c in relation.columns if c.name not in ("task", "due_at") or any(c in keys for keys in found)]
    if not stands_alone:
        return Selection(query(cells.checked, relation.columns), None, None, [], unknown, tables)
    raw = query(lambda c, cell, kind: cell if kind == "VARCHAR" else cells.typed(c, cell, kind), relation.columns)
    refusals = [
        cells.refusals(column, table.columns[key][1], table.columns[key][0], table.rows([key]))
        for table, keys in zip(tables, found, strict=True)
        for column, key in keys.items()
        if column.kind == "text"
    ]
    return Selection(
        query(cells.checked, relation.columns), query(cells.typed, present), raw, refusals, unknown, tables
    )


def _cell(table: Table, column: Column, key: str) -> str:
    _, cell = table.columns[key]
    if table.doubtful_number and column.kind == "seconds":
        return f"unless_doubtful({sql_string(column.name)}, {cell}, '{table.doubtful_number}')"
    return cell
