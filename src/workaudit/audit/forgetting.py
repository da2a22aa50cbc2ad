"""Prune or reset history. The macros decide what may go."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from workaudit.audit import project, runner
from workaudit.audit.decisions import INCIDENT_TABLES
from workaudit.errors import WorkauditError
from workaudit.evidence import cells
from workaudit.warehouse import Warehouse, raw_name

_SNAPSHOTS = "workaudit__snapshots"
_SPAN = {"source": "varchar", "first_cutoff_at": "timestamptz", "kept_from": "timestamptz"}


def forget(warehouse: Warehouse, macro: str, arguments: dict[str, str]) -> tuple[int, int]:
    """Return how many snapshots were forgotten, and how many are kept."""
    if not any(map(warehouse.has, INCIDENT_TABLES)):
        warehouse.require(_SNAPSHOTS)
    if "before" not in arguments and arguments and not _matches(warehouse, arguments):
        raise WorkauditError("No snapshot in the history matches. workaudit__snapshots lists them.")
    before = _count(warehouse)
    project.run_operation(warehouse, macro, **arguments)
    kept = _count(warehouse)
    return before - kept, kept


def trim(warehouse: Warehouse, first_cutoffs: Mapping[str, datetime], before: datetime) -> None:
    """Forget each source's snapshots from its first cutoff up to `before`, and none that is earlier."""
    spans = [{"source": name, "first_cutoff_at": first, "kept_from": before} for name, first in first_cutoffs.items()]
    with warehouse.replacing() as replace:
        replace(raw_name("trims"), cells.as_rows(spans, _SPAN), False)
    runner.trim(warehouse)


def audited_among(warehouse: Warehouse, snapshot_ids: Sequence[str]) -> set[str]:
    """Not one that lacked a file or some of its rows, whose work has not been judged."""
    listed = ", ".join(map(warehouse.literal, snapshot_ids))
    query = f"""
        select snapshot_id from {warehouse.table(_SNAPSHOTS)}
        where snapshot_id in ({listed}) and coalesce(reason, '') not in ('ledger_not_read', 'row_count_differs')"""
    return {row["snapshot_id"] for row in (warehouse.query(query) if snapshot_ids else ())}


def _matches(warehouse: Warehouse, named: dict[str, str]) -> bool:
    condition = " and ".join(f"{column} = {warehouse.literal(value)}" for column, value in named.items())
    tables = [_SNAPSHOTS] if "snapshot_id" in named else [_SNAPSHOTS, "hist_workaudit__calls"]
    return any(
        warehouse.query(f"select 1 from {warehouse.table(name)} where {condition} limit 1")
        for name in filter(warehouse.has, tables)
    )


def _count(warehouse: Warehouse) -> int:
    if not warehouse.has(_SNAPSHOTS):
        return 0
    return int(warehouse.query(f"select count(*) as snapshots from {warehouse.table(_SNAPSHOTS)}")[0]["snapshots"])
