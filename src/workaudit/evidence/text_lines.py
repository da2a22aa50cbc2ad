"""A text file, a JSON document or a workbook as lines of text, within their limits."""

import json
import re
from collections.abc import Iterable, Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

from workaudit.errors import EvidenceError
from workaudit.evidence import headings, workbooks
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES, NOT_UTF8, file_format, open_bytes, opening, refuse_unless_text

MAX_ARRAY_BYTES = 256 * 2**20
_BLOCK = 2**18
_LOOKS = str.maketrans("", "", ' \t"\\')
_SPACE = re.compile(r"\s*")


def converted(path: Path, expected: Relation) -> list[str] | None:
    """A workbook or a JSON document as lines of text, one for each of its rows."""
    if path.suffix.lower() == ".xlsx":
        return workbooks.as_csv_lines(path)
    if not is_document(path, expected):
        return None
    with open_bytes(path) as stream:
        if len(data := stream.read(MAX_ARRAY_BYTES + 1)) > MAX_ARRAY_BYTES:
            raise EvidenceError(path, f"is a JSON array of over {MAX_ARRAY_BYTES >> 20} MiB. Write JSON Lines")
    try:
        documents = list(_documents(data.decode("utf-8-sig")))
    except (ValueError, RecursionError) as error:
        raise EvidenceError(path, f"is not valid JSON: {error}") from None
    places = [expected.rows] if expected.rows else _wrapped_at(documents[0], expected, len(documents) == 1)
    if len(places) > 1:
        raise EvidenceError(path, f"holds several lists: {', '.join(places)}. Name one, as in `rows: {places[0]}`")
    for place in places:
        if any(place not in dict(_lists(page)) for page in documents):
            raise EvidenceError(path, f'has no list of objects at "{place}"')
        documents = [dict(_lists(page))[place] for page in documents]
    return [f"{json.dumps(row)}\n" for some in documents for row in (some if isinstance(some, list) else [some])]


def _documents(text: str) -> Iterator[Any]:
    """An API's pages are often saved one after another."""
    at = 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        document, at = json.JSONDecoder().raw_decode(text, space.end())
        yield document


def _lists(document: Any, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield prefix + key, value
        yield from _lists(value, f"{prefix}{key}.")


def _wrapped_at(document: Any, expected: Relation, is_alone: bool) -> list[str]:
    """Its lists of rows. None, if it is more like a row itself than their items are."""
    if not (lists := {place: items for place, items in _lists(document) if items}):
        return []
    own, *inner = (len(headings.known(expected, row)) for row in (document, *(items[0] for items in lists.values())))
    return list(lists) if max(inner) > max(own, 1) or (is_alone and own < 2) else []


def is_document(path: Path, expected: Relation) -> bool:
    if expected.patterns or expected.header or file_format(path) != "jsonl":
        return False
    if expected.rows or re.match(rb"\[\s*[{\]]|\{[ \r]*\n", start := opening(path)):
        return True
    if not re.match(rb'\{.*?":\s*\[\s*\{', start):
        return False
    with open_bytes(path) as stream:
        try:
            first = next(_documents(stream.readline(MAX_ARRAY_BYTES).decode("utf-8-sig")))
        except (ValueError, RecursionError, StopIteration):
            return False
        return bool(_wrapped_at(first, expected, path.suffix == ".json" and not stream.read(2**12).strip()))


def blocks(path: Path, expected: Relation, start: int = 0, skip: int = 0) -> Iterator[bytes]:
    """Many lines at a time, from the byte `start`, less the first `skip`. Only the very last may lack its line feed."""
    if (rows := converted(path, expected)) is not None:
        yield from ("".join(rows[at : at + 10_000]).encode() for at in range(skip, len(rows), 10_000))
        return
    if expected.is_log:
        refuse_unless_text(path)

    def fault(problem: str, done: int, above: str) -> EvidenceError:
        earlier = sum(block.count(b"\n") for block in islice(blocks(path, expected, start, skip), done))
        return EvidenceError(path, problem, skip + earlier + above.count("\n") + 1)

    # A log also holds whatever programs printed.
    with TextIOWrapper(open_bytes(path), "utf-8", "backslashreplace" if expected.is_log else "surrogateescape") as text:
        if start:
            text.seek(start)
        for _ in range(skip):
            text.readline(MAX_LINE_BYTES)
        # After copytruncate, a writer that does not append leaves a hole where the old lines were.
        for done, some in enumerate(filter(None, (one.lstrip("\0") for one in iter(lambda: text.read(_BLOCK), "")))):
            some = (some + text.readline(MAX_LINE_BYTES)).removeprefix("\ufeff").replace("\n\ufeff", "\n")
            if expected.is_log and ("\x1b" in some or "\0" in some):
                some = re.sub(r"\x1b\[[\d;]*m|(?m:^\0+)", "", some)
            try:
                block = some.encode()
            except UnicodeEncodeError as error:
                raise fault(NOT_UTF8, done, some[: error.start]) from None
            if len(block) - block.rfind(b"\n", 0, -1) > MAX_LINE_BYTES:
                raise fault(f"is longer than the limit of {MAX_LINE_BYTES >> 20} MiB", done, some[:-1])
            yield block
            if not block.endswith(b"\n"):
                return  # What a writer adds now would pass for a line of its own.


def lines(path: Path, expected: Relation) -> Iterator[str]:
    """The same, one by one. A workbook's row is one, whatever its cells hold."""
    rows = converted(path, expected)
    yield from (line.decode() for some in blocks(path, expected) for line in BytesIO(some)) if rows is None else rows


def number_of(path: Path, expected: Relation, rows: Iterable[str]) -> int | None:
    """The line on which the first of these rows begins. They may have lost their quotes and spaces."""

    def look(row: str) -> str:
        return row.partition("\n")[0].translate(_LOOKS)[:1000]

    wanted = set(map(look, rows))
    return next((n for n, line in enumerate(lines(path, expected), start=1) if look(line) in wanted), None)
