"""The new end of a text file that grows. A mark says how long the part was that an audit stored, and what it held."""

import hashlib
import os
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from workaudit.evidence import text_headers, text_lines
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES, codec_of, file_format

# A smaller file takes less time to read than an audit takes to start.
FROM_BYTES = 2**20
MOST_MARKS = 8


class Tails:
    """A mark knows a file by its bytes, so it follows a rotation, and fits no file that was changed."""

    def __init__(self, expected: Relation, salt: str, marks: Sequence[str], folder: Path) -> None:
        self._expected, self._salt, self._old, self._folder = expected, salt, marks, folder
        self._new: dict[Path, tuple[int, int, str]] = {}

    def of(self, path: Path) -> Path | None:
        """A copy with only the header and the new lines. If it is all new, the file itself; if none is, None."""
        if not self._may_grow(path):
            return path
        with path.open("rb") as file:
            stat = os.fstat(file.fileno())
            start = file.seek(max(0, stat.st_size - MAX_LINE_BYTES))
            end = start + file.read(stat.st_size - start).rfind(b"\n") + 1
            if end == start:  # Its lines end in some other way.
                return path
            known, digest = file.seek(0), hashlib.sha256(self._salt.encode(errors="backslashreplace"))
            for length in sorted({end, *(n for mark in self._old if (n := int(mark.partition(":")[0])) < end)}):
                while block := file.read(min(length - file.tell(), MAX_LINE_BYTES)):
                    digest.update(block)
                if (mark := f"{length}:{digest.hexdigest()[:16]}") in self._old:
                    known = length
            self._new[path] = stat.st_ino, end, mark
            if known in (0, stat.st_size):
                return None if known else path
            (copy := self._folder / str(len(self._new)) / path.name).parent.mkdir()
            file.seek(known)
            with copy.open("wb") as tail:
                tail.write(self._header(path))
                tail.writelines(iter(lambda: file.read(MAX_LINE_BYTES), b""))
        return copy

    def marks(self, doubted: Collection[Path]) -> list[str]:
        """Once the files are read. One that rotated meanwhile may not have been read as it was marked."""
        new = [
            mark
            for path, (inode, end, mark) in self._new.items()
            if path not in doubted and path.exists() and (now := path.stat()).st_ino == inode and now.st_size >= end
        ]
        return list(dict.fromkeys([*new, *self._old]))[:MOST_MARKS]

    def _may_grow(self, path: Path) -> bool:
        return (
            path.stat().st_size >= FROM_BYTES
            and "=" not in str(path.parent)  # A copy would lose the columns that its folders give.
            and not (codec_of(path) or file_format(path) == "parquet" or path.suffix.lower() == ".xlsx")
            and not text_lines.is_document(path, self._expected)
        )

    def _header(self, path: Path) -> bytes:
        if self._expected.patterns or file_format(path) != "delimited":
            return b""
        last_line = text_headers.find_header(path, self._expected).line
        return "".join(islice(text_lines.lines(path, self._expected), last_line)).encode()
