"""What an audit has decided, as messages and metrics need it. Nothing is judged here."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib.resources import files
from typing import Generic, NamedTuple, TypeVar

from workaudit.text import named_sql, sql_string
from workaudit.views import tables
from workaudit.views.report.read import read_statuses
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

MOST_TASKS, MANY_TASKS, MOST_QUEUES = 50, "(many tasks)", 1000
SHARE_OF_TIME, LONGEST_REUSE_SECONDS = 0.01, 60
_SQL = dict(named_sql(files(__package__).joinpath("groups.sql").read_text())[1])
_COLUMNS = """source work_id task queue labels verdict reason detail state opened_at confirmed_at closed_at resolution
    resolved_by resolved_why next_step worker_id release parent_id"""
T = TypeVar("T")


class Key(NamedTuple):
    source: str
    verdict: str
    # Empty where the evidence names none.
    task: str

    @property
    def folded(self) -> "Key":
        return self._replace(task=MANY_TASKS)


@dataclass(frozen=True)
class Group:
    """The confirmed incidents of one source, verdict and task that have not closed."""

    key: Key
    open: int
    acknowledged: int
    since: datetime
    # When the last of those that are open was confirmed.
    newest: datetime | None


@dataclass(frozen=True)
class Kept(Generic[T]):
    """An answer that may be slow to get. While its `counts` stay the same, it is read again only so often."""

    rows: list[T]
    counts: object = None
    good_until: float = 0


def _kept(before: Kept[T] | None, counts: object, read: Callable[[], list[T]], expects_rows: bool) -> Kept[T]:
    if before and before.counts == counts and time.monotonic() < before.good_until:
        return before
    began, rows = time.monotonic(), read()
    # Rows can change behind equal counts, but none can appear while the counts say that there are none.
    seconds = (time.monotonic() - began) / SHARE_OF_TIME if rows or expects_rows else LONGEST_REUSE_SECONDS
    return Kept(rows, counts, began + min(seconds, LONGEST_REUSE_SECONDS))


@dataclass(frozen=True)
class State:
    # The rows of workaudit__source_status that the run answers for.
    sources: list[Row]
    standing: Kept[Group]
    # Of ids that need attention. Each key has that in place of a verdict, and the queue in place of a task.
    warnings: list[Group]
    # How many ids that have ended need each kind of attention.
    ended: Kept[Row]
    # The open work of each queue and bucket.
    queues: list[Row]
    # What fails the run, though it is no incident and no source's status.
    doubts: list[Row]

    @property
    def groups(self) -> list[Group]:
        return self.standing.rows


class Incidents:
    """Those that the last audit in this warehouse answers for."""

    def __init__(self, warehouse: Warehouse, *, has_calls: bool) -> None:
        self._warehouse, self._has_calls = warehouse, has_calls
        self._in_run = warehouse.fill("source in (select source from {workaudit__last_run})")
        self._copies: dict[str, str] = {}

    @cached_property
    def _rows(self) -> str:
        def select(name: str, condition: str) -> str:
            has, _ = self._warehouse.fetch(f"select * from {(table := self._warehouse.table(name))} where false")
            columns = (one if one in has else f"nullif(work_id, work_id) as {one}" for one in _COLUMNS.split())
            return f"select {', '.join(columns)} from {table} where {condition}"

        rows = select(tables.INCIDENTS, self._in_run)
        if self._has_calls:
            of_the_job = self._warehouse.fill("job in (select job from {workaudit_raw__snapshots})")
            rows += f" union all {select(tables.EFFECT_INCIDENTS, of_the_job)}"
        return rows

    @cached_property
    def statuses(self) -> list[Row]:
        """Of every source in the warehouse. The page needs them too, and their view is slow to answer."""
        return read_statuses(self._warehouse)

    def state(self, before: State | None = None) -> State:
        warehouse = self._warehouse
        in_run = {row["source"] for row in warehouse.query(warehouse.fill("select source from {workaudit__last_run}"))}
        sources = sorted((row for row in self.statuses if row["source"] in in_run), key=lambda row: row["source"])
        gate = warehouse.query(warehouse.fill("select * from {workaudit__gate}"))
        doubts = [row for row in gate if row["fails_job"] and row["reason"] == "no_snapshot"]
        if self._has_calls:
            of_calls = "select * from {workaudit__effects_gate} where fails_job and verdict = 'UNVERIFIABLE'"
            doubts += warehouse.query(warehouse.fill(of_calls))

        of_gate = ("source", "verdict", "reason", "occurrences", "first_ids")
        counts = {tuple(row[name] for name in of_gate) for row in gate if row["fails_job"]}
        counts |= {(row["source"], row["open_incidents"], row["acknowledged_incidents"]) for row in sources}
        # The gate does not count repeated effects.
        known = before.standing if before and not self._has_calls else None
        has_some = any(row["status"] != "ok" or row["acknowledged_incidents"] for row in sources)
        standing = _kept(known, (counts, has_some), lambda: self._groups(self._rows), has_some)

        signs = [(row["doubt"], bool(row["attention_count"])) for row in sources]
        ended = _kept(before.ended if before else None, signs, lambda: self._query("ended"), any(map(any, signs)))
        queues = self._query("queues", limit=MOST_QUEUES)
        warnings = self._groups(self._sql("stuck")) if queues and queues[0]["all_stuck"] else []
        # An outcome such as failed is no warning, since the queue has dealt with it.
        warnings += (
            Group(Key(row["source"], row["attention"], ""), row["ids"], 0, row["cutoff_at"], None)
            for row in ended.rows
            if not row["is_outcome"]
        )
        return State(sources, standing, warnings, ended, queues, doubts)

    def _groups(self, rows: str) -> list[Group]:
        many = self._warehouse.literal(MANY_TASKS)
        return list(map(_group, self._query("standing", rows=rows, most_tasks=MOST_TASKS, many_tasks=many)))

    def first_warned(self, key: Key, limit: int) -> list[Row]:
        return self._detail("first_ids", self._sql("stuck"), key, limit=limit) or self._detail(
            "first_ids", self._sql("ended_oddly"), key, limit=limit
        )

    def first_ids(self, key: Key, limit: int) -> list[Row]:
        """The newest, with their labels."""
        return self._detail("first_ids", self._rows, key, limit=limit)

    def kinds(self, key: Key, after: datetime | None) -> list[Row]:
        """How many are open of each task, queue and reason, commonest first."""
        return self._detail("kinds", self._rows, key, after)

    def commonest(self, column: str, key: Key, after: datetime | None) -> list[Row]:
        return self._detail("commonest", self._rows, key, after, column=column)

    def endings(self, key: Key, since: datetime) -> list[Row]:
        return self._detail("endings", self._rows, key, since=sql_string(since))

    def _detail(self, name: str, rows: str, key: Key, after: datetime | None = None, **parts: object) -> list[Row]:
        """From a copy, since each message to each channel asks several questions, and a view is slow to answer."""
        db = self._warehouse.workbench
        if rows not in self._copies:
            pulled = self._warehouse.pull(rows, f"pulled_{secrets.token_hex(4)}")
            db.execute(f"create or replace temp table {(copy := f'to_tell_{len(self._copies)}')} as from {pulled}")
            self._copies[rows] = copy
        source, verdict, task = map(sql_string, key)
        group = f"source = {source} and verdict = {verdict}"
        group += f" and coalesce(task, '') = {task}" * (key.task != MANY_TASKS)
        group += f" and confirmed_at > {sql_string(after)}" * bool(after)
        found = db.execute(self._sql(name, rows=self._copies[rows], group=group, **parts))
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]

    def _sql(self, name: str, **parts: object) -> str:
        return self._warehouse.fill(_SQL[name], in_run=self._in_run, **parts)

    def _query(self, name: str, **parts: object) -> list[Row]:
        return self._warehouse.query(self._sql(name, **parts))


def _group(row: Row) -> Group:
    key = Key(row["source"], row["verdict"], row["task"])
    return Group(key, int(row["open_count"]), int(row["acknowledged_count"]), row["since"], row["newest"])
