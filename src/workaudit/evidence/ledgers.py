"""One ledger's files across the snapshot folders, held to what those folders declare."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

from workaudit.errors import EvidenceError
from workaudit.evidence import cells, diagnose, readers, streams, tables
from workaudit.evidence.schema import Column, Relation
from workaudit.evidence.snapshots import Declared
from workaudit.text import sql_name, sql_string

MAX_YEARS_AWAY = 20
# When something happened. A deadline may rightly be any time at all.
_EVENTS = ("accepted_at", "enqueued_at", "leased_at", "recorded_at", "reopened_at")
# What collectors write, in Parquet, for long ago and for never.
_INFINITIES = (0, datetime(9999, 1, 1, tzinfo=UTC).timestamp())


class Ledger:
    def __init__(self, db: duckdb.DuckDBPyConnection, relation: Relation, declared: Declared) -> None:
        self.db = db
        self.relation = relation
        self.folders = {path: folder for folder in declared for path in folder.files.get(relation.name, ())}
        self._cutoffs = {folder: {s["snapshot_id"]: s["cutoff_at"] for s in rows} for folder, rows in declared.items()}

    def select(self, paths: Sequence[Path]) -> readers.Selection:
        self.filled = [path for path in paths if not tables.has_no_bytes(path)]
        selection = readers.select(self.db, self.relation, self.filled)
        snapshots = (self._cutoffs[self.folders[path]] for path in self.filled)
        only_ids = [sql_string(*ids) if len(ids) == 1 else "null" for ids in snapshots]
        default = (
            only_ids[0] if len(set(only_ids)) == 1 else f"cast([{', '.join(only_ids)}] as text[])[file_number + 1]"
        )
        stated = cells.typed(Column("snapshot_id"), "snapshot_id")
        self._named = f"select * replace (coalesce(nullif({stated}, ''), {default}) as snapshot_id) from"
        named = f"select * replace (coalesce(nullif(snapshot_id, ''), {default}) as snapshot_id) from"
        view = selection.view and f"{named} ({selection.view})"
        self.selection = replace(selection, sql=f"{named} ({selection.sql})", view=view)
        return self.selection

    def check(self, table: str | None) -> None:
        """Read every cell, of the files or their copy, count the rows, and hold each file to its folder's snapshots."""
        rows, columns = table or f"({self.selection.raw or self.selection.sql})", self.relation.columns
        if not table and self.selection.refusals:
            self.db.execute(" union all ".join(self.selection.refusals)).fetchall()
            columns = tuple(column for column in columns if column.name != "work_id")  # That has read them all.
        events = [c.name for c in self.relation.columns if c.kind == "instant" and c.name in _EVENTS]
        ends = "".join(f", epoch({end}({n}))" for n in events for end in ("min", "max"))
        every_cell = ", ".join(
            f"max(strlen({sql_name(c.name)}))" if c.kind == "text" else f"max({c.name})" for c in columns
        )
        found = self.db.execute(f"""{self._named} (
            select file_number, snapshot_id, count(*), hash({every_cell}) {ends}
            from {rows} group by file_number, snapshot_id)""").fetchall()
        self.rows = sum(row[2] for row in found)
        now, away = datetime.now(UTC), timedelta(days=365.25 * MAX_YEARS_AWAY).total_seconds()
        for number, snapshot_id, _, _, *times in found:
            cutoffs = self._cutoffs[self.folders[path := self.filled[number]]]
            if snapshot_id not in cutoffs:
                problem = (
                    f'"{snapshot_id}" is not a snapshot of this folder'
                    if snapshot_id
                    else "has no snapshot_id, and this folder has several snapshots"
                )
                line = diagnose.find_cell(self.db, self.relation, path, "snapshot_id", snapshot_id or "")
                raise EvidenceError(path, problem, line, "snapshot_id")
            # Either may be the one that is wrong, and the models say so of a cutoff.
            early, late = sorted(time.timestamp() for time in (cutoffs[snapshot_id] or now, now))
            meant = _INFINITIES if streams.file_format(path) == "parquet" else ()
            for at, time in enumerate(times):
                if time not in (None, *meant) and not early - away < time < late + away:
                    name = events[at // 2]
                    [(work_id, day)] = self.db.execute(f"""
                        select work_id, strftime({name}, '%Y-%m-%d') from {rows}
                        where file_number = {number} and epoch({name}) = cast('{time}' as double) limit 1""").fetchall()
                    problem = f'"{work_id}" is dated {day}, over {MAX_YEARS_AWAY} years from the cutoff'
                    raise EvidenceError(path, f"{problem}. Is the unit wrong? Leave an unknown time empty", column=name)

    def faults(self) -> list[EvidenceError]:
        return diagnose.unreadable(self.db, self.relation, list(self.folders), self._read)

    def _read(self, paths: Sequence[Path]) -> None:
        self.select(paths)
        self.check(None)
