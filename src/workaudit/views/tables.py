"""The public tables, as the commands that show them need them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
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
# An id as a careless export might have spelled it: in any letter case, or with a trailing .0.
PLAIN_ID = "lower(case when work_id like '%.0' then left(work_id, length(work_id) - 2) else work_id end)"


def statement(warehouse: Warehouse, package: str, name: str, **parts: object) -> str:
    """The SQL in a package's file of that name, with its tables and parts filled in."""
    return warehouse.fill(files(package).joinpath(f"{name}.sql").read_text(encoding="utf-8"), **parts)


def whole(warehouse: Warehouse, name: str) -> list[Row]:
    """Every row of a small table, or none where the warehouse lacks it."""
    return warehouse.query(f"select * from {warehouse.table(name)}") if warehouse.has(name) else []


def listed(warehouse: Warehouse, rows: Iterable[Row], column: str) -> str:
    """SQL for what follows `in (`. Unlike a subquery, it narrows a view before the view's joins."""
    values = [*dict.fromkeys(row[column] for row in rows)]
    # Postgres would put a lone value in place of a join's key, and then join in a loop.
    return ", ".join(map(warehouse.literal, values + values[:1])) or "null"


def among(warehouse: Warehouse, rows: Sequence[Row], *columns: str) -> str:
    """SQL that is true where each column has a value that it has in one of the rows."""
    return " and ".join(f"{column} in ({listed(warehouse, rows, column)})" for column in columns)


def at_last_verified(warehouse: Warehouse, sources: list[Row]) -> str:
    """SQL that is true in the snapshots whose findings stand, given rows of workaudit__source_status."""
    verified = [{**row, "cutoff_at": row["last_verified_at"]} for row in sources if row["last_verified_at"]]
    pairs = " or ".join(among(warehouse, [row], "source", "cutoff_at") for row in verified)
    return f"{among(warehouse, verified, 'cutoff_at')} and ({pairs or 'false'})"


def first_rows(rows: str, condition: str, limit: int) -> str:
    sql = files(__package__).joinpath("rows.sql").read_text(encoding="utf-8")
    return sql.format(rows=rows, condition=condition, limit=limit)


def is_remembered(warehouse: Warehouse) -> str:
    """SQL that is false for the rows of a pruned source, in the tables that dbt does not keep."""
    return f"source in (select source from {warehouse.table('workaudit__snapshots')})"


def grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    """By one column's value, or by a tuple of several. A key that no row has gives an empty list."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in columns) if len(columns) > 1 else row[columns[0]]].append(row)
    return groups
