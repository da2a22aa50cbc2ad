"""Which snapshots each folder declares."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, datetime
from pathlib import Path
from typing import Any

import duckdb

from workaudit.errors import EvidenceError
from workaudit.evidence import cells, diagnose, readers, tables
from workaudit.evidence.schema import FORMAT_VERSION, LEDGERS, SNAPSHOTS
from workaudit.evidence.walk import Folder
from workaudit.text import utc

Snapshot = dict[str, Any]
Declared = dict[Folder, list[Snapshot]]
UNREAD = "unread-"
# A day or a month in a path, with any time of day after it: 2026-07-27T0005, dt=20260727, 2026/07/27, 27.07.2026.
_DATE = re.compile(
    r"(\b\w+=|[-_ .]*)(?<![\d])"
    r"(20\d\d([-_./]|/month=)?[01]\d(([-_./]|/day=)?[0-3]\d)?|\d\d?[-_.]\d\d?[-_.]20\d\d)"
    r"(([-_T /]|/hour=)?\d\d([-_:.]?\d\d){0,2}(\.\d+)?Z?)?(?![^\W_])[-_ .]*"
)


@dataclass(frozen=True)
class StatedCut:
    """What the user says of a folder that has no snapshots file."""

    cutoff: datetime | None = None
    source: str | None = None


@dataclass(frozen=True)
class When:
    """The cutoffs that the user asks for. With none, a source's own rows decide."""

    cutoff: datetime | None = None
    backfill_seconds: float | None = None
    backfill_every_seconds: float | None = None


def declared(
    db: duckdb.DuckDBPyConnection, folders: Mapping[Folder, StatedCut]
) -> tuple[Declared, list[EvidenceError]]:
    owners = {path: folder for folder in folders for path in folder.files.get(SNAPSHOTS.name, ())}
    found: Declared = {folder: [] for folder in folders}

    def read(paths: Sequence[Path]) -> None:
        paths = [path for path in paths if not tables.has_no_bytes(path)]
        result = db.execute(readers.select(db, SNAPSHOTS, paths).sql)
        names = [column.name for column in SNAPSHOTS.columns]
        for *values, number in result.fetchall():
            found[owners[paths[number]]].append(dict(zip(names, values, strict=True)))

    problems = diagnose.unreadable(db, SNAPSHOTS, list(owners), read)
    for fault in problems:
        found.pop(owners[fault.path], None)
    for folder in list(found):
        try:
            if SNAPSHOTS.name not in folder.files:
                found[folder] = [_from_the_user(db, folder, folders[folder])]
            else:
                _check(folder.files[SNAPSHOTS.name][0], found[folder])
        except EvidenceError as error:
            problems.append(error)
            found.pop(folder, None)

    homes: dict[str, dict[Folder, None]] = defaultdict(dict)
    for folder, snapshots in found.items():
        for snapshot in snapshots:
            homes[snapshot["snapshot_id"]][folder] = None
    for snapshot_id, (first, *others) in homes.items():
        for folder, other in [(first, others[0]), *((one, first) for one in others)] if others else ():
            problem = f'has the snapshot_id "{snapshot_id}", and so has {other.path}. Give each its own'
            if found.pop(folder, None):
                problems.append(EvidenceError(folder.path, problem))
    return found, problems


def _check(path: Path, snapshots: list[Snapshot]) -> None:
    if not snapshots:
        raise EvidenceError(path, "lists no snapshot")
    for snapshot in snapshots:
        if (snapshot["format_version"] or 0) > FORMAT_VERSION:
            raise EvidenceError(path, f"has format {snapshot['format_version']}, from a later workaudit. Upgrade")
        if snapshot["cutoff_at"] and snapshot["cutoff_at"].year in (MINYEAR, MAXYEAR):
            raise EvidenceError(path, "is not a real instant", column="cutoff_at")
        if not snapshot["snapshot_id"]:
            raise EvidenceError(path, "a snapshot has no id", column="snapshot_id")


def undated(folder: Path) -> Path:
    """What the folders of one export have in common from day to day."""
    return Path(_DATE.sub("", os.fsencode(folder.resolve()).decode(errors="replace")))


def of_unread_source(source: str, problem: str) -> Snapshot:
    """With no cutoff it supersedes nothing, and keeps its source from green until that is read again."""
    snapshot: Snapshot = dict.fromkeys(column.name for column in SNAPSHOTS.columns)
    stated = {"snapshot_id": UNREAD + source, "source": source, "distrust": " ".join(problem.split())[:500]}
    return snapshot | stated | {"max_age_seconds": None}


def _from_the_user(db: duckdb.DuckDBPyConnection, folder: Folder, cut: StatedCut) -> Snapshot:
    # Named after the folder, so that two unrelated exports do not pass for one system's history.
    source = cut.source or undated(folder.path).name or None
    place = hashlib.sha256(os.fsencode(folder.path.resolve())).hexdigest()[:6]
    label = f"{utc(cut.cutoff) if cut.cutoff else 'no-cutoff'}-{place}"
    for ledger in LEDGERS:
        # Ledgers may name their snapshot themselves. A fault in one is reported when it is loaded.
        with suppress(KeyError, *diagnose.READ_ERRORS):
            rows = readers.select(db, ledger, folder.files[ledger.name]).sql
            for (named,) in db.execute(f"select snapshot_id from ({rows}) limit 1").fetchall():
                label = named or label
    times = ["cutoff_at", *(f"{ledger.name}_read_at" for ledger in LEDGERS)]
    snapshot: Snapshot = dict.fromkeys(column.name for column in SNAPSHOTS.columns)
    return snapshot | dict.fromkeys(times, cut.cutoff) | {"snapshot_id": label, "source": source}


def as_sql(found: Declared, job: str, is_read: Callable[[Folder, str], bool | None]) -> str:
    """The snapshots relation. `is_read` is None for a file of no bytes, which only a stated count vouches for."""
    rows = []
    for folder, snapshots in found.items():
        for snapshot in snapshots:
            row = snapshot | {"job": job}
            for ledger in LEDGERS:
                read = is_read(folder, ledger.name)
                if not (read or (read is None and row[f"{ledger.name}_rows"] is not None)):
                    row[f"{ledger.name}_read_at"] = None
            rows.append(row)
    shape = {column.name: cells.SQL_TYPES[column.kind] for column in SNAPSHOTS.columns}
    shape |= {"job": cells.SQL_TYPES["text"], "max_age_seconds": cells.SQL_TYPES["seconds"]}
    return cells.as_rows(rows, shape)
