"""Fill a raw table for each log and status table. A source is loaded whole or not at all."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from workaudit.config import Mapped, Rows, spellings
from workaudit.config.fields import MistakeAt
from workaudit.config.models import Ended
from workaudit.errors import WorkauditError
from workaudit.evidence import cells
from workaudit.evidence import load as ledgers
from workaudit.evidence.diagnose import READ_ERRORS
from workaudit.evidence.load import Read
from workaudit.evidence.mapped.columns import checker, mapped
from workaudit.evidence.mapped.origins import Opened, Origins, expected_of, files_of
from workaudit.evidence.mapped.parts import NewRows, Parts
from workaudit.evidence.mapped.tails import Tails
from workaudit.evidence.snapshots import When
from workaudit.evidence.streams import file_format
from workaudit.text import sql_name
from workaudit.warehouse import Warehouse, raw_name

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
    doubted: Collection[Path]


def load_source(
    warehouse: Warehouse,
    name: str,
    source: Mapped,
    labels: Sequence[str],
    *,
    may_link: bool,
    parts: Parts | NewRows | None = None,
) -> tuple[dict[str, Any], Read]:
    """Return the source's entry in the var workaudit_sources, with its `facts` for workaudit_raw__sources.

    `may_link` says that its files outlast the audit. With `parts`, only what is new in a log is read.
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

        if isinstance(parts, Parts):
            stored, facts["is_partial"], facts["bookmark"] = _what_is_new(partial(store, name, source), source, parts)
        else:
            stored = store(name, source, files_of(source), new=parts)
            facts |= {"is_partial": bool(parts and parts.is_partial), "bookmark": parts and parts.bookmark}
    facts["blind_spot"] = stored.read.doubt
    return {
        source.kind: stored.table,
        "loaded": True,
        "values": source.values,
        "facts": facts,
        **entry,
    }, read + stored.read


def _what_is_new(store: Callable[..., _Stored], log: Mapped, parts: Parts) -> tuple[_Stored, bool, str]:
    """What was stored, whether that is only a part of the log, and the bookmark that follows it."""
    new = None
    with TemporaryDirectory(prefix="workaudit-") as folder:
        tails = Tails(expected_of(log), parts.salt, parts.marks, Path(folder))
        # New rows that are empty, or do not fit by themselves, are judged among the rest.
        with suppress(MistakeAt, WorkauditError, *READ_ERRORS):
            unread = [tail for path in parts.unread if (tail := tails.of(path))]
            if unread != parts.files:
                new = store(unread or parts.files[-1:], only_columns=not unread)
    if new and not set(new.doubted) <= set(parts.files):  # Its message would name a copy.
        new = None
    stored = new or store(parts.files)
    return stored, bool(new), parts.bookmark(stored.doubted, tails.marks(stored.doubted))


def _reading(source: Mapped) -> str:
    """Changes when the same rows would give other ids or times."""
    ours = {name: headings for name, headings in source.columns.items() if name in spellings.columns(source.kind)}
    stated = source.model_dump(include={"header", "timezone", "times_from", "preset", "pattern"})
    others = [rows.columns for _, rows in source.other_tables() if rows.kind == "accepted"]
    return _digest(ours, stated, others)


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
    new: NewRows | None = None,
) -> _Stored:
    check = checker(warehouse.workbench, rows, labels)
    is_parquet = all(file_format(path) == "parquet" for path in files)
    is_large = sum(path.stat().st_size for path in files) >= ledgers.LINK_FROM_BYTES

    def store(opened: Opened) -> _Stored:
        matched, selected = mapped(rows, opened.tables, labels)
        # A table on Postgres keeps the columns that it once had, so another set of them is another table.
        table = raw_name(f"{rows.kind}_{_digest(name, *sorted(matched.columns))}")
        view = selected.view if may_link and is_parquet and is_large and not only_columns else None
        if view:
            check(opened)
        with warehouse.replacing() as replace:
            copied = f"select * exclude (file_number) from ({selected.sql}) {'limit 0' * only_columns}"
            replace(table, view or copied, bool(view))
        if only_columns:
            return _Stored(table, Read(), ())
        [(count,)] = warehouse.workbench.execute(f"select count(*) from {sql_name(table)}").fetchall()
        left_out, doubts = opened.left_out(), opened.doubts()
        read = Read(len(files), count + left_out.total(), dict(left_out), doubt=min(doubts.values(), default=None))
        return _Stored(table, read, doubts.keys())

    return origins.read(rows, store, check, files, new)


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()[:10]
