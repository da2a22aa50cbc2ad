"""Fill the raw tables of tool calls. A file is loaded whole or not at all."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence import cells, diagnose, readers
from workaudit.evidence.calls import files, traces
from workaudit.evidence.calls.files import CallFiles
from workaudit.evidence.calls.stand_ins import CallSettings, without_values
from workaudit.evidence.tables import has_no_bytes
from workaudit.evidence.tool_calls import TOOL_CALLS
from workaudit.text import printable
from workaudit.warehouse import Warehouse, raw_name

_GATE = "workaudit__effects_gate"
RAW_CALLS, RAW_FILES = raw_name(TOOL_CALLS.name), raw_name("call_files")
_IDS = ("tool_name", "scope")
# In memory, if every call proves to be a repeat.
_LEDGER_ROWS_A_CALL = 32
_FILES = {"file_number": "bigint", **dict.fromkeys(("path", "state", "fingerprint", "job"), "varchar")}
_WITH_PATHS = "select calls.*, path as file_path from ({}) as calls left join call_files using (file_number)"
_COUNTED = f"""
    select files.* exclude (file_number),
        coalesce(spans.total + coalesce(calls.requests, 0), calls.total, 0) as row_count,
        coalesce(calls.total, 0) as call_count, coalesce(calls.enclosing, 0) as enclosing_count
    from call_files as files
    left join (
        select file_number, count(*) as total, count(*) filter (status = 'enclosing') as enclosing,
            count(*) filter (trace_id is not null and contains(call_id, '#')) as requests
        from {RAW_CALLS} group by file_number
    ) as calls using (file_number)
    left join span_counts as spans using (file_number)"""


def load_calls(
    warehouse: Warehouse, found: CallFiles, settings: CallSettings, *, needs_one: bool = False
) -> list[EvidenceError]:
    """Return an error for each file that was left out. With `needs_one`, raise them if that is every file."""
    db = warehouse.workbench
    cells.prepare(db)
    prints = files.fingerprints(found, settings)
    skipped = files.needless(found, prints, _audited(warehouse) if settings.is_settled else ())
    unread = [path for path in found.kinds if path not in skipped]
    tables = [path for path in unread if found.kinds[path] == "table"]
    numbers = {-1 - n: path for n, path in enumerate(unread) if found.kinds[path] == "trace"}
    db.execute("create or replace temporary table span_counts (file_number bigint, total bigint)")
    problems = (traces.load(db, numbers, list(settings.tools)) if numbers else []) + found.problems

    while True:
        refused = {problem.path for problem in problems}
        if needs_one and problems and refused.issuperset(found.kinds):
            raise WorkauditError("\n".join(map(str, problems)))
        tables = [path for path in tables if path not in refused]
        places = {path: number for number, path in (*enumerate(tables), *numbers.items())}
        states = found.ignored | {path: "audited before" if path in skipped else "read" for path in found.kinds}
        states |= dict.fromkeys(refused, "refused")
        listed = [
            (places.get(path), printable(path), state, None if path in refused else prints.get(path), settings.job)
            for path, state in states.items()
        ]
        rows = cells.as_rows([dict(zip(_FILES, row, strict=True)) for row in listed], _FILES)
        db.execute(f"create or replace temporary table call_files as {rows}")
        try:
            calls = f"select *, cast(null as text) as trace_id from ({_select(db, tables)})"
            calls += " union all by name from traced_calls" if numbers else ""
            with warehouse.replacing() as replace:
                replace(RAW_CALLS, _WITH_PATHS.format(without_values(db, calls, settings)), False)
                replace(RAW_FILES, _COUNTED, False)
                drop_gate(warehouse)
                # dbt stores this step, and the command does not, so a copy would outlast each prune.
                db.execute("drop table if exists int_workaudit__calls")
        except diagnose.READ_ERRORS:
            faults = diagnose.unreadable(
                db, TOOL_CALLS, tables, lambda paths: db.execute(f"select max(columns(*)) from ({_select(db, paths)})")
            )
            if not faults:
                raise
            problems += faults
        else:
            [(count,)] = db.execute(f"select count(*) from {RAW_CALLS}").fetchall()
            warehouse.expect_rows(count * _LEDGER_ROWS_A_CALL)
            return problems


def _audited(warehouse: Warehouse) -> set[str]:
    """The gate is dropped by each load and built last, so it shows that the last load reached the history."""
    if not warehouse.has(_GATE) or not warehouse.has(RAW_FILES):
        return set()
    return {row["fingerprint"] for row in warehouse.query(f"select fingerprint from {warehouse.table(RAW_FILES)}")}


def _select(db: duckdb.DuckDBPyConnection, paths: Sequence[Path]) -> str:
    for path in paths:
        if has_no_bytes(path):
            raise EvidenceError(path, "is empty, as an export that failed leaves it")
    too_long = f"'is longer than the limit of {cells.MAX_ID_BYTES} bytes'"
    bounded = ", ".join(
        f"if(strlen({name}) > {cells.MAX_ID_BYTES}, refuse('{name}', {name}, {too_long}), {name}) as {name}"
        for name in _IDS
    )
    return f"select * replace ({bounded}) from ({readers.select(db, TOOL_CALLS, paths).sql})"


def drop_gate(warehouse: Warehouse) -> None:
    """So that an earlier run's result cannot pass for this run's."""
    if warehouse.has(_GATE):
        warehouse.fetch(f"drop table {warehouse.table(_GATE)}")


def drop_calls(warehouse: Warehouse) -> None:
    """Drop what an earlier load left, with the result that describes it."""
    for name in (RAW_FILES, RAW_CALLS):
        if warehouse.has(name):
            drop_gate(warehouse)
            warehouse.fetch(f"drop table {warehouse.table(name)}")
