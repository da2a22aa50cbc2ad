"""Stream delimited text, JSON and workbooks as Arrow batches of text.

DuckDB's own CSV reader will not do. It takes a gzip or zstd file that was cut short for whole, with nothing in its
reject table, and it either gives up on mixed line ends or lets an unclosed quote swallow rows.
"""

import csv
import json
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from workaudit.errors import EvidenceError
from workaudit.evidence import headings
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES, codec_of, open_bytes
from workaudit.evidence.text_headers import TextHeader
from workaudit.evidence.text_lines import blocks, converted, lines

TITLE, FILLER = "above the header", "blank, ruled, a total or a repeated header"
_POOLED_BELOW_BYTES = 4096
# What psql, mysql and sqlcmd print around rows: ----+----, (3 rows), 3 rows in set. And a code fence.
_FILLER = r"|```|[-+=: ]*---[-+=: ]*|\(\d+ [^\d()]+\)|\d+ rows? (in set|selected).*"
# A spreadsheet's row of sums. No time is so short a number.
_TOTAL = r"(Grand |GRAND )?(Totals?|TOTALS?|Sum|SUM):?"
_SUM = r"(-?(\d{1,7}|\d{1,3}([,.\pZ]\d{3})+)([.,]\d+)?)?"

Batches = Iterator[list[pa.Array]]


def _is_filler(cells: list[str]) -> bool:
    return all(re.fullmatch(_FILLER, cell.strip().strip('"')) for cell in cells)


def records(header: TextHeader, expected: Relation) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number, read strictly. Slow, and exact about where a file goes wrong."""
    path, number = header.path, header.line + 1
    body = islice(lines(path, expected, header.size), header.line, None)
    reader = csv.reader(body, delimiter=header.separator, strict=True)
    try:
        for cells in reader:
            if not _is_filler(cells) and not (expected.is_log and len(cells) != len(header.cells)):
                if len(cells) != len(header.cells):
                    at = header.cells[min(len(cells), len(header.cells) - 1)].strip()
                    problem = f"has {len(cells)} cells where the header has {len(header.cells)}"
                    raise EvidenceError(path, f"{problem}. Is the file cut short, or a separator unquoted?", number, at)
                yield number, cells
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise EvidenceError(path, f"has a quote that is not closed properly ({error})", number) from None


def line_rows(files: dict[int, Path], expected: Relation, sizes: dict[int, int | None]) -> Batches:
    """Each line, and its file's number."""
    for number, path in files.items():
        for block in blocks(path, expected, sizes.get(number)):
            yield [column := split(block), _integers(array("i", [number]) * len(column))]


def split(block: bytes) -> pa.Array:
    offsets = pa.py_buffer(array("i", [0, len(block)]))
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
    return pc.ascii_trim_whitespace(pc.split_pattern(whole, b"\n").flatten().cast(pa.string()))


def delimited_rows(files: dict[int, TextHeader], expected: Relation, left_out: Counter[str]) -> Batches:
    """The trimmed cells of files that have one header, and their file's number. It counts what is no row.

    The column between them is null, but for a line of a log that has too few or too many cells.
    """
    left_out[TITLE], left_out[FILLER] = sum(header.title_lines for header in files.values()), 0
    first = next(iter(files.values()))
    width, separator = len(first.cells), first.separator
    ragged: list[str] = []

    def on_ragged_row(row: Any) -> str:
        if _is_filler(row.text.split(separator)):
            left_out[FILLER] += 1
        elif expected.is_log:
            ragged.append(row.text)
        else:
            return "error"
        return "skip"

    def parsed(stream: pa.NativeFile) -> pa.RecordBatchReader:
        names = [str(position) for position in range(width)]
        return arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(column_names=names, block_size=MAX_LINE_BYTES),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged_row),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def cleaned(batch: pa.RecordBatch, numbers: "array[int]") -> list[pa.Array]:
        columns = _without_filler([*map(_trimmed, batch.columns), _integers(numbers)], first.cells)
        if headings.plain(first.cells[0]).endswith("id"):
            columns = _without_totals(columns, first.cells)
        left_out[FILLER] += len(batch) - len(columns[0])
        return [*columns[:-1], pa.nulls(len(columns[0]), pa.string()), columns[-1]]

    pooled: list[str] = []
    numbers = array("i")
    for number, header in files.items():
        path = header.path
        is_tiny = header.line > 0 and path.stat().st_size < _POOLED_BELOW_BYTES and not codec_of(path)
        body = islice(lines(path, expected, header.size), header.line, None) if is_tiny else ()
        rows = [line.rstrip("\r\n") for line in body]
        # Tiny files are parsed together, if it is plain that each of their lines is a row.
        if is_tiny and all(row and '"' not in row and row.count(separator) == width - 1 for row in rows):
            pooled += (f"{row}\n" for row in rows)
            numbers.extend([number] * len(rows))
            continue
        text = converted(path, expected)
        stream = pa.BufferReader("".join(text).encode()) if text else open_bytes(path, header.size)
        stream.read(header.offset)
        quotes_checked = False
        for at, batch in enumerate(parsed(stream)):
            # Arrow forgives an unclosed quote, which would swallow the rows after it.
            if not quotes_checked and any(map(_has_line_break, batch.columns)):
                quotes_checked = all(records(header, expected))
            batch = batch.slice(at == 0 and header.line > 0)
            yield cleaned(batch, array("i", [number]) * len(batch))
        if ragged:
            others = split("\n".join(ragged).encode())
            yield [*[pa.nulls(len(others), pa.string())] * width, others, _integers(array("i", [number]) * len(others))]
            ragged.clear()
    if pooled:
        [batch] = parsed(pa.BufferReader("".join(pooled).encode())).read_all().combine_chunks().to_batches()
        yield cleaned(batch, numbers)


def _integers(numbers: "array[int]") -> pa.Array:
    # pa.array() would import pandas where that is installed, which takes longer than a small load.
    return pa.Array.from_buffers(pa.int32(), len(numbers), [None, pa.py_buffer(numbers)])


def _has_line_break(column: pa.Array) -> bool:
    text = column.buffers()[2].to_pybytes()
    return b"\n" in text or b"\r" in text


def _trimmed(column: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(column)
    if trimmed.equals(column):
        return column
    # After a space, Arrow takes a cell's quotes for part of it.
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(column, r'^\s+"(.*)"\s*$', r"\1"))


def _without_filler(columns: list[pa.Array], header: list[str]) -> list[pa.Array]:
    is_filler = _matching(columns, [f'{_FILLER}|\ufeff?"?\\Q{heading.strip()}\\E"?' for heading in header])
    return [column.filter(pc.invert(is_filler)) for column in columns] if is_filler.true_count else columns


def _without_totals(columns: list[pa.Array], header: list[str]) -> list[pa.Array]:
    """Work may be called Total too, so a row of sums must have a count for a time, or lack what every record has."""
    is_total = _matching(columns, [_TOTAL, *[_SUM] * (len(columns) - 2)])
    if not is_total.true_count:
        return columns
    others = [column.filter(pc.invert(is_total)) for column in columns]
    for heading, column, other in zip(header[1:], columns[1:], others[1:], strict=False):
        is_counted = headings.plain(heading).endswith(("edat", "time")) and all(column.filter(is_total).to_pylist())
        if is_counted or (len(other) and not _matching([other], [_SUM]).true_count):
            return others
    problem = "may be a row of sums, or an id. Delete the row; or, if it is an id, write JSON Lines or Parquet"
    name = columns[0].filter(is_total)[0].as_py()
    # Only an error's text comes back through DuckDB.
    raise ValueError(f"workaudit cell {json.dumps([header[0].strip(), name, problem])}")


def _matching(columns: list[pa.Array], patterns: list[str]) -> pa.Array:
    """Whether each row's first cells match these patterns."""
    every = pc.match_substring_regex(columns[0], f"^({patterns[0]})$")
    for column, pattern in zip(columns[1:], patterns[1:], strict=False):
        if every.true_count:
            every = pc.and_(every, pc.match_substring_regex(column, f"^({pattern})$"))
    return every


@dataclass
class _Stream:
    """Text files as one Arrow stream, which starts again each time DuckDB asks for it."""

    schema: pa.Schema
    read: Callable[[], Batches]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        batches = (pa.RecordBatch.from_arrays(columns, schema=self.schema) for columns in self.read())
        return pa.RecordBatchReader.from_batches(self.schema, batches).__arrow_c_stream__(requested_schema)


def register(
    db: duckdb.DuckDBPyConnection,
    expected: Relation,
    number: int,
    names: list[str],
    read: Callable[[], Batches],
) -> str:
    schema = pa.schema([*((name, pa.string()) for name in names), ("file_number", pa.int32())])
    db.register(view := f"text_of_{headings.plain(expected.name)}_{number}", _Stream(schema, read))
    return view
