"""Stream delimited text, JSON and workbooks as Arrow batches of text.

DuckDB's own CSV reader will not do. It takes a gzip file that was cut short for whole, and it either gives up on
mixed line ends or lets an unclosed quote swallow rows.
"""

import codecs
import csv
import gzip
import io
import json
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from workaudit.errors import EvidenceError
from workaudit.evidence import headings, workbooks
from workaudit.evidence.schema import Relation
from workaudit.evidence.walk import file_format

MAX_LINE_BYTES = 8 * 2**20
MAX_ARRAY_BYTES = 256 * 2**20
MAX_TITLE_LINES = 100
TITLE, FILLER = "above the header", "blank, ruled, a total or a repeated header"
_MAX_WRAPS = 20
_POOLED_BELOW_BYTES = 4096
_SEPARATORS = ",;\t|"
_LINE_END = re.compile(r"\r\n?|\n")
# What psql, mysql and sqlcmd print around rows: ----+----, (3 rows), 3 rows in set. And a code fence.
_FILLER = r"|```|[-+=: ]*---[-+=: ]*|\(\d+ [^\d()]+\)|\d+ rows? (in set|selected).*"
# A spreadsheet's row of sums. No time is so short a number, so it cannot be a record of work called Total.
_TOTAL = r"(Grand |GRAND )?(Totals?|TOTALS?|Sum|SUM):?"
_SUM = r"(-?(\d{1,7}|\d{1,3}([,.\pZ]\d{3})+)([.,]\d+)?)?"

Batches = Iterator[list[pa.Array]]


@dataclass(frozen=True)
class TextHeader(headings.Header):
    # Its last line, and its first byte.
    line: int = 1
    offset: int = 0
    separator: str = ","
    title_lines: int = 0


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def opening(path: Path) -> bytes:
    """Empty only if the file is blank."""
    with _open(path) as stream:
        return stream.read(2**12).removeprefix(codecs.BOM_UTF8).strip() or stream.read(MAX_LINE_BYTES).strip()


def _converted(path: Path) -> list[str] | None:
    """A workbook or a JSON document as lines of text, one for each of its rows."""
    if path.suffix.lower() == ".xlsx":
        return workbooks.as_csv_lines(path)
    if file_format(path) != "jsonl" or not re.match(rb"\[|\{[ \r]*\n", opening(path)):
        return None
    with _open(path) as stream:
        if len(text := stream.read(MAX_ARRAY_BYTES + 1)) > MAX_ARRAY_BYTES:
            raise EvidenceError(path, f"is a JSON array of over {MAX_ARRAY_BYTES >> 20} MiB. Write JSON Lines")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise EvidenceError(path, f"is not valid JSON: {error}") from None
    return [f"{json.dumps(row)}\n" for row in (document if isinstance(document, list) else [document])]


def lines(path: Path) -> Iterator[str]:
    """Each line with its ending, and the first with its byte-order mark, so that lengths add up."""
    if (converted := _converted(path)) is not None:
        yield from converted
        return
    with io.TextIOWrapper(_open(path), encoding="utf-8", errors="surrogateescape", newline="") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), ""), start=1):
            try:
                size = len(line.encode())
            except UnicodeEncodeError:
                raise EvidenceError(path, "is not UTF-8 text. Save it as UTF-8", number) from None
            if size > MAX_LINE_BYTES:
                raise EvidenceError(path, f"is longer than the limit of {MAX_LINE_BYTES >> 20} MiB", number)
            yield line


def _cells(row: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(row.lstrip("\ufeff"), newline=""), delimiter=separator), [])


def _wrapped(path: Path, number: int) -> list[str]:
    """The lines of the row that begins here with an open quote, as where a heading has a line break."""
    some = list(islice(lines(path), number - 1, number + _MAX_WRAPS))
    quotes = accumulate(line.count('"') for line in some)
    return some[: next((at for at, count in enumerate(quotes, start=1) if count % 2 == 0), 1)]


@lru_cache(maxsize=16)  # Thousands of folders have the same header.
def _split(line: str, relation: Relation, is_tsv: bool) -> tuple[str, list[str], set[str]]:
    """The separator that finds most of the relation's columns in a line, its cells, and those columns."""
    splits = {s: _cells(line, s) for s in _SEPARATORS}
    # With one column there is no separator to see, and the file's name decides.
    named = "\t" if is_tsv else ","
    separator = max(splits, key=lambda s: (len(headings.known(relation, splits[s])), len(splits[s]), s == named))
    return separator, splits[separator], {name for name, _ in headings.known(relation, splits[separator])}


def find_header(path: Path, expected: Relation, seen: Sequence[str] = ()) -> TextHeader:
    """The first line that names every required column, or else the one that comes nearest. Above it is a title.

    `seen` is the header of the part before, which ends the search too.
    """
    csv.field_size_limit(MAX_LINE_BYTES)
    if expected.header:
        first, width = list(islice(lines(path), MAX_TITLE_LINES)), len(expected.header)
        misfits = {s: sum(abs(len(_cells(line, s)) - width) for line in first) for s in _SEPARATORS}
        return TextHeader(path, list(expected.header), 0, 0, min(misfits, key=misfits.__getitem__))
    required = {column.name for column in expected.columns if column.required}
    above: list[str] = []
    header, most, offset, start = TextHeader(path, []), (0, 0), 0, 1
    for number, line in enumerate(islice(lines(path), MAX_TITLE_LINES + 1), start=1):
        row = _wrapped(path, number) if line.count('"') % 2 else [line]
        separator, cells, found = _split("".join(row), expected, ".tsv" in path.name.lower())
        is_complete = (bool(found) and required <= found) or (len(found) > 1 and cells == seen)
        if is_complete or (len(found), len(cells)) > most:
            titles = sum(bool(title.strip("\ufeff\r\n")) for title in above)
            # A stray quote, as in 5" disk, wraps nothing.
            last = number + sum(len(_LINE_END.findall(cell)) for cell in cells) * (len(row) > 1)
            header = TextHeader(path, cells, last, offset, separator, titles)
            most, start = (len(found), len(cells)), number
        if is_complete:
            break
        above.append(line)
        offset += len(line.encode())
    _refuse_if_rows_are_hidden(header, above[: start - 1], expected)
    return header


def _refuse_if_rows_are_hidden(header: TextHeader, above: list[str], expected: Relation) -> None:
    """Rows that pass for a heading, or for a title as in a sorted file, would hide lost work."""
    path, start = header.path, len(above) + 1
    if header.line > start and any(header.separator in cell for cell in header.cells if _LINE_END.search(cell)):
        raise EvidenceError(path, "has a quote that is not closed on its line", start)
    at = dict(headings.known(expected, header.cells)).get("work_id", 0)
    for number, line in enumerate(above, start=1):
        cells = _cells(line, header.separator)
        is_filled = len(cells) == len(header.cells) and all(cell.strip() for cell in cells[:2])
        if is_filled and re.fullmatch(r"\S*\d\S*", cells[at].strip()):
            raise EvidenceError(path, f"looks like a row, but the header is below it, on line {start}", number)


def _is_filler(cells: list[str]) -> bool:
    return all(re.fullmatch(_FILLER, cell.strip().strip('"')) for cell in cells)


def records(header: TextHeader) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number, read strictly. Slow, and exact about where a file goes wrong."""
    path, number = header.path, header.line + 1
    reader = csv.reader(islice(lines(path), header.line, None), delimiter=header.separator, strict=True)
    try:
        for cells in reader:
            if not _is_filler(cells):
                if len(cells) != len(header.cells):
                    at = header.cells[min(len(cells), len(header.cells) - 1)].strip()
                    problem = f"has {len(cells)} cells where the header has {len(header.cells)}"
                    raise EvidenceError(path, f"{problem}. Is the file cut short, or a separator unquoted?", number, at)
                yield number, cells
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise EvidenceError(path, f"has a quote that is not closed properly ({error})", number) from None


def _parse(source: Path | list[str], offset: int, width: int, **parsing: Any) -> pa.RecordBatchReader:
    names = [str(position) for position in range(width)]
    if isinstance(source, list):
        stream = pa.BufferReader("".join(source).encode())
    else:
        stream = pa.input_stream(str(source), compression="gzip" if source.suffix.lower() == ".gz" else None)
    stream.read(offset)
    return arrow_csv.open_csv(
        stream,
        arrow_csv.ReadOptions(column_names=names, block_size=MAX_LINE_BYTES),
        arrow_csv.ParseOptions(**parsing),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def json_lines(files: dict[int, Path]) -> Batches:
    """Each line, and its file's number."""
    for number, path in files.items():
        if (converted := _converted(path)) != []:
            # JSON cannot hold a raw control character, so with this separator each line is one cell.
            for batch in _parse(converted or path, 0, 1, delimiter="\x1f", quote_char=False):
                yield [*batch.columns, _integers(array("i", [number]) * len(batch))]


def delimited_rows(files: dict[int, TextHeader], left_out: Counter[str]) -> Batches:
    """The trimmed cells of files that have one header, and their file's number. It counts what is no row."""
    left_out.clear()
    left_out[TITLE] = sum(header.title_lines for header in files.values())
    first = next(iter(files.values()))
    width, separator = len(first.cells), first.separator

    def on_ragged_row(row: Any) -> str:
        left_out[FILLER] += 1
        return "skip" if _is_filler(row.text.split(separator)) else "error"

    def cleaned(batch: pa.RecordBatch, numbers: "array[int]") -> list[pa.Array]:
        columns = _without_filler([*map(_trimmed, batch.columns), _integers(numbers)], first.cells)
        left_out[FILLER] += len(batch) - len(columns[0])
        return columns

    pooled: list[str] = []
    numbers = array("i")
    parsing = {"delimiter": separator, "newlines_in_values": True, "invalid_row_handler": on_ragged_row}
    for number, header in files.items():
        is_plain = header.line > 0 and header.path.suffix.lower() != ".gz"
        is_tiny = is_plain and header.path.stat().st_size < _POOLED_BELOW_BYTES
        rows = [line.rstrip("\r\n") for line in islice(lines(header.path), header.line, None)] if is_tiny else []
        # Tiny files are parsed together, if it is plain that each of their lines is a row.
        if is_tiny and all(row and '"' not in row and row.count(separator) == width - 1 for row in rows):
            pooled += (f"{row}\n" for row in rows)
            numbers.extend([number] * len(rows))
            continue
        quotes_checked = False
        for at, batch in enumerate(_parse(_converted(header.path) or header.path, header.offset, width, **parsing)):
            # Arrow forgives an unclosed quote, which would swallow the rows after it.
            if not quotes_checked and any(map(_has_line_break, batch.columns)):
                quotes_checked = all(records(header))
            batch = batch.slice(at == 0 and header.line > 0)
            yield cleaned(batch, array("i", [number]) * len(batch))
    if pooled:
        [batch] = _parse(pooled, 0, width, **parsing).read_all().combine_chunks().to_batches()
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
    kinds = [[f'{_FILLER}|\ufeff?"?\\Q{heading.strip()}\\E"?' for heading in header]]
    if headings.plain(header[0]).endswith("id"):
        kinds.append([_TOTAL, *[_SUM] * (len(header) - 1)])
    if _matching(columns, ["|".join(patterns[0] for patterns in kinds)]).true_count:
        for patterns in kinds:
            if (is_filler := _matching(columns, patterns)).true_count:
                columns = [column.filter(pc.invert(is_filler)) for column in columns]
    return columns


def _matching(columns: list[pa.Array], patterns: list[str]) -> pa.Array:
    """Whether each row's first cells match these patterns."""
    every = pc.match_substring_regex(columns[0], f"^({patterns[0]})$")
    for column, pattern in zip(columns[1:], patterns[1:], strict=False):
        if every.true_count:
            every = pc.and_(every, pc.match_substring_regex(column, f"^({pattern})$"))
    return every
