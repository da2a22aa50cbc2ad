"""Read ledgers from Postgres, all in one read-only transaction."""

import selectors
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from workaudit.collect.postgres import standby as postgres_standby
from workaudit.collect.postgres.queries import HORIZON, Library
from workaudit.collect.reading import EPOCH, FINDINGS, FOREVER_SECONDS, Reading
from workaudit.collect.snapshot import ARROW_TYPES, Cut, SnapshotFolder
from workaudit.errors import WorkauditError
from workaudit.evidence.schema import ACCEPTED, LEDGERS, Column, Relation
from workaudit.postgres_url import parse_url
from workaudit.text import sql_name

Connection = psycopg.Connection[tuple[Any, ...]]

CHUNK_BYTES = 4 << 20
# A row that the transaction can see has happened, whatever its writer's clock said.
PAST_EVENTS = {"accepted_at", "enqueued_at", "leased_at", "recorded_at", "reopened_at"}
# A server's own words in these classes of error can quote a row's values.
QUOTES_DATA = ("22", "P0")
SQL_TYPES = {"text": "text", "instant": "timestamptz", "boolean": "boolean", "seconds": "float8"}
# A column of such a type is a payload, even if it is called `task`.
PAYLOAD_TYPES = ("json", "jsonb", "bytea")
ADVICE: dict[str | None, str] = {
    "42P01": "\nCheck the database, the schema and any table prefix.",
    "42703": "\nThe tables are not laid out as the query expects. For a library, check its version.",
    "57014": "\nRaise --timeout, or narrow the query.",
}
# Words of an error that only an old schema gives.
TOO_OLD = {
    '"procrastinate_workers"': "\nThis needs Procrastinate 3.1 or later. Upgrade it, and apply its migrations.",
    "column job.attempts": "\nThis needs PgQueuer 1.0 or later. Upgrade it, and run `pgq upgrade`.",
}


@dataclass(frozen=True)
class Database:
    url: str
    timeout_seconds: float
    schema: str | None = None

    @property
    def name(self) -> str:
        """Host, port and database, without credentials."""
        parts = parse_url(self.url)
        return f"{parts.get('host', 'localhost')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        defaults = {"connect_timeout": 10, "keepalives_idle": 30, "application_name": "workaudit"}
        try:
            connection = psycopg.connect(
                **{**defaults, **parse_url(self.url), "client_encoding": "UTF8"}, prepare_threshold=None
            )
        except psycopg.Error as error:
            raise WorkauditError(f"cannot connect to Postgres at {self.name}: {error}") from None
        with closing(connection):
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            yield connection

    def begin(self, connection: Connection) -> None:
        """Start a transaction without taking its snapshot. LOCAL leaves nothing behind in a pooler."""
        connection.rollback()
        timeout = max(1, int(self.timeout_seconds * 1000))
        settings = {
            "statement_timeout": timeout,
            "idle_in_transaction_session_timeout": max(timeout, 60_000),
            "lock_timeout": min(timeout, 5000),
            "timezone": "'UTC'",
            "datestyle": "'ISO'",
            # An error is better than a policy that quietly hides rows.
            "row_security": "off",
            **({"search_path": sql_name(self.schema)} if self.schema else {}),
        }
        connection.execute("; ".join(f"set local {name} = {value}" for name, value in settings.items()))


@dataclass(frozen=True)
class _Plan:
    ledger: Relation
    select: str
    columns: list[Column]
    tables: set[str]


def read_queue(
    database: Database, queries: Mapping[str, str], library: Library | None, folder: SnapshotFolder
) -> Reading:
    """With no library, what the evidence can reveal is judged from the tables that the queries read."""
    with database.connect() as connection:
        plans = [_plan(database, connection, ledger, queries[ledger.name]) for ledger in LEDGERS]
        cut = _take_cut(database, connection, plans)
        cut.terminal_complete_since = EPOCH
        if HORIZON in queries:
            with _explained(f"the {HORIZON} query"):
                since = f"select max(since::timestamptz) from (\n{queries[HORIZON]}\n) as query (since)"
                cut.terminal_complete_since = connection.execute(since).fetchall()[0][0] or EPOCH
        accepted, queued, leased, _ = (plan.tables for plan in plans)
        with _explained("taking the cut"):
            jobs = [sql_name(library.jobs)] if library else sorted(queued)
            ((cut.generation,),) = connection.execute(_bundled("generation"), [jobs])
        cut.kept_since, *_ = [_write(folder, connection, plan, cut.cutoff_at) for plan in plans]
    if not any(folder.rows.values()):
        cut.notes.append("The queries returned no rows at all.")
    if library:
        return Reading(cut, set(library.reveals))
    return Reading(cut, set(FINDINGS) if accepted - queued - leased else {"EXPIRED_LEASE"})


def read_acceptance(database: Database, query: str, folder: SnapshotFolder) -> Cut:
    with database.connect() as connection:
        plan = _plan(database, connection, ACCEPTED, query)
        cut = _take_cut(database, connection, [plan])
        _write(folder, connection, plan, cut.cutoff_at)
    return cut


def _plan(database: Database, connection: Connection, ledger: Relation, query: str) -> _Plan:
    """Learn a query's columns and tables. Only the ledger's own columns will ever leave the server."""
    invisible = ", which holds a no-break space," if "\xa0" in query else ""
    with _explained(f"the {ledger.name} query{invisible}"):
        database.begin(connection)
        # Binary results need the extended protocol, in which the server refuses a second statement.
        probe = connection.execute(f"select * from (\n{query}\n) as query limit 0", binary=True)
        returned = {column.name.lower(): column for column in probe.description or ()}
        returned = {name: column for name, column in returned.items() if not _is_payload(column)}
        locked = connection.execute(_bundled("locked_tables"))
    if absent := [column.name for column in ledger.columns if column.required and column.name not in returned]:
        raise WorkauditError(
            f"the {ledger.name} query must return {' and '.join(absent)}; it returns {', '.join(returned)}"
        )
    columns = [column for column in ledger.columns if column.name in returned and column.name != "snapshot_id"]
    casts = ", ".join(_cast(returned[column.name], column) for column in columns)
    return _Plan(ledger, f"select {casts} from (\n{query}\n) as query", columns, {name for (name,) in locked})


def _bundled(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text()


def _is_payload(column: psycopg.Column) -> bool:
    return column.name.lower() in ("task", "queue") and column.type_display in PAYLOAD_TYPES


def _cast(returned: psycopg.Column, wanted: Column) -> str:
    name = sql_name(returned.name)
    # COPY spells these as a cast to text would, and sooner.
    if wanted.kind == "text" and returned.type_display in ("int2", "int4", "int8", "uuid"):
        return name
    return f"{name}::{SQL_TYPES[wanted.kind]}"


def _take_cut(database: Database, connection: Connection, plans: list[_Plan]) -> Cut:
    with _explained("taking the cut"):
        database.begin(connection)
        distrust = postgres_standby.doubt(connection, database.name)
        database.begin(connection)
        # TRUNCATE ignores snapshots, so the tables are held before the snapshot exists.
        if tables := sorted({table for plan in plans for table in plan.tables}):
            connection.execute(f"lock table {', '.join(tables)} in access share mode")
        # now() is when the transaction began, and so could be earlier than a row that it sees.
        ((watermark, cutoff),) = connection.execute("select pg_current_snapshot()::text, clock_timestamp()")
    return Cut(cutoff, watermark, distrust=distrust)


def _write(folder: SnapshotFolder, connection: Connection, plan: _Plan, cutoff: datetime) -> datetime | None:
    """Returns the earliest accepted_at."""
    earliest: list[datetime | None] = []

    def store(text: bytearray) -> None:
        write(table := _parse(text, plan.columns, cutoff))
        if plan.ledger is ACCEPTED:
            earliest.append(pc.min(table["accepted_at"]).as_py())

    header = ",".join(column.name for column in plan.columns).encode() + b"\n"
    copy = f"copy ({plan.select}) to stdout (format csv)"
    # One thread keeps the server sending while another parses and writes.
    with (
        _explained(f"the {plan.ledger.name} query"),
        folder.writing(plan.ledger) as write,
        ThreadPoolExecutor(1) as thread,
        closing(_copy_out(connection, copy, header)) as chunks,
    ):
        pending: Future[None] = thread.submit(lambda: None)
        for chunk in chunks:
            pending.result()
            pending = thread.submit(store, chunk)
        pending.result()
    return min(filter(None, earliest), default=None)


def _parse(text: bytearray, columns: list[Column], cutoff: datetime) -> pa.Table:
    table = pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types={c.name: pa.string() if c.kind == "instant" else ARROW_TYPES[c.kind] for c in columns},
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    for index, column in enumerate(columns):
        if column.kind == "instant":
            times = _instants(table[index])
            if column.name in PAST_EVENTS:
                times = pc.if_else(pc.greater(times, cutoff), cutoff, times)
            table = table.set_column(index, column.name, times)
        elif column.kind == "seconds":
            finite = pc.min_element_wise(table[index], FOREVER_SECONDS, skip_nulls=False)
            table = table.set_column(index, column.name, finite)
    return table


def _instants(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    if pc.any(pc.ends_with(texts, "infinity")).as_py():
        texts = pc.replace_substring(texts, "-infinity", "1970-01-01 00:00:00+00")
        texts = pc.replace_substring(texts, "infinity", "9999-01-01 00:00:00+00")
    return texts.cast(ARROW_TYPES["instant"])


def _copy_out(connection: Connection, statement: str, header: bytes) -> Generator[bytearray]:
    """Whole rows, a few megabytes at a time. psycopg's own Copy costs several times as much for each row."""
    libpq = connection.pgconn
    with connection.cursor().copy(statement), selectors.DefaultSelector() as selector:
        selector.register(libpq.socket, selectors.EVENT_READ)
        chunk, next_row = bytearray(header), libpq.get_copy_data
        while True:
            size, row = next_row(1)
            if size > 0:
                chunk += row
            elif size < 0:
                break
            else:
                if len(chunk) >= CHUNK_BYTES:
                    yield chunk
                    chunk = bytearray(header)
                selector.select()
                libpq.consume_input()
        for result in list(iter(libpq.get_result, None)):
            if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(result)
    yield chunk


@contextmanager
def _explained(step: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if (error.sqlstate or "").startswith(QUOTES_DATA):
            reason = f"{type(error).__name__} (the server's message is withheld, as it may quote a row)"
        else:
            reason = error.diag.message_primary or str(error)
        advice = next((text for words, text in TOO_OLD.items() if words in reason), ADVICE.get(error.sqlstate, ""))
        raise WorkauditError(f"{step} failed: {reason}{advice}") from None
    except pa.ArrowInvalid:
        raise WorkauditError(f"{step} returned a row of over 1 MB, or a year outside 1 to 9999") from None
