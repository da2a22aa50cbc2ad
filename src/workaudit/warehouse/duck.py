"""A DuckDB file. It stays attached, and so locked, from the load to the summary."""

import itertools
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import duckdb

from workaudit.errors import WorkauditError
from workaudit.text import sql_name, sql_string
from workaudit.warehouse.base import LOCK_WAIT_SECONDS, DbtTarget, Warehouse, in_transaction

IN_MEMORY = Path(":memory:")
# This keeps the whole process under 4 GB. Past it, DuckDB spills beside the file.
DEFAULT_MEMORY_BYTES = 3_600_000_000
# More rows than this spill anyway. DuckDB then overshoots its limit, and needs the lower one to stay in 4 GB.
SPILLING_ROWS, SPILLING_MEMORY_BYTES = 25_000_000, 3_000_000_000
# A watch lets go of the file after each cycle, however long that takes.
WAIT_FOR_A_WATCH_SECONDS = 600
MOST_LISTED_IDS_KEPT = 200_000
_OPEN_INSTANCES: dict[str, object] = {}
_WATCHED_HERE: set[Path] = set()


class DuckWarehouse(Warehouse):
    is_workbench = True
    engine = "duckdb"
    memory_limit: str | None = None

    def expect_rows(self, rows: int) -> None:
        if rows > SPILLING_ROWS:
            tune(self.workbench, self.memory_limit, SPILLING_MEMORY_BYTES)

    def fetch(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        result = self.workbench.execute(sql)
        return [column[0] for column in result.description], result.fetchall()

    def create(self, kind: Literal["table", "view", "scratch"], name: str, sql: str, header: str = "") -> None:
        relation = f"temporary table {sql_name(name)}" if kind == "scratch" else f"{kind} {self.table(name)}"
        self.workbench.execute(f"{header}\ncreate or replace {relation} as {sql}")

    def scratch(self, name: str) -> str:
        return f"temp.main.{sql_name(name)}"

    def keep_scratch(self) -> None:
        ids, timeline = "int_workaudit__ids", "int_workaudit__timeline"
        # An ending that only the last snapshot has shown is kept for as long as that snapshot is.
        needed = f"{self.scratch(ids)} where (is_known or is_followed or first_place < last_place)"
        self.workbench.execute(f"""
            create or replace table warehouse.{self.table(timeline)} as
            select source, source_number, revision, part, is_log, place, last_place from {self.scratch(timeline)}
            where (select count(*) from {needed}) <= {MOST_LISTED_IDS_KEPT};
            create or replace table warehouse.{self.table(ids)} as
            select source_number, namespace, work_id, last_place from {needed}
            and source_number in (select source_number from warehouse.{self.table(timeline)} where not is_log);
            drop table {self.scratch(ids)};
            drop table {self.scratch(timeline)}""")

    def transaction(self) -> AbstractContextManager[None]:
        return in_transaction(self.workbench)

    def publish(self, names: list[str], *, append: bool) -> None:
        """The workbench is the warehouse."""

    def append(self, name: str, query: str) -> None:
        db, table = self.workbench, sql_name(name)
        db.execute(f"create table if not exists {table} as from ({query}) limit 0")
        for column, kind, *_ in db.execute(f"describe {query}").fetchall():
            db.execute(f"alter table {table} add column if not exists {sql_name(column)} {kind}")
        db.execute(f"insert into {table} by name {query}")

    def pull(self, sql: str, name: str) -> str:
        return f"({sql})"


def tune(db: duckdb.DuckDBPyConnection, memory_limit: str | None, default: int = DEFAULT_MEMORY_BYTES) -> None:
    db.execute("set enable_progress_bar = false; set preserve_insertion_order = false")
    # Past this, a commit writes its rows once, and not first to the log and then again.
    db.execute("set checkpoint_threshold = '1MB'")
    db.execute("reset memory_limit")
    # DuckDB's own default follows the machine or the container, and may be lower than ours.
    [(is_roomy,)] = db.execute(f"select parse_formatted_bytes(current_setting('memory_limit')) > {default}").fetchall()
    if memory_limit or is_roomy:
        db.execute(f"set memory_limit = {sql_string(memory_limit or f'{default}B')}")


@contextmanager
def _instance() -> Iterator[str]:
    """A name by which dbt can join an in-memory DuckDB. The first free one, as a new name makes dbt parse again."""
    mine = object()
    name = next(
        n for n in map(":memory:workaudit{}".format, itertools.count()) if _OPEN_INSTANCES.setdefault(n, mine) is mine
    )
    try:
        yield name
    finally:
        del _OPEN_INSTANCES[name]


@contextmanager
def open_duckdb(path: Path, schema: str, memory_limit: str | None, *, read_only: bool) -> Iterator[Warehouse]:
    with _instance() as instance, duckdb.connect(instance) as db:
        tune(db, memory_limit)
        if path != IN_MEMORY:
            path = path.absolute()
            if not read_only:
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.is_file() and path.stat().st_size == 0:  # A first run left it on a full disk.
                    path.unlink()
            # A broken run may leave the instance alive, and once it has spilled DuckDB refuses even the same folder.
            with suppress(duckdb.NotImplementedException):
                db.execute(f"set temp_directory = {sql_string(f'{path}.tmp')}")
        _attach(db, path, read_only)
        try:
            if not read_only:
                db.execute(f"create schema if not exists warehouse.{sql_name(schema)}")
            db.execute(f"use warehouse.{sql_name(schema)}")
            settings = {"WORKAUDIT_INSTANCE": instance, "WORKAUDIT_SCHEMA": schema}
            warehouse = DuckWarehouse(db, schema, DbtTarget(Path(__file__).parent, "workaudit", "file", settings))
            warehouse.memory_limit = memory_limit
            yield warehouse
        finally:
            db.interrupt()  # After Ctrl-C a query goes on in DuckDB's own threads, and the next would wait for it.
            db.execute("use memory; detach warehouse")


@contextmanager
def scratch_duckdb(folder: Path) -> Iterator[Warehouse]:
    """A warehouse to load into and copy from. dbt cannot reach it."""
    with duckdb.connect(config={"temp_directory": str(folder)}) as db:
        tune(db, None)
        yield DuckWarehouse(db, "main", DbtTarget(folder, "", "", {}))


@contextmanager
def watching(path: Path) -> Iterator[None]:
    """Tell other processes that the file is locked only in turns, so that they wait for theirs."""
    import filelock

    with ExitStack() as stack:
        with suppress(filelock.Timeout):  # Another watch tells them.
            stack.enter_context(filelock.FileLock(_sign_of_a_watch(path)).acquire(timeout=1))
        _WATCHED_HERE.add(path.resolve())
        stack.callback(_WATCHED_HERE.discard, path.resolve())
        yield


def _sign_of_a_watch(path: Path) -> Path:
    return Path(f"{path.resolve()}.watched")


def _is_watched_elsewhere(path: Path) -> bool:
    if path.resolve() in _WATCHED_HERE or not _sign_of_a_watch(path).exists():
        return False
    import filelock

    try:
        with filelock.FileLock(_sign_of_a_watch(path), blocking=False):
            return False
    except OSError:  # It is held, or is another user's.
        return True


def _attach(db: duckdb.DuckDBPyConnection, path: Path, read_only: bool) -> None:
    began = time.monotonic()
    while True:
        try:
            db.execute(f"attach {sql_string(path)} as warehouse (type duckdb, read_only {read_only})")
            return
        except duckdb.IOException as error:
            if "lock" not in str(error).replace(str(path), ""):
                raise
            waited = time.monotonic() - began
            if waited > LOCK_WAIT_SECONDS and (waited > WAIT_FOR_A_WATCH_SECONDS or not _is_watched_elsewhere(path)):
                raise WorkauditError(
                    f"{path} is still locked after {waited:.0f} s: another audit, a BI tool or a shell "
                    f"has it open. Close that, and let readers use `workaudit export`.\n{error}"
                ) from None
            time.sleep(0.1)
