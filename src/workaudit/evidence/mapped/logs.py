"""An event log in a DuckDB warehouse, where a file that has not changed is not read again.

Beside the log stands its index: a narrow row for each event, with no id in it. The models scan that for what is new
or changed, and for how far back in the log they must read.
"""

import hashlib
import json
import secrets
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import duckdb

from workaudit.config import Rows
from workaudit.config.fields import MistakeAt
from workaudit.errors import WorkauditError
from workaudit.evidence.mapped.columns import checker, mapped
from workaudit.evidence.mapped.origins import Opened, Origins
from workaudit.text import sql_name, sql_string
from workaudit.warehouse import Warehouse

# A file's times may be this coarse, so a younger file could change again and keep them.
SETTLED_AFTER_SECONDS = 2.0
_INDEXED = ("namespace", "event", "occurred_at", "loaded_at")
_DETAILS = ("task", "attempt_id")
# The models look an id up by this same hash.
_ID_HASH = "hash(coalesce(work_id, ''))"


class IndexedLog:
    """With `view`, the rows stay where they lie."""

    def __init__(
        self, warehouse: Warehouse, table: str, rows: Rows, labels: Sequence[str], files: list[Path], view: str | None
    ) -> None:
        self._warehouse, self._table, self._rows, self._labels, self._view = warehouse, table, rows, labels, view
        self._index, self._listing = f"{table}_index", f"{table}_parts"
        reading = (rows.model_dump(include=Rows.model_fields.keys() - {"origin"}), labels, view is None)
        salt = repr((reading, version("workaudit"), duckdb.__version__))
        # Taken before any is read, so that a file which changes meanwhile counts as changed.
        self._parts = {path: _fingerprint(path, salt) for path in files}

    def load(self, origins: Origins) -> tuple[Counter[str], dict[Path, str]]:
        """Return the lines that were no row, in the files that had to be read."""
        check = checker(self._warehouse.workbench, self._rows, self._labels)
        stored = self._stored()
        kept = {part: stored[part] for part in self._parts.values() if part in stored}
        fresh = [path for path, part in self._parts.items() if part not in kept]
        if kept and not fresh and len(kept) == len(stored):
            return Counter(), {}
        # Files that only went may have taken a column with them. New ones that do not fit are judged among the rest.
        if kept and fresh:
            with suppress(MistakeAt, WorkauditError):
                return origins.read(self._rows, lambda some: self._add(some, kept), check, fresh)
        return origins.read(self._rows, lambda every: self._add(every, {}), check, list(self._parts))

    def _stored(self) -> dict[int, str]:
        """Each part that is in the warehouse, with the headings that it was read by."""
        if not all(map(self._warehouse.has, (self._table, self._index, self._listing))):
            return {}
        return dict(self._warehouse.workbench.execute(f"select part, headings from {self._listing}").fetchall())

    def _add(self, opened: Opened, kept: Mapping[int, str]) -> tuple[Counter[str], dict[Path, str]]:
        db, (matched, selected) = self._warehouse.workbench, mapped(self._rows, opened.tables, self._labels)
        if {*kept.values()} - {headings := json.dumps(matched.columns)}:
            raise WorkauditError("The new files have other columns.")
        parts = [secrets.randbits(63) if path in opened.doubts() else self._parts[path] for path in opened.files]
        checksum = _checksum(matched.columns)
        part = f"{_listed(parts)}[file_number + 1]" if len(parts) > 1 else f"cast({parts[0]} as bigint)"
        added = f"select * exclude (file_number), {checksum}, {part} as workaudit_part from ({selected.sql})"

        with self._warehouse.replacing() as replace:

            def put(table: str, query: str) -> None:
                if kept:
                    db.execute(f"delete from {table} where workaudit_part not in (select unnest({_listed(kept)}))")
                    db.execute(f"insert into {table} {query}")
                else:
                    replace(table, query, False)

            if self._view:
                replace(self._table, f"select *, {checksum} from ({self._view})", True)
            else:
                put(self._table, added)
                added = f"from {self._table} where workaudit_part in (select unnest({_listed(parts)}))"
            self._warehouse.compress(is_kept=True)
            put(self._index, _index_of(added, matched.columns))
            every = f"select unnest({_listed([*kept, *parts])}) as part, {sql_string(headings)} as headings"
            replace(self._listing, every, False)
        return opened.left_out(), opened.doubts()


def _fingerprint(path: Path, salt: str) -> int:
    """Equal for as long as the file is. No program can set a file's ctime back, as it can its mtime."""
    stat = path.stat()
    if time.time() - max(stat.st_mtime, stat.st_ctime) < SETTLED_AFTER_SECONDS:
        return secrets.randbits(63)
    facts = (path.absolute(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, salt)
    return int.from_bytes(hashlib.sha256(repr(facts).encode()).digest()[:8]) >> 1


def _listed(parts: Collection[int]) -> str:
    return f"cast('{list(parts)}' as bigint[])"


def _checksum(columns: Collection[str]) -> str:
    """It reads every cell, and so checks it. A row that is synced again is the same row."""
    values = ", ".join(sql_name(name) for name in columns if name not in ("work_id", "loaded_at"))
    return f"cast(hash({_ID_HASH}, {values}) >> 33 as integer) as workaudit_checksum"


def _index_of(rows: str, columns: Collection[str]) -> str:
    indexed = [name for name in _INDEXED if name in columns]
    if details := " or ".join(f"{name} <> ''" for name in _DETAILS if name in columns):
        indexed.append(f"{details} as has_details")
    return f"select {', '.join(indexed)}, {_ID_HASH} as id_hash, workaudit_checksum, workaudit_part from ({rows})"
