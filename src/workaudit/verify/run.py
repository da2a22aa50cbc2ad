"""One check of deliverables. `--json` prints its result as it is, so those keys are public."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from workaudit.errors import WorkauditError
from workaudit.text import sql_string
from workaudit.verify import deliverables, store
from workaudit.verify.owed import Scope, find_owed
from workaudit.views import tables
from workaudit.views.words import ACCOUNTED_FOR, FINDINGS_FOUND, UNVERIFIABLE
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

if TYPE_CHECKING:
    from workaudit.verify.suite import Failure, Suite

IDS_PER_FAULT = 1000


@dataclass(frozen=True)
class Verification:
    exit_code: int
    completed_count: int
    absent_count: int
    failed_count: int
    ignored_rows: int
    lookalike_count: int
    faults: list[Row]
    # Snapshots whose completed ids are not all known.
    unverifiable: list[Row]
    data_docs: str | None
    format_version: int = 1


def verify_deliverables(warehouse: Warehouse, given: Path | str, suite: "Suite", scope: Scope) -> Verification:
    db = warehouse.workbench
    warehouse.require("workaudit__last_run")
    store.refuse_newer(warehouse)
    owed = find_owed(warehouse, scope)

    has_namespace = deliverables.load(warehouse, given, suite.column_kinds())
    if not has_namespace:
        _assume_namespace(db, given)
    db.execute(f"""create temporary table owed_deliverables as
                   select *, row_number() over () as __ordinal
                   from {deliverables.TABLE} semi join completed using (namespace, work_id)""")
    frame = _frame(db).drop(columns=[] if has_namespace else ["namespace"])
    failures = suite.run(frame) if len(frame) else []

    stamp = f"{sql_string(suite.name)} as suite, timestamptz '{datetime.now(UTC)}' as verified_at"
    _register(db, failures)
    for name in ("faults", "checks"):
        sql = tables.statement(warehouse, __package__, name, stamp=stamp, format_version=store.FORMAT_VERSION)
        db.execute(f"create temporary table new_{name} as {sql}")
    if len(frame):
        suite.write_docs()
    store.store(warehouse, owed.in_scope, {tables.CHECKS: "new_checks", tables.FAULTS: "new_faults"})

    found = db.execute(tables.statement(warehouse, __package__, "first_faults", limit=IDS_PER_FAULT))
    faults = found.to_arrow_table().to_pylist()
    [(absent, failed, ignored)] = db.execute(f"""
        select coalesce(sum(absent_count), 0), coalesce(sum(failed_count), 0),
            (select count(*) from {deliverables.TABLE}) - {len(frame)}
        from new_checks""").fetchall()
    alike = tables.statement(warehouse, __package__, "lookalikes", given=deliverables.TABLE, plain_id=tables.PLAIN_ID)
    [(lookalikes,)] = db.execute(alike).fetchall() if absent and ignored else [(0,)]
    exit_code = FINDINGS_FOUND if faults else UNVERIFIABLE if owed.unverifiable else ACCOUNTED_FOR
    docs = str(suite.index_page) if len(frame) else None
    return Verification(exit_code, owed.count, absent, failed, ignored, lookalikes, faults, owed.unverifiable, docs)


def _assume_namespace(db: duckdb.DuckDBPyConnection, given: Path | str) -> None:
    namespaces = db.execute("select distinct namespace from completed limit 2").fetchall()
    if len(namespaces) > 1:
        raise WorkauditError(f"{given} has no namespace column, and the work has several. Add it, or --namespace.")
    if namespaces and namespaces != [("default",)]:
        db.execute(f"update {deliverables.TABLE} set namespace = ?", namespaces[0])


def _frame(db: duckdb.DuckDBPyConnection) -> Any:
    """GX names the rows that fail by their index."""
    import pandas as pd  # type: ignore[import-untyped]

    table = db.execute("from owed_deliverables").to_arrow_table()
    decimals = [pa.field(f.name, pa.float64()) if pa.types.is_decimal(f.type) else f for f in table.schema]
    # As floats, which is what pandas makes of integers with a null, large ones would lose digits.
    exact = {pa.int64(): pd.Int64Dtype()} if any(c.null_count and c.type == pa.int64() for c in table.columns) else {}
    frame = table.cast(pa.schema(decimals)).to_pandas(types_mapper=exact.get)
    return frame.set_index("__ordinal").rename_axis(None)


def _register(db: duckdb.DuckDBPyConnection, failures: list["Failure"]) -> None:
    texts = ("expectation", "column_name", "description")
    described = {name: pa.array([getattr(failure, name) for failure in failures], pa.string()) for name in texts}
    described["failure"] = pa.array(range(len(failures)), pa.int64())
    described["is_about_whole"] = pa.array([not failure.rows for failure in failures], pa.bool_())
    db.register("failures", pa.table(described))
    ordinals = pa.array([failure.rows for failure in failures], pa.list_(pa.int64()))
    db.register("failed_rows", pa.table({"failure": ordinals.value_parent_indices(), "ordinal": ordinals.flatten()}))
