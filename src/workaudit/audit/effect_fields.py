"""Say which action each finding is about, from the input in hand."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from workaudit.evidence import cells
from workaudit.text import printable
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row
from workaudit.warehouse.duck import scratch_duckdb

FIELDS = "workaudit__effect_fields"
_KEY = ("source", "tool_name", "work_id")
_COLUMNS = dict.fromkeys((*_KEY, "identifying_values"), "varchar")
Finding = tuple[str, ...]


def finding_of(row: Row) -> Finding:
    return tuple(row.get(name) or "" for name in _KEY)


def stored(warehouse: Warehouse) -> dict[Finding, str]:
    rows = warehouse.query(f"select * from {warehouse.table(FIELDS)}") if warehouse.has(FIELDS) else []
    return {finding_of(row): row["identifying_values"] for row in rows}


def in_hand(warehouse: Warehouse, paths: Sequence[Path], source: str, findings: list[Row]) -> dict[Finding, str]:
    """The load kept no value, so the files of these findings are read again."""
    # These import Arrow, which a look at stored values is spared.
    from workaudit.evidence.calls import files, identifying, load

    named = warehouse.query(warehouse.fill("select * from {workaudit__tools} where identifying_fields is not null"))
    tools = {row["tool_name"]: row["identifying_fields"].split(", ") for row in named}
    findings = [row for row in findings if row["tool_name"] in tools and row["verdict"] != "UNVERIFIABLE"]
    ids = {call_id for row in findings for call_id in _call_ids(row)}
    if not ids:
        return {}
    listed = ", ".join(map(warehouse.literal, ids))
    query = f"select distinct file_path from {warehouse.table(load.RAW_CALLS)} where call_id in ({listed})"
    names = {row["file_path"] for row in warehouse.query(query)}
    kinds = {path: kind for path, kind in files.at(paths).kinds.items() if printable(path) in names}
    if not kinds:
        return {}
    with TemporaryDirectory(prefix="workaudit-") as folder, scratch_duckdb(Path(folder)) as scratch:
        values = identifying.values_of(scratch.workbench, kinds, tools, ids)
    by_call = {(stated or source, tool, call_id): text for (stated, tool, call_id), text in values.items()}
    return {
        finding_of(row): text
        for row in findings
        for call_id in _call_ids(row)
        if (text := by_call.get((row["source"], row["tool_name"], call_id)))
    }


def _call_ids(finding: Row) -> Iterator[str]:
    yield from (finding["call_ids"] or "").split(", ")
    yield finding["first_call_id"]


def store(warehouse: Warehouse, values: dict[Finding, str]) -> None:
    """Add these, and drop the values of incidents that have closed."""
    if not values and not warehouse.has(FIELDS):
        return
    standing = warehouse.query(warehouse.fill("select * from {workaudit__effect_incidents} where closed_at is null"))
    unclosed = {(row["source"], row["task"], row["work_id"]) for row in standing}
    kept = [(*finding, text) for finding, text in (stored(warehouse) | values).items() if finding in unclosed]
    with warehouse.replacing() as replace:
        replace(FIELDS, cells.as_rows([dict(zip(_COLUMNS, row, strict=True)) for row in kept], _COLUMNS), False)
