"""Which files of a log are new: those whose fingerprint is not in the bookmark that the last audit committed.

To read a file again does no harm, so any doubt has that answer.
"""

import hashlib
import re
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workaudit.warehouse import Warehouse

# A file's times may be this coarse, so a younger file could change again and keep them.
SETTLED_AFTER_SECONDS = 2.0
# Older files share one fingerprint, which keeps the bookmark short.
NAMED_ONE_BY_ONE = 64


class Parts:
    """`salt` stands for all else that the files' meaning depends on."""

    def __init__(self, files: Sequence[Path], salt: str, bookmark: str | None) -> None:
        # Taken before any is read, so that a file which changes meanwhile counts as changed.
        stats, settled_by = {path: path.stat() for path in files}, time.time() - SETTLED_AFTER_SECONDS
        self.files, self.salt = files, salt
        # No program can set a file's ctime back, as it can its mtime.
        self._fingerprints = {
            path: _digest([str(path.absolute()), f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns}", salt])
            for path, stat in sorted(stats.items(), key=lambda item: (item[1].st_ctime_ns, item[0]))
            if max(stat.st_mtime, stat.st_ctime) < settled_by
        }
        count, older, *named = (bookmark or "0 none").split()
        self.marks = [word for word in named if re.fullmatch(r"\d+:\w+", word)]
        fingerprints = list(self._fingerprints.values())
        oldest = fingerprints[: int(count)] if count.isdigit() else []
        known = {*named, *(oldest if _digest(oldest) == older else ())}
        self.unread = [path for path in files if self._fingerprints.get(path) not in known]

    def bookmark(self, doubted: Collection[Path], marks: Sequence[str]) -> str:
        """A file that is in doubt is read again, so that the doubt lasts."""
        fingerprints = [one for path, one in self._fingerprints.items() if path not in doubted]
        older, named = fingerprints[:-NAMED_ONE_BY_ONE], fingerprints[-NAMED_ONE_BY_ONE:]
        return " ".join([str(len(older)), _digest(older), *named, *marks])


@dataclass
class NewRows:
    """The same for a log in a Postgres table: its new rows are those of transactions that had not ended then."""

    salt: str
    bookmark: str | None
    is_partial: bool = False

    def advance(self, history: str, first_open: int) -> int | None:
        """Return the first transaction to read, if it is known. Numbers count only within one `history`."""
        digest, stored = _digest([self.salt, history]), (self.bookmark or "").split()
        self.bookmark, self.is_partial = f"{first_open} {digest}", stored[1:] == [digest]
        return int(stored[0]) if self.is_partial else None


def stored_bookmark(warehouse: Warehouse, source: str) -> str | None:
    if not warehouse.has("workaudit__open_work"):
        return None
    rows = warehouse.query(f"""
        select bookmark from {warehouse.table("workaudit__snapshots")}
        where source = {warehouse.literal(source)} and is_coherent order by cutoff_at desc limit 1""")
    return rows[0]["bookmark"] if rows else None


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="backslashreplace")).hexdigest()[:16]
