"""Where the whole lines of a log end. A last line with no line end may be half written, or just the last."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from workaudit.evidence.headings import known
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES, codec_of

UNFINISHED = "an unfinished last line, which waits for the next audit"


def whole_size(path: Path, is_whole: Callable[[str, list[str]], bool], left_out: Counter[str]) -> int | None:
    """Every pass over the file stops there, so that none meets a line which was begun later."""
    if codec_of(path) or path.suffix.lower() == ".xlsx":
        return None
    with path.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(max(0, size - 1))
        if file.read(1) in b"\r\n":
            return size
        start = file.seek(max(0, size - MAX_LINE_BYTES))
        *earlier, last = file.read(size - start).splitlines() or [b""]
    text, *before = (line.decode(errors="replace").strip("\0\ufeff ") for line in (last, *earlier[-1000:]))
    if len(last) >= MAX_LINE_BYTES or not text.strip() or is_whole(text, before):
        return size
    left_out[UNFINISHED] += 1
    return size - len(last)


def is_whole_line(expected: Relation, last: str, earlier: list[str]) -> bool:
    if not expected.patterns or last.startswith("{"):
        try:
            return isinstance(json.loads(last), dict)
        except (ValueError, RecursionError):
            return False
    records = [line for line in (*earlier, last) if any(re.search(pattern, line) for pattern in expected.patterns)]
    ends = [word for line in records for word in line.split()[-1:]]
    return records[-1:] == [last] and not expected.is_live and not _is_cut(ends[-1], ends[:-1])


def is_whole_row(expected: Relation, header: list[str], separator: str, last: str, earlier: list[str]) -> bool:
    *some, cells = (next(csv.reader([line], delimiter=separator), []) for line in (*earlier, last))
    if not earlier or cells == header:
        return True
    is_open = last.count('"') % 2 and re.search(f'(^|[{separator}])"', last)
    if expected.is_live or len(cells) < len(header) or is_open:
        return False
    ends = [row[-1] for row in some if len(row) == len(header) and row != header]
    return last.endswith('"') or not known(expected, header[-1:]) or not _is_cut(cells[-1], ends)


def _is_cut(cell: str, others: list[str]) -> bool:
    """Whether it looks like none of the cells above it, but like the start of one."""
    shape, *shapes = (re.sub(r"\d", "0", text.strip()) for text in (cell, *others))
    lengths = {len(other) for other in shapes}
    is_short = len(lengths) == 1 and len(set(shapes)) > 1 and min(lengths) > max(len(shape), 15)  # As a UUID would be.
    return shape not in shapes and (is_short or any(other.startswith(shape) for other in shapes))
