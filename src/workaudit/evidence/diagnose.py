"""After a read has failed: which files are at fault, and at which line and column."""

import csv
import json
import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from workaudit.errors import EvidenceError
from workaudit.evidence import headings, tables, text_lines
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import file_format
from workaudit.text import sql_string

READ_ERRORS = (duckdb.Error, EvidenceError, OSError, EOFError, zlib.error, csv.Error)
_BAD_CELL = re.compile(r"workaudit cell (\[.*\])")


def unreadable(
    db: duckdb.DuckDBPyConnection,
    relation: Relation,
    paths: Sequence[Path],
    read: Callable[[Sequence[Path]], object],
) -> list[EvidenceError]:
    """An error for each file that `read` fails on. Halving keeps this quick among thousands."""
    try:
        read(paths)
    except (duckdb.OutOfMemoryException, duckdb.FatalException):
        raise
    except READ_ERRORS as error:
        if len(paths) == 1:
            return [explain(db, relation, paths[0], error)]
        if paths:
            half = len(paths) // 2
            return unreadable(db, relation, paths[:half], read) + unreadable(db, relation, paths[half:], read)
    return []


def explain(db: duckdb.DuckDBPyConnection, relation: Relation, path: Path, error: Exception) -> EvidenceError:
    """DuckDB's own messages quote whole rows, payloads and all, so none is passed on."""
    if isinstance(error, EvidenceError):
        return error
    if bad_cell := _BAD_CELL.search(str(error)):
        column, cell, problem = json.loads(bad_cell[1])
        line = None
        with suppress(*READ_ERRORS):
            line = find_cell(db, relation, path, column, cell)
        return EvidenceError(path, f'"{cell[:60]}" {problem}', line, column)
    try:
        for table in tables.scan(db, [path], relation) if "CSV Error" in str(error) else ():
            if table.text and table.text.rows:
                table.text.sift()
    except READ_ERRORS as rejected:
        if isinstance(rejected, EvidenceError):
            return rejected
    if file_format(path) == "parquet":
        return EvidenceError(path, "is not a whole Parquet file with ids as text, integers or UUIDs")
    if isinstance(error, OSError):
        return EvidenceError(path, f"cannot be read to its end: {error}")
    return EvidenceError(path, f"cannot be read ({type(error).__name__})")


def without_line(table: Path, error: Exception) -> EvidenceError:
    """For rows that come from a database."""
    if bad_cell := _BAD_CELL.search(str(error)):
        column, cell, problem = json.loads(bad_cell[1])
        return EvidenceError(table, f'"{cell[:60]}" {problem}', column=column)
    return EvidenceError(table, f"cannot be read ({type(error).__name__})")


def find_cell(db: duckdb.DuckDBPyConnection, relation: Relation, path: Path, heading: str, value: str) -> int | None:
    """The line, or Parquet row, of the column's first cell with this value. An absent cell is empty text."""
    [table] = tables.scan(db, [path], relation)
    key = headings.plain(heading if headings.plain(heading) in table.columns else heading.partition(".")[0])
    cell = f"coalesce(cast({table.columns[key][1] if key in table.columns else 'null'} as varchar), '')"
    wanted = f"cast({sql_string(json.dumps(value))} as json) ->> '$'"
    has_it = f"left({cell}, 200) = ({wanted})" if key == headings.plain(heading) else f"contains({cell}, {wanted})"
    if table.text:
        lines = db.execute(f"select distinct {table.text.line} from {table.rows([key])} where {has_it} limit 10000")
        return text_lines.number_of(path, relation, (line for (line,) in lines.fetchall()))
    rows = db.execute(f"select min(file_row_number) + 1 from {tables.parquet_scan([path])} where {has_it}").fetchall()
    return rows[0][0] and int(rows[0][0])
