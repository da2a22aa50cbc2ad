"""What is new in a log: the parts whose mark is not in the bookmark that the last audit committed.

A part is a file, the oldest files together, the head of a file that grows, or a table up to some transaction.
To read one again does no harm, so any doubt has that answer.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from workaudit.evidence import text_lines
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES, codec_of, file_format
from workaudit.warehouse import Warehouse

# A file's times may be this coarse, so a younger file could change again and keep them.
SETTLED_AFTER_SECONDS = 2.0
# Older files share one mark, which keeps the bookmark short.
NAMED_ONE_BY_ONE = 64
# A smaller file takes less time to read than an audit takes to start.
HEADS_FROM_BYTES = 2**20
MOST_OF_A_KIND = 8


class Bookmark:
    """A mark is a kind of part, a position and a digest. `salt` is all else that the rows' meaning depends on."""

    def __init__(self, salt: str, stored: str | None) -> None:
        self._salt, self._old, self._new = digest(salt), (stored or "").split(), list[str]()
        self._heads: dict[Path, tuple[int, int, str]] = {}
        self.is_partial = False
        # The byte at which the new lines of a file begin.
        self.starts: dict[Path, int] = {}
        # The log's words for its events, which a new part may lack.
        self.words = {unquote(mark[5:]) for mark in self._old if mark.startswith("word:")}

    def note(self, kind: str, position: int, *facts: object) -> None:
        self._new.append(self._mark(kind, position, *facts))

    def had(self, kind: str, position: int, *facts: object) -> bool:
        return self._mark(kind, position, *facts) in self._old

    def keep(self, kind: str, position: int) -> None:
        self._new += [mark for mark in self._old if mark.startswith(f"{kind}:{position}:")][-MOST_OF_A_KIND:]

    def positions(self, kind: str) -> list[int]:
        return [int(found[1]) for mark in self._old if (found := re.match(rf"{kind}:(\d+):", mark))]

    def as_text(self, doubt: str | None) -> str:
        """A log that is in doubt is read again, so that the doubt lasts."""
        # A head is known by its bytes, so its mark follows a rotation.
        heads = [
            *(mark for *_, mark in self._heads.values()),
            *(mark for mark in self._old if mark.startswith("head:")),
        ]
        marks = [] if doubt else [*self._new, *list(dict.fromkeys(heads))[:MOST_OF_A_KIND]]
        return " ".join([*marks, *(f"word:{quote(word)}" for word in sorted(self.words))])

    def new_among(self, files: Sequence[Path], expected: Relation) -> list[Path]:
        """Marks are made before any file is read, so that one which changes meanwhile counts as changed."""
        stats, settled_by = {path: path.stat() for path in files}, time.time() - SETTLED_AFTER_SECONDS
        # No program can set a file's ctime back, as it can its mtime.
        settled = sorted(
            (stat.st_ctime_ns, path, path.absolute(), stat.st_ino, stat.st_size)
            for path, stat in stats.items()
            if max(stat.st_mtime, stat.st_ctime) < settled_by
        )
        known = {one[1] for n in self.positions("oldest") if self.had("oldest", n, settled[:n]) for one in settled[:n]}
        known |= {one[1] for one in settled if one[1] not in known and self.had("file", 0, one)}
        self.note("oldest", len(oldest := settled[:-NAMED_ONE_BY_ONE]), oldest)
        for one in settled[len(oldest) :]:
            self.note("file", 0, one)
        self.starts = {path: self._start(path) for path in files if path not in known and _may_grow(path, expected)}
        new = [path for path in files if path not in known and self.starts.get(path, -1) < stats[path].st_size]
        self.is_partial = new != files or any(self.starts.values())
        if files and not new:  # The end of the last file will show the columns.
            self.starts = {path: _line_near_end(path) for path in files[-1:] if _may_grow(path, expected)}
        return new

    def forget_what_moved(self) -> bool:
        """Once the files are read. One that rotated meanwhile may not have been read as it was marked."""
        marked = len(self._heads)
        self._heads = {
            path: (inode, end, mark)
            for path, (inode, end, mark) in self._heads.items()
            if path.exists() and (now := path.stat()).st_ino == inode and now.st_size >= end
        }
        return len(self._heads) < marked

    def _start(self, path: Path) -> int:
        """Where its longest known head ends."""
        with path.open("rb") as file:
            stat = os.fstat(file.fileno())
            near_end = file.seek(max(0, stat.st_size - MAX_LINE_BYTES))
            if (end := near_end + file.read(stat.st_size - near_end).rfind(b"\n") + 1) == near_end:
                return 0  # Its lines end in some other way.
            start, head = file.seek(0), hashlib.sha256()
            for length in sorted({end, *(length for length in self.positions("head") if length < end)}):
                while block := file.read(min(length - file.tell(), MAX_LINE_BYTES)):
                    head.update(block)
                start = length if self.had("head", length, head.hexdigest()) else start
        self._heads[path] = stat.st_ino, end, self._mark("head", end, head.hexdigest())
        return start

    def _mark(self, kind: str, position: int, *facts: object) -> str:
        return f"{kind}:{position}:{digest(self._salt, *facts, length=16)}"


def _may_grow(path: Path, expected: Relation) -> bool:
    return (
        path.stat().st_size >= HEADS_FROM_BYTES
        and "=" not in str(path.parent)  # The same bytes mean other rows in another partition.
        and not (codec_of(path) or file_format(path) == "parquet" or path.suffix.lower() == ".xlsx")
        and not text_lines.is_document(path, expected)
    )


def _line_near_end(path: Path) -> int:
    with path.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_LINE_BYTES // 8))
        return start and start + len(file.readline(MAX_LINE_BYTES))


def stored_bookmark(warehouse: Warehouse, source: str) -> str | None:
    if not warehouse.has("workaudit__open_work"):
        return None
    rows = warehouse.query(f"""
        select bookmark from {warehouse.table("workaudit__snapshots")}
        where source = {warehouse.literal(source)} and is_coherent order by cutoff_at desc limit 1""")
    return rows[0]["bookmark"] if rows else None


def may_show_pruned_work(warehouse: Warehouse, source: str, new_rows: str, bookmark: Bookmark) -> bool:
    """A part may hold only the start or the end of such work. Once all its rows are read, it is known again."""
    if not warehouse.has(snapshots := "hist_workaudit__snapshots"):
        return False
    [prune] = warehouse.query(f"""
        select max(revision) as revision, max(cutoff_at) as cutoff_at from {warehouse.table(snapshots)}
        where source = {warehouse.literal(source)} and pruned is not null""")
    if not prune["cutoff_at"]:
        return False
    [(old_ids,)] = warehouse.workbench.execute(f"""
        select bit_xor(distinct hash(work_id)) from {new_rows}
        where occurred_at <= timestamptz '{prune["cutoff_at"]}'""").fetchall()
    bookmark.keep("recalled", prune["revision"])
    if old_ids is None or bookmark.had("recalled", prune["revision"], old_ids):
        return False
    bookmark.note("recalled", prune["revision"], old_ids)
    return True


def digest(*facts: object, length: int = 10) -> str:
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()[:length]
