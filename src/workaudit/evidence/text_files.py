"""Stream CSV, TSV and JSON Lines files as Arrow batches of text."""

import csv
import gzip
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from workaudit.errors import EvidenceError
from workaudit.evidence import headings
from workaudit.evidence.schema import Relation

MAX_LINE_BYTES = 8 * 2**20
MAX_TITLE_LINES = 100
_POOLED_BELOW_BYTES = 4096
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    line: int
    offset: int
    separator: str
    cells: list[str]
    positions: dict[str, int]


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def lines(path: Path) -> Iterator[str]:
    """Each line with its ending, and the first with its byte-order mark, so that lengths add up."""
    stream: IO[str] = (gzip.open if _is_gzipped(path) else open)(
        path, "rt", encoding="utf-8", errors="surrogateescape", newline=""
    )
    with stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), ""), start=1):
            try:
                size = len(line.encode())
            except UnicodeEncodeError:
                raise EvidenceError(path, "is not UTF-8 text. Save it as UTF-8", number) from None
            if size > MAX_LINE_BYTES:
                raise EvidenceError(path, f"is longer than the limit of {MAX_LINE_BYTES >> 20} MiB", number)
            yield line


def is_blank(path: Path) -> bool:
    return all(not line.strip("\ufeff \t\r\n") for line in lines(path))


@lru_cache(maxsize=16)  # Thousands of folders have the same header.
def _split(line: str, relation: Relation, is_tsv: bool) -> tuple[str, list[str], list[tuple[str, int]]]:
    """The separator that finds most of the relation's columns in a line, its cells, and those columns."""
    splits = {s: next(csv.reader([line.lstrip("\ufeff")], delimiter=s), []) for s in _SEPARATORS}
    # With one column there is no separator to see, and the file's name decides.
    named = "\t" if is_tsv else ","
    separator = max(splits, key=lambda s: (len(headings.known(relation, splits[s])), len(splits[s]), s == named))
    return separator, splits[separator], headings.known(relation, splits[separator])


def find_header(path: Path, relation: Relation) -> Header:
    """The first line that names every required column. What stands above it is a title."""
    csv.field_size_limit(MAX_LINE_BYTES)
    required = {column.name for column in relation.columns if column.required}
    nearest: tuple[int, list[str]] = (1, [])
    offset = 0
    for number, line in enumerate(islice(lines(path), MAX_TITLE_LINES + 1), start=1):
        separator, cells, found = _split(line, relation, ".tsv" in path.name.lower())
        if required <= {name for name, _ in found}:
            header = Header(number, offset, separator, cells, headings.positions(path, relation, cells, number))
            _refuse_rows_above(path, header)
            return header
        if len(found) > len(headings.known(relation, nearest[1])):
            nearest = (number, cells)
        offset += len(line.encode())
    absent = required - {name for name, _ in headings.known(relation, nearest[1])}
    raise EvidenceError(path, "this required column is not in the header", nearest[0], min(absent))


def _refuse_rows_above(path: Path, header: Header) -> None:
    """A sorted file can have its header in the middle, and rows dropped as a title would hide lost work."""
    if (at := header.positions.get("work_id")) is None:
        return
    for number, line in enumerate(islice(lines(path), header.line - 1), start=1):
        cells = next(csv.reader([line], delimiter=header.separator), [])
        if (
            len(cells) == len(header.cells)
            and re.fullmatch(r"\S*\d\S*", cells[at].strip())
            and all(cell.strip() for cell in cells[:2])
        ):
            raise EvidenceError(path, f"looks like a row, but the header is below it, on line {header.line}", number)


def records(path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number, read strictly. Slow, and exact about where a file goes wrong."""
    reader = csv.reader(islice(lines(path), header.line, None), delimiter=header.separator, strict=True)
    number = header.line + 1
    try:
        for cells in reader:
            if len(cells) != len(header.cells) and any(cell.strip() for cell in cells):
                at = header.cells[min(len(cells), len(header.cells) - 1)].strip()
                problem = f"has {len(cells)} cells where the header has {len(header.cells)}"
                raise EvidenceError(path, f"{problem}. Is the file cut short, or a separator unquoted?", number, at)
            yield number, cells
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise EvidenceError(path, f"has a quote that is not closed properly ({error})", number) from None


def _open(stream: pa.NativeFile, width: int, parsing: arrow_csv.ParseOptions) -> pa.RecordBatchReader:
    names = [str(position) for position in range(width)]
    return arrow_csv.open_csv(
        stream,
        arrow_csv.ReadOptions(column_names=names, block_size=MAX_LINE_BYTES),
        parsing,
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _read(path: Path, offset: int, width: int, parsing: arrow_csv.ParseOptions) -> Iterator[pa.RecordBatch]:
    with pa.input_stream(str(path), compression="gzip" if _is_gzipped(path) else None) as stream:
        stream.read(offset)
        yield from _open(stream, width, parsing)


def json_lines(path: Path) -> Iterator[list[pa.Array]]:
    # JSON cannot hold a raw control character, so with this separator each line is one cell.
    for batch in _read(path, 0, 1, arrow_csv.ParseOptions(delimiter="\x1f", quote_char=False)):
        yield batch.columns


def delimited_columns(path: Path, relation: Relation) -> Iterator[list[pa.Array]]:
    """The relation's columns in its own order, trimmed, without empty rows."""
    header = find_header(path, relation)
    parsing = arrow_csv.ParseOptions(
        delimiter=header.separator,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip(f'{header.separator} \t"') else "skip",
    )
    quotes_checked = False
    for number, batch in enumerate(_read(path, header.offset, len(header.cells), parsing)):
        # Arrow forgives an unclosed quote, which would swallow the rows after it.
        if not quotes_checked and any(map(_has_line_break, batch.columns)):
            quotes_checked = all(records(path, header))
        cells = _without_empty_rows([_trimmed(column) for column in batch.slice(number == 0).columns])
        yield _in_order(relation, header, cells)


def pooled_columns(files: dict[int, Path], relation: Relation) -> Iterator[list[pa.Array]]:
    """As `delimited_columns`, with file numbers last. Tiny files of one shape are parsed together."""
    pools: dict[tuple[str, ...], tuple[Header, list[str], array[int]]] = {}
    for number, path in files.items():
        is_tiny = not _is_gzipped(path) and path.stat().st_size < _POOLED_BELOW_BYTES
        text = list(lines(path)) if is_tiny else []
        if not is_tiny or any('"' in line for line in text):  # Without quotes, a line is a row.
            yield from numbered(delimited_columns(path, relation), number)
            continue
        header = find_header(path, relation)
        _, rows, numbers = pools.setdefault((header.separator, *header.cells), (header, [], array("i")))
        for line in text[header.line :]:
            if line.replace(header.separator, "").strip():
                rows.append(line.rstrip("\r\n"))
                numbers.append(number)
    for header, rows, numbers in pools.values():
        if rows:
            text_of_all = pa.BufferReader("\n".join(rows).encode())
            parsing = arrow_csv.ParseOptions(delimiter=header.separator)
            [batch] = _open(text_of_all, len(header.cells), parsing).read_all().combine_chunks().to_batches()
            yield [*_in_order(relation, header, list(map(_trimmed, batch.columns))), _integers(numbers)]


def numbered(batches: Iterator[list[pa.Array]], number: int) -> Iterator[list[pa.Array]]:
    return ([*columns, _integers(array("i", [number]) * len(columns[0]))] for columns in batches)


def _integers(numbers: "array[int]") -> pa.Array:
    # pa.array() would import pandas where that is installed, which takes longer than a small load.
    return pa.Array.from_buffers(pa.int32(), len(numbers), [None, pa.py_buffer(numbers)])


def _in_order(relation: Relation, header: Header, cells: list[pa.Array]) -> list[pa.Array]:
    absent = pa.nulls(len(cells[0]), pa.string())
    return [cells[header.positions[c.name]] if c.name in header.positions else absent for c in relation.columns]


def _has_line_break(column: pa.Array) -> bool:
    text = column.buffers()[2].to_pybytes()
    return b"\n" in text or b"\r" in text


def _trimmed(column: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(column)
    if trimmed.equals(column):
        return column
    # After a space, Arrow takes a cell's quotes for part of it.
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(column, r'^\s+"(.*)"\s*$', r"\1"))


def _without_empty_rows(columns: list[pa.Array]) -> list[pa.Array]:
    is_filled = pc.max_element_wise(*map(pc.binary_length, columns)).cast(pa.bool_())
    return columns if is_filled.false_count == 0 else [column.filter(is_filled) for column in columns]
