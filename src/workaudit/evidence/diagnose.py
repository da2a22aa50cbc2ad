"""After a read has failed: which files are at fault, and at which line and column."""

import csv
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import duckdb

from workaudit.errors import EvidenceError
from workaudit.evidence import headings, tables, text_headers, text_lines
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import file_format
from workaudit.text import sql_name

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
    """DuckDB's and Arrow's own messages quote whole rows, payloads and all, so none is passed on."""
    if isinstance(error, EvidenceError):
        return error
    try:
        if bad_cell := _BAD_CELL.search(str(error)):
            column, cell, problem = json.loads(bad_cell[1])
            line = find_cell(db, relation, path, column, lambda found: found[:200] == cell)
            return EvidenceError(path, f'"{cell[:60]}" {problem}', line, column)
        if file_format(path) == "parquet":
            return EvidenceError(path, "is not a whole Parquet file with ids as text, integers or UUIDs")
        find_cell(db, relation, path, "", lambda found: False)
    except EvidenceError as located:
        return located
    except (OSError, EOFError, zlib.error, csv.Error) as damage:
        return EvidenceError(path, f"cannot be read to its end: {damage}")
    return EvidenceError(path, f"cannot be read ({type(error).__name__})")


def without_line(table: Path, error: Exception) -> EvidenceError:
    """For rows that come from a database."""
    if bad_cell := _BAD_CELL.search(str(error)):
        column, cell, problem = json.loads(bad_cell[1])
        return EvidenceError(table, f'"{cell[:60]}" {problem}', column=column)
    return EvidenceError(table, f"cannot be read ({type(error).__name__})")


def find_cell(
    db: duckdb.DuckDBPyConnection, relation: Relation, path: Path, column: str, is_bad: Callable[[str], bool]
) -> int | None:
    """The line, or Parquet row, of the column's first bad cell. An absent cell is empty text."""
    by_format = {"parquet": _parquet_cells, "jsonl": _json_cells, "text": _text_cells, "delimited": _delimited_cells}
    found = by_format[tables.format_of(path, relation)](db, relation, path, column)
    return next((number for number, cell in found if is_bad(cell)), None)


def _delimited_cells(_: object, relation: Relation, path: Path, column: str) -> Iterator[tuple[int, str]]:
    from workaudit.evidence import text_files

    header = text_headers.find_header(path, relation)
    as_written = {heading.strip(): at for at, heading in enumerate(header.cells)}
    at = (as_written | dict(headings.known(relation, header.cells))).get(column)
    return ((n, "" if at is None else cells[at].strip()) for n, cells in text_files.records(header, relation))


def _text_cells(_: object, relation: Relation, path: Path, column: str) -> Iterator[tuple[int, str]]:
    for number, line in text_lines.numbered(path, relation):
        if match := next(filter(None, (re.search(pattern, line) for pattern in relation.patterns)), None):
            yield number, match.groupdict().get(column) or ""


def _json_cells(_: object, relation: Relation, path: Path, column: str) -> Iterator[tuple[int, str]]:
    for number, text in text_lines.numbered(path, relation):
        try:
            cell = json.loads(text, parse_int=str, parse_float=str)
        except json.JSONDecodeError as error:
            if text and not relation.is_log:
                raise EvidenceError(path, f"is not valid JSON: {error.msg}", number, str(error.colno)) from None
            continue
        except RecursionError:
            continue
        if not isinstance(cell, dict) and not relation.is_log:
            raise EvidenceError(path, "is not a JSON object. Write one object on each line", number, "1")
        for step in [column] if isinstance(cell, dict) and column in cell else column.split("."):
            keys = cell if isinstance(cell, dict) else ()
            cell = next((cell[key] for key in keys if headings.plain(key) == headings.plain(step)), None)
        yield number, cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell)


def _parquet_cells(
    db: duckdb.DuckDBPyConnection, relation: Relation, path: Path, column: str
) -> Iterator[tuple[int, str]]:
    rows = db.sql(f"from {tables.parquet_scan([path])}")
    if (position := dict(headings.known(relation, rows.columns)).get(column)) is not None:
        cells = f"select cast({sql_name(rows.columns[position])} as varchar) as cell, file_row_number + 1 as number"
        found = db.execute(
            f"select min(number), cell from ({cells} from {tables.parquet_scan([path])}) group by cell order by 1"
        )
        for number, cell in iter(found.fetchone, None):
            yield number, cell or ""
