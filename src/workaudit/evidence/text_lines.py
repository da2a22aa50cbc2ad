"""A text file, a JSON document or a workbook as lines of text, within their limits."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workaudit.errors import EvidenceError
from workaudit.evidence import headings, workbooks
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES, file_format, open_bytes, opening

MAX_ARRAY_BYTES = 256 * 2**20
_TOO_LONG = f"is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))")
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
    with io.BufferedReader(open_bytes(path)) as stream:
        try:
            first = next(_documents(stream.readline(MAX_ARRAY_BYTES).decode("utf-8-sig")))
        except (ValueError, RecursionError, StopIteration):
            return False
        return bool(_wrapped_at(first, expected, path.suffix == ".json" and not stream.read(2**12).strip()))


def lines(path: Path, expected: Relation, size: int | None = None) -> Iterator[str]:
    """Each line with its ending, and the first with its byte-order mark, so that lengths add up."""
    if (rows := converted(path, expected)) is not None:
        yield from rows
        return
    with io.TextIOWrapper(open_bytes(path, size), encoding="utf-8", errors="surrogateescape", newline="") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), ""), start=1):
            try:
                length = len(line.encode())
            except UnicodeEncodeError:
                raise EvidenceError(path, "is not UTF-8 text. Save it as UTF-8", number) from None
            if length > MAX_LINE_BYTES:
                raise EvidenceError(path, _TOO_LONG, number)
            yield line


def blocks(path: Path, expected: Relation, size: int | None = None) -> Iterator[bytes]:
    """The same lines, many at a time, with only a line feed between them."""
    if (rows := converted(path, expected)) is not None:
        yield from (_tidied("".join(rows[at : at + 10_000]).encode(), False) for at in range(0, len(rows), 10_000))
        return
    rest, number = b"", 0
    with open_bytes(path, size) as stream:
        for chunk in iter(lambda: stream.read(MAX_LINE_BYTES // 4), b""):
            # After copytruncate, a writer that does not append leaves a hole where the old lines were.
            chunk = rest + chunk if rest else chunk.lstrip(b"\0")
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if len(rest := chunk[end:]) > MAX_LINE_BYTES:
                raise EvidenceError(path, _TOO_LONG, number + 1)
            if end:
                yield (block := _tidied(chunk[:end], expected.is_log))
                number += block.count(b"\n") + 1
    if rest:
        yield _tidied(rest, expected.is_log)


def _tidied(block: bytes, is_log: bool) -> bytes:
    """A log also holds whatever programs printed. Half of a surrogate pair stays, as the text of its escape."""
    if not block.isascii():
        block = block.removeprefix(b"\xef\xbb\xbf").replace(b"\n\xef\xbb\xbf", b"\n")
        block = block.decode(errors="surrogateescape").encode(errors="backslashreplace") if is_log else block
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if is_log and (b"\x1b" in block or b"\0" in block):
        block = re.sub(rb"\x1b\[[\d;]*m|(?m:^\0+)", b"", block)
    if b"\\" in block and (b"\\ud" in block or b"\\uD" in block):
        block = _ESCAPE.sub(lambda escape: b"\\" * bool(escape[1]) + escape[0], block)
    return block.removesuffix(b"\n")


def numbered(path: Path, expected: Relation) -> Iterator[tuple[int, str]]:
    """The lines of `blocks`, to find where one is."""
    for number, line in enumerate((line for block in blocks(path, expected) for line in block.split(b"\n")), start=1):
        try:
            yield number, line.decode().strip()
        except UnicodeDecodeError:
            raise EvidenceError(path, "is not UTF-8 text. Save it as UTF-8", number) from None
