"""Fill a raw table for each log and status table. A source is loaded whole or not at all."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from workaudit.config import Mapped, Rows
from workaudit.config.fields import MistakeAt
from workaudit.evidence import cells
from workaudit.evidence import load as ledgers
from workaudit.evidence.load import Read
from workaudit.evidence.mapped.columns import checker, mapped
from workaudit.evidence.mapped.logs import IndexedLog
from workaudit.evidence.mapped.origins import Opened, Origins, files_of
from workaudit.evidence.streams import file_format
from workaudit.text import sql_name
from workaudit.warehouse import Warehouse, raw_name

_RUN_COLUMNS = {
    **dict.fromkeys(("source", "job", "blind_spot", "note"), cells.SQL_TYPES["text"]),
    **dict.fromkeys(("cutoff_at", "complete_at"), cells.SQL_TYPES["instant"]),
    **dict.fromkeys(
        ("max_age_seconds", "late_seconds", "backfill_seconds", "backfill_every_seconds"), cells.SQL_TYPES["seconds"]
    ),
}


@dataclass(frozen=True)
class When:
    """The cutoffs that the user asks for. With none, a source's own rows decide."""

    cutoff: datetime | None = None
    backfill_seconds: float | None = None
    backfill_every_seconds: float | None = None


def load_source(
    warehouse: Warehouse, name: str, source: Mapped, labels: Sequence[str], *, may_link: bool
) -> tuple[dict[str, Any], Read]:
    """Return the source's entry in the var workaudit_sources. `may_link` says that its files outlast the audit."""
    cells.prepare(warehouse.workbench)
    entry = {key: value for key in source.SETTINGS if (value := getattr(source, key)) is not None}
    read = Read()
    with Origins(warehouse.workbench) as origins:
        # The promises first: a job may be newer than its promise, but must not seem to be absent.
        if source.accepted:
            try:
                promises, read = _store(warehouse, origins, name, source.accepted, labels, may_link)
            except MistakeAt as mistake:
                raise MistakeAt(("accepted", *mistake.keys), str(mistake)) from None
            entry["accepted"] = {"from": promises}
        table, more = _store(warehouse, origins, name, source, labels, may_link)
    return {source.kind: table, "loaded": True, "values": source.values, **entry}, read + more


def state_the_run(warehouse: Warehouse, job: str, when: When, facts: Mapping[str, Mapping[str, Any]]) -> None:
    """What changes from run to run is in a table, since a changed var makes dbt parse the project again."""
    shared = {"job": job, "cutoff_at": when.cutoff, "backfill_seconds": when.backfill_seconds}
    shared["backfill_every_seconds"] = when.backfill_every_seconds
    rows = [dict.fromkeys(_RUN_COLUMNS) | {"source": name, **own, **shared} for name, own in facts.items()]
    with warehouse.replacing() as replace:
        replace(raw_name("sources"), cells.as_rows(rows, _RUN_COLUMNS), False)


def _store(
    warehouse: Warehouse, origins: Origins, name: str, rows: Rows, labels: Sequence[str], may_link: bool
) -> tuple[str, Read]:
    files, check = files_of(rows), checker(warehouse.workbench, rows, labels)
    view = None
    is_parquet = all(file_format(path) == "parquet" for path in files)
    if may_link and is_parquet and sum(path.stat().st_size for path in files) >= ledgers.LINK_FROM_BYTES:
        view = origins.read(rows, lambda opened: mapped(rows, opened.tables, labels)[1].view, check, files)

    def store_whole(opened: Opened) -> tuple[str, Counter[str], dict[Path, str]]:
        matched, selected = mapped(rows, opened.tables, labels)
        # A table on Postgres keeps the columns that it once had, so another set of them is another table.
        table = _table_name(rows, name, *sorted(matched.columns))
        if view:
            check(opened)
        with warehouse.replacing() as replace:
            replace(table, view or f"select * exclude (file_number) from ({selected.sql})", bool(view))
        return table, opened.left_out(), opened.doubts()

    if rows.kind == "events" and files and may_link and warehouse.is_workbench:
        table = _table_name(rows, name)
        left_out, doubts = IndexedLog(warehouse, table, rows, labels, files, view).load(origins)
    else:
        table, left_out, doubts = origins.read(rows, store_whole, check, files)
    [(count,)] = warehouse.workbench.execute(f"select count(*) from {sql_name(table)}").fetchall()
    return table, Read(len(files), count + left_out.total(), dict(left_out), doubt=min(doubts.values(), default=None))


def _table_name(rows: Rows, *facts: str) -> str:
    return raw_name(f"{rows.kind}_{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:10]}")
