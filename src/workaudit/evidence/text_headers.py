"""Find the header of delimited text, below any title, and its separator."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, islice
from pathlib import Path

from workaudit.errors import EvidenceError
from workaudit.evidence import headings
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES
from workaudit.evidence.text_lines import lines

MAX_TITLE_LINES = 100
_MAX_WRAPS = 20
_SEPARATORS = ",;\t|"
_UNIT = re.compile(r"(?i)|\W|[(\[]\D+[)\]]|[mµun]?s|sec(ond)?s?|min(ute)?s?|h|hours|days|utc|[kmg]i?b|usd|eur")


@dataclass(frozen=True)
class TextHeader(headings.Header):
    # Its last line.
    line: int = 1
    separator: str = ","
    title_lines: int = 0


def cells_of(row: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(row, newline=""), delimiter=separator), [])


def _wrapped(some: list[str]) -> list[str]:
    """The lines of the first row, which are several where a heading has a line break."""
    quotes = accumulate(line.count('"') for line in some)
    return some[: next((at for at, count in enumerate(quotes, start=1) if count % 2 == 0), 1)]


@lru_cache(maxsize=16)  # Thousands of folders have the same header.
def _split(line: str, relation: Relation, is_tsv: bool) -> tuple[str, list[str], set[str]]:
    """The separator that finds most of the relation's columns in a line, its cells, and those columns."""
    splits = {s: cells_of(line, s) for s in _SEPARATORS}
    # With one column there is no separator to see, and the file's name decides.
    named = "\t" if is_tsv else ","
    separator = max(splits, key=lambda s: (len(headings.known(relation, splits[s])), len(splits[s]), s == named))
    return separator, splits[separator], {name for name, _ in headings.known(relation, splits[separator])}


def find_header(path: Path, expected: Relation, seen: Sequence[str] = ()) -> TextHeader:
    """The first line that names every required column, or else the one that comes nearest. Above it is a title.

    `seen` is the header of the part before, which ends the search too.
    """
    csv.field_size_limit(2 * MAX_LINE_BYTES)
    first = list(islice(lines(path, expected), MAX_TITLE_LINES + _MAX_WRAPS))
    if width := len(expected.header):
        misfits = {s: sum(abs(len(cells_of(line, s)) - width) for line in first) for s in _SEPARATORS}
        return TextHeader(path, list(expected.header), 0, min(misfits, key=misfits.__getitem__))
    required = {column.name for column in expected.columns if column.required}
    header, most, start = TextHeader(path, []), (0, 0), 1
    for number in range(1, len(first[: MAX_TITLE_LINES + 1]) + 1):
        row = _wrapped(first[number - 1 : number + _MAX_WRAPS])
        separator, cells, found = _split("".join(row), expected, ".tsv" in path.name.lower())
        is_complete = (bool(found) and required <= found) or (len(found) > 1 and cells == seen)
        if is_complete or (len(found), len(cells)) > most:
            titles = sum(bool(title.strip("\n")) for title in first[: number - 1])
            # A stray quote, as in 5" disk, wraps nothing.
            last = number + sum(cell.count("\n") for cell in cells) * (len(row) > 1)
            header = TextHeader(path, cells, last, separator, titles)
            most, start = (len(found), len(cells)), number
        if is_complete:
            break
    at = dict(headings.known(expected, header.cells)).get("work_id", 0)
    _refuse_if_rows_are_hidden(header, first[: start - 1], at)
    below = [cell.strip() for line in first[header.line :][:1] for cell in cells_of(line, header.separator)]
    if len(below) == len(header.cells) and any(below) and not below[at] and all(map(_UNIT.fullmatch, below)):
        return replace(header, line=header.line + 1, title_lines=header.title_lines + 1)
    return header


def _refuse_if_rows_are_hidden(header: TextHeader, above: list[str], id_at: int) -> None:
    """Rows that pass for a heading, or for a title as in a sorted file, would hide lost work."""
    path, start = header.path, len(above) + 1
    if header.line > start and any(header.separator in cell for cell in header.cells if "\n" in cell):
        raise EvidenceError(path, "has a quote that is not closed on its line", start)
    for number, line in enumerate(above, start=1):
        cells = cells_of(line, header.separator)
        is_filled = len(cells) == len(header.cells) and all(cell.strip() for cell in cells[:2])
        if is_filled and re.fullmatch(r"\S*\d\S*", cells[id_at].strip()):
            raise EvidenceError(path, f"looks like a row, but the header is below it, on line {start}", number)
