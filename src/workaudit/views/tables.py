"""The public tables, as the commands that show them need them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from importlib.resources import files
from typing import Any

from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

STATUS, INCIDENTS = "workaudit__source_status", "workaudit__incidents"
FINDING_ROWS, OPEN_WORK = "workaudit__finding_rows", "workaudit__open_work"
OF_AUDIT = (
    STATUS,
    INCIDENTS,
    OPEN_WORK,
    "workaudit__current_state",
    "workaudit__timeseries",
    "workaudit__daily",
    "workaudit__snapshots",
    "workaudit__verdicts",
    "workaudit__findings",
    FINDING_ROWS,
    "workaudit__gate",
    "workaudit__last_run",
)
OF_EFFECTS = DUPLICATE_EFFECTS, UNSTABLE_KEYS, TOOLS, EFFECTS_GATE, EFFECT_INCIDENTS = (
    "workaudit__duplicate_effects",
    "workaudit__unstable_keys",
    "workaudit__tools",
    "workaudit__effects_gate",
    "workaudit__effect_incidents",
)
OF_DELIVERABLES = CHECKS, FAULTS = "workaudit__deliverable_checks", "workaudit__deliverable_faults"
OF_LABELS = ("workaudit__incident_labels", "workaudit__daily_labels")
PUBLIC = (*OF_AUDIT, *OF_LABELS, *OF_EFFECTS, *OF_DELIVERABLES)


def statement(warehouse: Warehouse, package: str, name: str, **parts: object) -> str:
    """The SQL in a package's file of that name, with its tables and parts filled in."""
    return warehouse.fill(files(package).joinpath(f"{name}.sql").read_text(encoding="utf-8"), **parts)


def whole(warehouse: Warehouse, name: str) -> list[Row]:
    """Every row of a small table, or none where the warehouse lacks it."""
    return warehouse.query(f"select * from {warehouse.table(name)}") if warehouse.has(name) else []


def listed(warehouse: Warehouse, values: Iterable[str | datetime]) -> str:
    """SQL for what follows `in (`. Unlike a subquery, it narrows a view before the view's joins."""
    return ", ".join(map(warehouse.literal, dict.fromkeys(values))) or "null"


def at_last_verified(warehouse: Warehouse, sources: list[Row]) -> str:
    """SQL that is true in the snapshots whose findings stand, given rows of workaudit__source_status."""
    cutoffs = {row["source"]: row["last_verified_at"] for row in sources if row["last_verified_at"]}
    pairs = (
        f"source = {warehouse.literal(name)} and cutoff_at = {warehouse.literal(at)}" for name, at in cutoffs.items()
    )
    return f"cutoff_at in ({listed(warehouse, cutoffs.values())}) and ({' or '.join(pairs) or 'false'})"


def first_rows(rows: str, condition: str, limit: int) -> str:
    sql = files(__package__).joinpath("rows.sql").read_text(encoding="utf-8")
    return sql.format(rows=rows, condition=condition, limit=limit)


def finding_rows(warehouse: Warehouse, condition: str, limit: int = 2**31 - 1) -> list[Row]:
    rows = warehouse.query(first_rows(warehouse.table(FINDING_ROWS), condition, limit))
    return [{name: value for name, value in row.items() if name != "place"} for row in rows]


def standing_findings(warehouse: Warehouse) -> str:
    return statement(warehouse, __package__, "standing")


def plain_id(column: str) -> str:
    """SQL for an id as a careless export might have spelled it: in any letter case, or with a trailing .0."""
    return f"lower(case when {column} like '%.0' then left({column}, length({column}) - 2) else {column} end)"


def is_remembered(warehouse: Warehouse) -> str:
    """SQL that is false for the rows of a pruned source, in the tables that dbt does not keep."""
    return f"source in (select source from {warehouse.table('workaudit__snapshots')})"


def grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    """By one column's value, or by a tuple of several. A key that no row has gives an empty list."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in columns) if len(columns) > 1 else row[columns[0]]].append(row)
    return groups
