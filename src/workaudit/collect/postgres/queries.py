"""Query files: SELECT statements, each under a `-- name: LEDGER` line."""

import re
from collections.abc import Set
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from workaudit.errors import WorkauditError
from workaudit.evidence.schema import LEDGERS
from workaudit.text import named_sql, sql_name, sql_string

HORIZON = "terminal_complete_since"
# More than a few unlucky deploys would cause.
CRASH_LOOP_PICKS = 5
_LEDGER_NAMES = [ledger.name for ledger in LEDGERS]


@dataclass(frozen=True)
class Library:
    # The table that holds its open jobs, and gives them their ids.
    jobs: str
    # The findings that one cut of it could show.
    reveals: Set[str]


def statement(text: str) -> str:
    """The text without its closing semicolon, so that it can stand as a subquery."""
    return re.sub(r";(?:\s|;|--[^\n]*+|/\*(?s:(?!\*/).)*+\*/)*+\Z", "", text).strip()


def parse(text: str, origin: str) -> dict[str, str]:
    preamble, sections = named_sql(text)
    queries: dict[str, str] = {}
    for heading, body in sections:
        name = heading.lower()
        if name not in (*_LEDGER_NAMES, HORIZON):
            raise WorkauditError(
                f"{origin}: '-- name: {heading}' is not one of {', '.join(_LEDGER_NAMES)} or {HORIZON}"
            )
        if name in queries:
            raise WorkauditError(f"{origin}: '-- name: {name}' appears twice")
        queries[name] = statement(body)
    if absent := [name for name in _LEDGER_NAMES if not queries.get(name)]:
        raise WorkauditError(
            f"{origin} has no query for {', '.join(absent)}. Put each under a line such as '-- name: {absent[0]}'."
        )
    if re.sub(r"--[^\n]*|/\*.*?\*/", "", preamble, flags=re.DOTALL).strip():
        raise WorkauditError(f"{origin}: only comments may come before the first '-- name:' line")
    return queries


def from_file(path: Path) -> dict[str, str]:
    return parse(_text(path), str(path))


def single(path: Path) -> str:
    """The one query in a file."""
    if not (query := statement(_text(path))):
        raise WorkauditError(f"{path} is empty")
    return query


def pgqueuer(jobs: str, lease_seconds: float, names_crashes: bool) -> dict[str, str]:
    """With `names_crashes`, the jobs of an unlogged table are in a namespace that changes when a crash empties it."""
    jobs, log = sql_name(jobs), sql_name(f"{jobs}_log")
    unlogged = "(select relpersistence = 'u' from pg_catalog.pg_class where oid = {}::regclass)".format
    # A crash starts the ids again. It also resets the server's statistics, which a clean restart keeps.
    since = "to_char(stats_reset, '\"since\" YYYY-MM-DD HH24:MI:SS.MS')"
    namespace = f"(select {since} from pg_catalog.pg_stat_archiver where {unlogged(sql_string(jobs))})"
    last_queued = f"select coalesce(max(id), 0) from {log} where job_id = job.id and status = 'queued'"
    return _bundled(
        "pgqueuer",
        jobs=jobs,
        log=log,
        lease_seconds=float(lease_seconds),
        log_is_unlogged=unlogged(sql_string(log)),
        namespace=namespace if names_crashes else "null::text",
        picks=f"(select count(*) from {log} where job_id = job.id and status = 'picked' and id > ({last_queued}))",
        crash_loop=CRASH_LOOP_PICKS,
    )


def procrastinate(lease_seconds: float) -> dict[str, str]:
    # A retry that a queueing lock refuses is rolled back, and leaves only its transaction's id in the row.
    last = "(pg_snapshot_xmax(pg_current_snapshot())::text::bigint - 1)"
    changed_by = f"greatest({last} - (({last} - job.xmax::text::bigint) & 4294967295), 0)::text::xid8"
    is_wedged = f"""case when job.queueing_lock is null or job.xmax = '0' then false
    when pg_xact_status({changed_by}) = 'aborted' then exists (
        select from procrastinate_jobs as later where later.queueing_lock = job.queueing_lock and later.id > job.id
    ) else false end"""
    return _bundled("procrastinate", lease_seconds=float(lease_seconds), is_wedged=is_wedged)


def _bundled(library: str, **fragments: object) -> dict[str, str]:
    """A library's queries, with each {name} replaced by a piece of SQL."""
    text = files(__package__).joinpath("sql", f"{library}.sql").read_text()
    return {name: query.format(**fragments) for name, query in parse(text, library).items()}


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise WorkauditError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
