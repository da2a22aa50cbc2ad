"""What the loader, the dbt runner and the summaries need of any engine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from pathlib import Path
from typing import Any, Literal

import duckdb

from workaudit.errors import WorkauditError
from workaudit.text import sql_name, sql_string

LOCK_WAIT_SECONDS = 20
Row = dict[str, Any]


def raw_name(relation: str) -> str:
    return f"workaudit_raw__{relation}"


def _in_utc(value: Any) -> Any:
    if not isinstance(value, datetime):
        return value
    # Drivers give an infinite time as the first or last datetime, which cannot shift.
    return value.replace(tzinfo=UTC) if value.year in (MINYEAR, MAXYEAR) else value.astimezone(UTC)


@contextmanager
def in_transaction(db: duckdb.DuckDBPyConnection) -> Iterator[None]:
    db.begin()
    try:
        yield
        db.commit()
    except BaseException:
        db.interrupt()  # Else the rollback would wait for a query that Ctrl-C left running.
        with suppress(duckdb.Error):  # A failed commit has already rolled back.
            db.rollback()
        raise


@dataclass(frozen=True)
class Location:
    """A DuckDB file, a Postgres URL, or a target in the user's dbt profiles."""

    file: Path = Path("workaudit.duckdb")
    profiles_dir: Path | None = None
    profile: str = "workaudit"
    target: str | None = None
    memory_limit: str | None = None
    staging_dir: Path | None = None
    url: str | None = field(default=None, repr=False)

    @property
    def is_target(self) -> bool:
        return bool(self.profiles_dir or self.target or self.url)


@dataclass(frozen=True)
class DbtTarget:
    """How dbt reaches a warehouse."""

    profiles_dir: Path
    profile: str
    name: str
    environment: dict[str, str] = field(repr=False)

    @property
    def options(self) -> list[str]:
        return ["--profiles-dir", str(self.profiles_dir), "--profile", self.profile, "--target", self.name]


class Warehouse(ABC):
    instant_type = "timestamptz"
    is_workbench = False
    engine: str

    def __init__(self, workbench: duckdb.DuckDBPyConnection, schema: str, target: DbtTarget) -> None:
        # Files are read and checked by DuckDB, whichever engine then judges them.
        self.workbench = workbench
        self.schema = schema
        self.target = target
        self.compress(is_kept=True)

    @abstractmethod
    def fetch(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Column names and rows."""

    @abstractmethod
    def publish(self, names: list[str], *, append: bool) -> None:
        """Copy these tables of the workbench into the warehouse, in this order."""

    @abstractmethod
    def pull(self, sql: str, name: str) -> str:
        """Bring a query's rows to the workbench, where `name` must be new. Return what to write after `from`."""

    def columns(self) -> dict[str, dict[str, str]]:
        """The columns and types of each of our tables and views."""
        _, rows = self.fetch(f"""
            select table_name, column_name, data_type from information_schema.columns
            where table_catalog = current_database() and table_schema = {self.literal(self.schema)}
                and table_name like '%workaudit%'
            order by table_name, ordinal_position""")
        tables: dict[str, dict[str, str]] = {}
        for table, column, kind in rows:
            tables.setdefault(table, {})[column] = kind
        return tables

    @abstractmethod
    def create(self, kind: Literal["table", "view", "scratch"], name: str, sql: str, header: str = "") -> None:
        """Replace a relation by a query. Only the audit that makes a scratch table need be able to read it."""

    def scratch(self, name: str) -> str:
        return self.table(name)

    def keep_scratch(self) -> None:  # noqa: B027
        """Let a later prune see which ids the audit listed, where that is cheap."""

    def transaction(self) -> AbstractContextManager[None]:
        """Statements that may as well be stored together. An audit is whole without it."""
        return nullcontext()

    def expect_rows(self, rows: int) -> None:  # noqa: B027
        """Say how many ledger rows the next audit holds. Only an engine in this process need care."""

    def compress(self, is_kept: bool) -> None:
        """Say whether what DuckDB writes next is kept, or is replaced by the next run.

        Looking for repeats among unique ids takes a quarter of a large audit, and saves little.
        """
        skipped = "" if is_kept else "fsst,dictionary,rle"
        with suppress(duckdb.Error):  # If DuckDB has failed, the next write says why.
            self.workbench.execute(f"set disabled_compression_methods = '{skipped}'")

    def has(self, name: str) -> bool:
        return bool(
            self.query(f"""
                select 1 from information_schema.tables
                where table_catalog = current_database()
                    and table_schema = {self.literal(self.schema)} and table_name = {self.literal(name)}""")
        )

    def require(self, name: str) -> None:
        if not self.has(name):
            raise WorkauditError(f"This warehouse has no {name}. Run `workaudit audit` on it first.")

    def fill(self, template: str, **parts: object) -> str:
        """Put the named parts into SQL, and a table's full name for any other {name}."""
        return re.sub(r"\{(\w+)\}", lambda name: str(parts.get(name[1], self.table(name[1]))), template)

    def table(self, name: str) -> str:
        return f"{sql_name(self.schema)}.{sql_name(name)}"

    def literal(self, value: str | datetime) -> str:
        if isinstance(value, datetime):
            return f"cast('{value.isoformat()}' as {self.instant_type})"
        return sql_string(value)

    def query(self, sql: str) -> list[Row]:
        names, rows = self.fetch(sql)
        return [dict(zip(names, map(_in_utc, row), strict=True)) for row in rows]

    @contextmanager
    def replacing(self) -> Iterator[Callable[[str, str, bool], None]]:
        """Yield `replace(name, workbench_query, as_view)`. Nothing changes unless the block succeeds."""
        names: list[str] = []

        def replace(name: str, query: str, as_view: bool) -> None:
            kinds = self.workbench.execute(f"""
                select replace(table_type, 'BASE ', '') from information_schema.tables
                where table_catalog = current_database() and table_schema = current_schema()
                    and table_name = {sql_string(name)}""").fetchall()
            for (kind,) in kinds:
                self.workbench.execute(f"drop {kind} {sql_name(name)}")
            self.workbench.execute(f"create {'view' if as_view else 'table'} {sql_name(name)} as {query}")
            names.append(name)

        self.compress(is_kept=False)
        with in_transaction(self.workbench):
            yield replace
        self.compress(is_kept=True)
        self.publish(names, append=False)

    def append(self, name: str, query: str) -> None:
        """Insert a workbench query's rows by name. The table gains the columns that it lacks."""
        self.workbench.execute(f"create or replace table {sql_name(name)} as {query}")
        self.publish([name], append=True)
