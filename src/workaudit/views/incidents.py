"""A copy of the incidents, which can be searched, listed and chosen from while an audit has the warehouse."""

import codecs
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import IO

from workaudit.errors import WorkauditError
from workaudit.text import printable, sql_string
from workaudit.views import export, tables, words
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row
from workaudit.warehouse.duck import scratch_duckdb

COLUMNS = (
    *("source", "namespace", "work_id", "task", "queue", "labels", "verdict", "reason", "detail", "state"),
    *("accepted_at", "opened_at", "acknowledged_by", "acknowledged_why", "acknowledged_until"),
    *("closed_at", "resolution", "outcome", "resolved_by", "resolved_why", "worker_id", "release", "parent_id"),
)
# Not times: nearly every one would contain a short id.
SEARCHED = (*(name for name in COLUMNS if not name.endswith(("_at", "_until"))), "workers")
ORDER = "source, opened_at, namespace, length(work_id), work_id"  # 9 comes before 10.
MAX_NAME = 200
_SQL = files(__package__).joinpath("incidents.sql").read_text(encoding="utf-8")
# The columns that each part has, though there may be no table for it, or one that lacks them.
_PARTS = {
    "stored": ("outcome", "worker_id", "release", "parent_id", "due_at"),
    "rows": ("source", "namespace", "work_id", "worker_id", "lease_expires_at"),
}


@dataclass(frozen=True)
class Filter:
    """Named as the page's fields and the commands' options are. With no state, the incidents that are not closed."""

    source: str | None = None
    namespace: str | None = None
    verdict: str | None = None
    reason: str | None = None
    task: str | None = None
    state: str | None = None
    search: str | None = None
    work_ids: Sequence[str] = ()


def clipped(column: str, limit: int = MAX_NAME) -> str:
    return f"if(length({column}) > {limit}, left({column}, {limit}) || '…', {column})"


class IncidentCopy:
    """Parquet files, which last as long as this object. Its SQL runs in any DuckDB."""

    def __init__(self, warehouse: Warehouse, statuses: list[Row] | None = None) -> None:
        present = [name for name in (tables.INCIDENTS, tables.EFFECT_INCIDENTS) if warehouse.has(name)]
        if not present:
            warehouse.require(tables.INCIDENTS)
        self._folder = Path(tempfile.mkdtemp(prefix="workaudit-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._files = defaultdict[str, list[Path]](list)
        for name in present:
            of_effects = name == tables.EFFECT_INCIDENTS
            self._keep(warehouse, "stored", f"select *, {of_effects} as is_of_effects from {warehouse.table(name)}")
        unclosed = f"select 1 from {self.part('stored')} where closed_at is null limit 1"
        if tables.INCIDENTS in present and warehouse.workbench.execute(unclosed).fetchall():
            standing = tables.at_last_verified(warehouse, statuses or tables.whole(warehouse, tables.STATUS))
            self._keep(warehouse, "rows", f"select * from {warehouse.table(tables.FINDING_ROWS)} where {standing}")

    def _keep(self, warehouse: Warehouse, part: str, sql: str) -> None:
        path = self._folder / f"{part}{len(self._files[part])}.parquet"
        export.write_rows(warehouse, sql, path, "parquet")
        self._files[part].append(path)

    def part(self, name: str) -> str:
        nulls = (f"null::{'timestamptz' if column.endswith('_at') else 'text'} as {column}" for column in _PARTS[name])
        reads = (f"from read_parquet({sql_string(path)}, hive_partitioning = false)" for path in self._files[name])
        return "({})".format(" union all by name ".join([f"select {', '.join(nulls)} where false", *reads]))

    def query(self, sql: str) -> list[Row]:
        with scratch_duckdb(self._folder) as db:
            return db.query(sql)

    def matching(self, wanted: Filter, *, closed_too: bool = False) -> str:
        """A subquery, whose rows never change."""
        now = f"timestamptz '{datetime.now(UTC)}'"
        every = _SQL.format(now=now, **{name: self.part(name) for name in _PARTS})
        exact = {name: getattr(wanted, name) for name in ("source", "namespace", "verdict", "reason", "state")}
        conditions = [f"{name} = {sql_string(value)}" for name, value in exact.items() if value]
        # What closed while it was pending was only skew.
        was_real = "(closed_at is null or confirmed_at is not null or resolved_by is not null)"
        conditions.append(was_real if closed_too or wanted.state else "closed_at is null")
        if wanted.task:
            shown = f"coalesce({clipped('task')}, {sql_string(words.NO_TASK)})"
            conditions.append(f"{sql_string(wanted.task)} in (task, {shown})")
        if wanted.work_ids:
            conditions.append(f"work_id in ({', '.join(map(sql_string, wanted.work_ids))})")
        if wanted.search:
            # A whole id means that id, also once it has closed, and not each that contains it.
            is_id = f"work_id = {(text := sql_string(wanted.search))}"
            contains = " or ".join(f"contains(lower({name}), lower({text}))" for name in SEARCHED)
            conditions.append(
                is_id if self.query(f"from {self.part('stored')} where {is_id} limit 1") else f"({contains})"
            )
        return f"(from ({every}) where {' and '.join(conditions)})"

    def chosen(self, wanted: Filter, *, is_resolving: bool) -> str:
        """What to decide on. A typing error would otherwise silence nothing, or another id."""
        # One that is named with its verdict may have closed, and be about to come back.
        closed_too = bool(wanted.work_ids and wanted.verdict) and not is_resolving
        rows = self.matching(wanted, closed_too=closed_too)
        if not closed_too:
            rows = f"(from {rows} where closed_at is null)"
        if not wanted.work_ids:
            if not self.query(f"from {rows} limit 1"):
                raise WorkauditError("No open incident matches. `workaudit incidents` lists them.")
            return rows
        found = self.query(f"select distinct work_id, source, namespace from {rows} order by all")
        places = tables.grouped(found, "work_id")
        for work_id in wanted.work_ids:
            options = [f"--source {row['source']} --namespace {row['namespace']}" for row in places[work_id]]
            if not options:
                what = f"to be {wanted.verdict}" if closed_too else "in an open incident that matches"
                raise WorkauditError(f"No audit has found {work_id} {what}. Nothing was changed.")
            if len(options) > 1:
                raise WorkauditError(f"{work_id} is in several places. Add one of: {'; '.join(options[:10])}")
        return rows

    def write_csv(self, wanted: Filter, out: IO[bytes]) -> int:
        """Return the number of incidents, as the two below do."""
        sql = f"select {', '.join(COLUMNS)} from {self.matching(wanted)}"
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch, scratch_duckdb(Path(scratch)) as db:
            count = export.write_rows(db, sql, path := Path(scratch, "rows"), "csv", ORDER)
            out.write(codecs.BOM_UTF8)  # Without it, Excel garbles an id that is not ASCII.
            with path.open("rb") as rows:
                shutil.copyfileobj(rows, out)
        return count

    def write_ids(self, wanted: Filter, out: IO[bytes]) -> int:
        with scratch_duckdb(self._folder) as db:
            _, rows = db.fetch(f"select work_id from {self.matching(wanted)} order by {ORDER}")
        out.writelines(f"{printable(work_id)}\n".encode() for (work_id,) in rows)
        return len(rows)

    def write_text(self, wanted: Filter, out: IO[bytes]) -> int:
        rows = self.query(f"select {', '.join(COLUMNS)} from {self.matching(wanted)} order by {ORDER}")
        out.writelines(f"{printable(as_line(row))}\n".encode() for row in rows)
        return len(rows)


def as_line(row: Row) -> str:
    place = f"source {row['source']}" + ("" if row["namespace"] == "default" else f", namespace {row['namespace']}")
    parts = row["verdict"], row["work_id"], f"({place})", row["reason"], words.description(row)
    if row["closed_at"]:
        state = f"closed {words.instant(row['closed_at'])}  {words.closing(row)}"
    else:
        state = words.acknowledgement(row) if row["acknowledged_by"] else row["state"]
    return "  ".join(filter(None, (*parts, f"found {words.instant(row['opened_at'])}", state)))
