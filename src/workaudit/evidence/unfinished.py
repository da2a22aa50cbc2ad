"""Whether a log's last line, which has no line end, may be half written or is just the last."""

import json
import re

from workaudit.evidence.headings import known
from workaudit.evidence.schema import Relation
from workaudit.evidence.text_headers import TextHeader, cells_of

_LINES_COMPARED = 1000


def may_be_cut(last: str, earlier: bytes, expected: Relation, header: TextHeader | None, is_growing: bool) -> bool:
    if not header and (not expected.patterns or last.startswith("{")):
        try:
            return not isinstance(json.loads(last), dict)
        except (ValueError, RecursionError):
            return True
    above = [line.strip() for line in earlier.decode().split("\n")[-_LINES_COMPARED:]]
    return is_growing or (_is_cut_row(last, above, expected, header) if header else _is_cut_text(last, above, expected))


def _is_cut_text(last: str, above: list[str], expected: Relation) -> bool:
    def matched(line: str) -> re.Match[str] | None:
        return next(filter(None, (re.search(pattern, line) for pattern in expected.patterns)), None)

    if not (match := matched(last)):
        return True
    records = [one.groupdict() for one in map(matched, above) if one]
    at_end = (name for name in match.groupdict() if match.end(name) == len(last))
    return any(_is_cut(match[name], [one[name] for one in records if one.get(name)], expected) for name in at_end)


def _is_cut_row(last: str, above: list[str], expected: Relation, header: TextHeader) -> bool:
    *some, cells = (cells_of(line, header.separator) for line in (*above, last))
    if len(cells) < len(header.cells) or (last.count('"') % 2 and re.search(f'(^|[{header.separator}])"', last)):
        return True
    ends = [row[-1].strip() for row in some if len(row) == len(header.cells) and row != header.cells]
    return (
        bool(known(expected, header.cells[-1:]))
        and not last.endswith('"')
        and _is_cut(cells[-1].strip(), ends, expected)
    )


def _is_cut(cell: str, others: list[str], expected: Relation) -> bool:
    """By the cells above it. The start of one id can be another id, so an id needs more than a usual look."""
    if not cell or re.match(r"\d{4}-|.*\d:\d|1\d{9}(\.\d*)?$", cell):
        shape, *shapes = (re.sub(r"\d", "0", text) for text in (cell, *others))
        return shape not in shapes and any(other.startswith(shape) for other in shapes)
    if not cell[-1].isdigit() and (cell in others or cell.lower() in expected.words):
        return any(other != cell and other.startswith(cell) for other in others)
    # After 9 comes 10, whose start is 1.
    may_be_longer = re.search(r"(?<!\d)10*$", cell) and any(re.search(r"(?<!\d)9\d*$", other) for other in others)
    return len(cell) < max(map(len, others), default=0) or bool(may_be_longer)
