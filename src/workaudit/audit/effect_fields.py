"""Say which action each finding is about, from the input in hand."""

import json

from workaudit.evidence import cells
from workaudit.text import sql_string
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

MAX_VALUE_LENGTH = 200
FIELDS = "workaudit__effect_fields"
_KEY = ("source", "tool_name", "work_id")
_COLUMNS = dict.fromkeys((*_KEY, "identifying_values"), "varchar")
Finding = tuple[str, ...]


def finding_of(row: Row) -> Finding:
    return tuple(row.get(name) or "" for name in _KEY)


def stored(warehouse: Warehouse) -> dict[Finding, str]:
    rows = warehouse.query(f"select * from {warehouse.table(FIELDS)}") if warehouse.has(FIELDS) else []
    return {finding_of(row): row["identifying_values"] for row in rows}


def in_hand(warehouse: Warehouse, findings: list[Row]) -> dict[Finding, str]:
    """From the input that was just loaded: `order_id="o-1", amount=5`."""
    wanted = {
        (row["source"], row["tool_name"], call_id): finding_of(row)
        for row in findings
        if row["verdict"] != "UNVERIFIABLE"
        for call_id in (*(row["call_ids"] or "").split(", "), row["first_call_id"])
    }
    ids = sql_string(json.dumps([call_id for *_, call_id in wanted]))
    earliest = min((row["first_started_at"] for row in findings if row["first_started_at"]), default="-infinity")
    query = f"from values_in_hand({ids}, '{earliest}') where fields is not null order by call_id"
    values = {}
    for source, tool, call_id, names, fields in warehouse.workbench.execute(query).fetchall() if wanted else ():
        pairs = [f"{name}={_short(text)}" for name, text in zip(names, fields, strict=True) if text]
        if pairs and (finding := wanted.get((source, tool, call_id))):
            values[finding] = ", ".join(pairs)
    return values


def _short(text: str) -> str:
    return text if len(text) <= MAX_VALUE_LENGTH else text[:MAX_VALUE_LENGTH] + "..."


def store(warehouse: Warehouse, values: dict[Finding, str]) -> None:
    """Add these, and drop the values of incidents that have closed."""
    if not values and not warehouse.has(FIELDS):
        return
    standing = warehouse.query(warehouse.fill("select * from {workaudit__effect_incidents} where closed_at is null"))
    unclosed = {(row["source"], row["task"], row["work_id"]) for row in standing}
    kept = [(*finding, text) for finding, text in (stored(warehouse) | values).items() if finding in unclosed]
    with warehouse.replacing() as replace:
        replace(FIELDS, cells.as_rows([dict(zip(_COLUMNS, row, strict=True)) for row in kept], _COLUMNS), False)
