"""A text file, a JSON document or a workbook as lines of text, within their limits."""

import codecs
import gzip
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from workaudit.errors import EvidenceError
from workaudit.evidence import workbooks
from workaudit.evidence.walk import file_format

MAX_LINE_BYTES = 8 * 2**20
MAX_ARRAY_BYTES = 256 * 2**20


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def opening(path: Path) -> bytes:
    """Empty only if the file is blank."""
    with _open(path) as stream:
        return stream.read(2**12).removeprefix(codecs.BOM_UTF8).strip() or stream.read(MAX_LINE_BYTES).strip()


def converted(path: Path) -> list[str] | None:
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
    if (rows := converted(path)) is not None:
        yield from rows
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
