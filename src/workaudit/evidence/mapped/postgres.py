"""A table at a Postgres URL. Only the columns that are asked for leave the server."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import psycopg2

from workaudit.config.fields import QUESTION, likely
from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence.mapped.parts import Bookmark
from workaudit.evidence.tables import Table, typed_table
from workaudit.postgres_url import parse_url
from workaudit.text import printable, sql_name
from workaudit.warehouse.postgres import pull

# LOCAL leaves nothing behind in a pooler. An error is better than a policy that quietly hides rows.
_BEGIN = """
    set transaction isolation level repeatable read, read only;
    set local lock_timeout = '20s'; set local statement_timeout = '1h'; set local row_security = off"""
_TABLES = """
    select c.oid::regclass::text, c.relname, n.nspname || '.' || c.relname
    from pg_class as c inner join pg_namespace as n on c.relnamespace = n.oid
    where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition
        and n.nspname !~ '^pg_|^information_schema$' and c.relname !~ '^(stg_|int_|hist_)?workaudit_'
    order by 1"""
# As of the last ANALYZE. A view has no estimate, and is left to the timeout.
_ESTIMATE = """
    select coalesce(sum(reltuples), 0) from pg_class
    where relkind in ('r', 'm')
        and (oid = %(name)s::regclass or oid in (select relid from pg_partition_tree(%(name)s)))"""
# A restart or a promotion may use transactions' numbers again. Views and foreign tables have none.
_HISTORY = """
    select concat_ws(' ', pg_postmaster_start_time(), pg_is_in_recovery(), current_database(), string_agg(oid::text, ' '
        order by oid)), txid_snapshot_xmin(txid_current_snapshot())
    from pg_class
    where oid = %(name)s::regclass or oid in (select relid from pg_partition_tree(%(name)s))
    having bool_and(relkind = 'p' or (relkind = 'r' and not relhassubclass))"""
MAX_ROWS = 100_000_000
_pulls = itertools.count()


@contextmanager
def database(db: duckdb.DuckDBPyConnection, url: str) -> Iterator[Callable[[str | None, Bookmark | None], Table]]:
    """Yield a function from a table's name to its rows. All are read at one instant."""
    settings = {"connect_timeout": 10, "keepalives_idle": 30, "application_name": "workaudit"} | parse_url(url)
    server = f"{settings.get('host', 'localhost')}:{settings.get('port', 5432)}/{settings.get('dbname', '')}"
    pulled: list[str] = []

    def pulled_as_table(label: str, sql: str) -> Table:
        pulled.append(name := f"pulled_{next(_pulls)}")
        return typed_table(db, Path(label), pull(connection, db, sql, name, "temporary table"))

    def table(typed: str | None, new: Bookmark | None) -> Table:
        name = _name_of(connection, server, typed)
        if not (only_new := _only_new(connection, name, new) if new else ""):
            _refuse_if_too_large(connection, name)
        shape = pulled_as_table(name, f"select * from {name} limit 0")

        def rows(wanted: Sequence[str]) -> str:
            listed = ", ".join(dict.fromkeys(shape.columns[key][1] for key in wanted))
            return pulled_as_table(name, f"select {listed} from {name} {only_new}").rows(wanted)

        return replace(shape, rows=rows, stands_alone=False)

    try:
        with closing(psycopg2.connect(**settings | {"client_encoding": "UTF8"})) as connection:
            connection.cursor().execute(_BEGIN)
            yield table
    except psycopg2.Error as error:
        said = (error.diag.message_primary or str(error)).strip().splitlines()[0]
        raise WorkauditError(printable(f"Postgres at {server}: {said}")) from None
    finally:
        with suppress(duckdb.Error):
            db.execute("".join(f"drop table if exists temp.{sql_name(name)};" for name in pulled))


def _only_new(connection: Any, name: str, new: Bookmark) -> str:
    """The rows of transactions that had not ended at the last audit."""
    with connection.cursor() as cursor:
        cursor.execute(_HISTORY, {"name": name})
        history, first_open = cursor.fetchone() or ("", None)
    if first_open is None:
        return ""
    new.note("transaction", first_open, history)
    # A row's number has 32 bits, and its age is right for the last 2**31 transactions.
    for first in new.positions("transaction"):
        if new.had("transaction", first, history) and 0 <= first_open - first < 2**30:
            new.is_partial = True
            return f"where age(xmin) between 0 and age('{first % 2**32}'::xid)"
    return ""


def _refuse_if_too_large(connection: Any, name: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_ESTIMATE, {"name": name})
        [(rows,)] = cursor.fetchall()
    if rows > MAX_ROWS:
        problem = f"has about {rows:,.0f} rows, past the limit of {MAX_ROWS:,} that an audit copies"
        raise EvidenceError(Path(name), f"{problem}. Name a view of the recent ones, or run the dbt package there")


def _name_of(connection: Any, server: str, typed: str | None) -> str:
    """The name as the server itself quotes it, so that nothing typed becomes SQL."""
    with connection.cursor() as cursor:
        cursor.execute(_TABLES)
        known: list[tuple[str, str, str]] = cursor.fetchall()
    wanted = (typed or "").replace('"', "")
    for fold in (str, str.lower):
        if found := [name for name, _, full in known if fold(wanted) in (fold(name.replace('"', "")), fold(full))]:
            return found[0]
    elsewhere = [full for _, bare, full in known if bare.lower() == wanted.lower()]
    advice = f"Did you mean {elsewhere[0]}?" if elsewhere else likely(wanted, (name for name, _, _ in known))
    problem = f'has no table "{typed}"' if typed != QUESTION else "needs a table's name, with --table"
    raise WorkauditError(printable(f"Postgres at {server} {problem}. {advice}"))
