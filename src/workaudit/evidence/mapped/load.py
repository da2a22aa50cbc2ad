"""Fill a raw table for each log and status table. A source is loaded whole or not at all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from workaudit.config import Mapped, Rows, spellings
from workaudit.config.fields import MistakeAt
from workaudit.config.models import Ended
from workaudit.errors import WorkauditError
from workaudit.evidence import cells
from workaudit.evidence import load as ledgers
from workaudit.evidence.diagnose import READ_ERRORS
from workaudit.evidence.load import Read
from workaudit.evidence.mapped import strays, zones
from workaudit.evidence.mapped.columns import check, mapped
from workaudit.evidence.mapped.origins import Origins, expected_of, files_of
from workaudit.evidence.mapped.parts import Bookmark, digest, may_show_pruned_work
from workaudit.evidence.snapshots import When
from workaudit.evidence.streams import file_format
from workaudit.evidence.tables import Table, left_out
from workaudit.text import sql_name
from workaudit.warehouse import Warehouse, raw_name

_NEW_IDS = "workaudit_new_ids"
_RUN_COLUMNS = {
    **dict.fromkeys(("source", "job", "blind_spot", "note", "reading", "bookmark"), cells.SQL_TYPES["text"]),
    "is_partial": cells.SQL_TYPES["boolean"],
    **dict.fromkeys(("cutoff_at", "complete_at"), cells.SQL_TYPES["instant"]),
    **dict.fromkeys(
        ("max_age_seconds", "late_seconds", "backfill_seconds", "backfill_every_seconds"), cells.SQL_TYPES["seconds"]
    ),
}


@dataclass(frozen=True)
class _Stored:
    table: str
    read: Read


def load_source(
    warehouse: Warehouse,
    name: str,
    source: Mapped,
    labels: Sequence[str],
    *,
    may_link: bool,
    bookmark: Bookmark | None = None,
) -> tuple[dict[str, Any], Read]:
    """Return the source's entry in the var workaudit_sources, with its `facts` for workaudit_raw__sources.

    `may_link` says that its files outlast the audit. With a `bookmark`, only what is new in a log is read.
    """
    cells.prepare(warehouse.workbench)
    entry = {key: value for key in source.SETTINGS if (value := getattr(source, key)) is not None}
    facts: dict[str, Any] = {"reading": _reading(source)}
    read = Read()
    with Origins(warehouse.workbench) as origins:
        store = partial(_store, warehouse, origins, labels=labels, may_link=may_link)
        # The promises first: a job may be newer than its promise, but must not seem to be absent.
        for keys, rows in source.other_tables():
            try:
                stored = store(f"{name} {keys[1]}" if keys[1:] else name, rows, files_of(rows))
            except MistakeAt as mistake:
                raise MistakeAt((*keys, *mistake.keys), str(mistake)) from None
            read += stored.read
            if isinstance(rows, Ended):
                entry.setdefault("ended", []).append({"from": stored.table, "outcome": rows.outcome})
            else:
                entry["accepted"] = {"from": stored.table}

        earlier = strays.Earlier(warehouse, name, bookmark.words if bookmark else set())
        store, files = partial(store, name, source, earlier=earlier), files_of(source)
        if bookmark:
            stored = _store_what_is_new(warehouse, store, name, source, files, bookmark)
            facts |= {"is_partial": bookmark.is_partial, "bookmark": bookmark.as_text(stored.read.doubt)}
        else:
            stored = store(files)
    facts["blind_spot"] = stored.read.doubt
    return {
        source.kind: stored.table,
        "loaded": True,
        "values": source.values,
        "facts": facts,
        **entry,
    }, read + stored.read


def _store_what_is_new(
    warehouse: Warehouse, store: Callable[..., _Stored], name: str, log: Mapped, files: list[Path], bookmark: Bookmark
) -> _Stored:
    """New rows that are empty, in doubt, or unclear by themselves are judged among the rest."""
    new = bookmark.new_among(files, expected_of(log))
    try:
        stored = store(new or files[-1:], only_columns=bool(files and not new), new=bookmark)
    except (MistakeAt, WorkauditError, *READ_ERRORS):
        if not bookmark.is_partial:
            raise
    else:
        db, table = warehouse.workbench, sql_name(stored.table)
        if bookmark.is_partial and may_show_pruned_work(warehouse, name, table, bookmark):
            db.execute(f"create or replace temporary table {_NEW_IDS} as select distinct work_id from {table}")
            stored = store(files, of_new_ids=True)
        has_moved = bookmark.forget_what_moved()
        if not bookmark.is_partial or not (
            stored.read.doubt or has_moved or zones.has_repeated_hour(db, log, sql_name(stored.table))
        ):
            return stored
    bookmark.is_partial = False
    return store(files)


def _reading(source: Mapped) -> str:
    """Changes when the same rows would give other ids or times."""
    ours = {name: headings for name, headings in source.columns.items() if name in spellings.columns(source.kind)}
    stated = source.model_dump(include={"header", "timezone", "times_from", "preset", "pattern"})
    others = [rows.columns for _, rows in source.other_tables() if rows.kind == "accepted"]
    return digest(ours, stated, others)


def state_the_run(warehouse: Warehouse, job: str, when: When, facts: Mapping[str, Mapping[str, Any]]) -> None:
    """What changes from run to run is in a table, since a changed var has the project compiled again."""
    shared = {"job": job, "cutoff_at": when.cutoff, "backfill_seconds": when.backfill_seconds}
    shared["backfill_every_seconds"] = when.backfill_every_seconds
    rows = [dict.fromkeys(_RUN_COLUMNS) | {"source": name, **own, **shared} for name, own in facts.items()]
    with warehouse.replacing() as replace:
        replace(raw_name("sources"), cells.as_rows(rows, _RUN_COLUMNS), False)


def _store(
    warehouse: Warehouse,
    origins: Origins,
    name: str,
    rows: Rows,
    files: Sequence[Path],
    *,
    labels: Sequence[str],
    may_link: bool,
    only_columns: bool = False,
    of_new_ids: bool = False,
    new: Bookmark | None = None,
    earlier: strays.Earlier | None = None,
) -> _Stored:
    check_cells = partial(check, warehouse.workbench, rows, labels)
    is_parquet = all(file_format(path) == "parquet" for path in files)
    is_large = sum(path.stat().st_size for path in files) >= ledgers.LINK_FROM_BYTES

    def store(tables: list[Table]) -> _Stored:
        matched, selected, doubt = mapped(rows, tables, labels, None if only_columns else earlier)
        # A table on Postgres keeps the columns that it once had, so another set of them is another table.
        table = raw_name(f"{rows.kind}_{digest(name, *sorted(matched.columns))}")
        view = selected.view if may_link and is_parquet and is_large and not (only_columns or of_new_ids) else None
        if view:
            check_cells(tables)
        copied = f"select * exclude (file_number) from ({selected.sql}) as every"
        if of_new_ids:
            copied += f" semi join {_NEW_IDS} as ids on every.work_id is not distinct from ids.work_id"
        with warehouse.replacing() as replace:
            replace(table, view or f"{copied} {'limit 0' * only_columns}", bool(view))
        if only_columns:
            return _Stored(table, Read())
        [(count,)] = warehouse.workbench.execute(f"select count(*) from {sql_name(table)}").fetchall()
        others = left_out(tables)
        return _Stored(table, Read(len(files), count + others.total(), dict(others), doubt=doubt))

    return origins.read(rows, store, check_cells, files, new)
