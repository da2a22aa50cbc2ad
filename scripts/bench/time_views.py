"""explain, incidents, report, export and verify, each beside the least that a script could do for the same answer."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from bench.evidence import write_snapshot
from bench.measure import WORKAUDIT, Comparison, Timing, timed

SUITE = Path(__file__).parents[2] / "examples" / "deliverables" / "suite.json"
ONE_FAULT_IN = 1000
_QUERY = """
import duckdb, json, sys
db = duckdb.connect(sys.argv[1], read_only=True)
print(json.dumps(db.execute(f"set enable_progress_bar = false; {sys.argv[2]}").fetchall()))
"""
_VALIDATE = """
import json, sys
import great_expectations as gx, pandas as pd
source = gx.get_context(mode="ephemeral").data_sources.add_pandas("p")
whole = source.add_dataframe_asset("a").add_batch_definition_whole_dataframe("b")
suite = gx.ExpectationSuite(**json.load(open(sys.argv[2])))
assert not whole.get_batch({"dataframe": pd.read_parquet(sys.argv[1])}).validate(suite).success
"""


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    ids = 10_000_000 if large else 20_000
    warehouse = _audited(folder / "healthy", ids, "healthy")
    [(work_id,)] = _rows(warehouse, "select max(work_id) from workaudit__findings")
    lookup = _bare(warehouse, f"select verdict from workaudit__verdicts where work_id = '{work_id}'")
    yield Comparison(f"explain, among {ids:,} ids", _ours(warehouse, "explain", work_id), "bare DuckDB lookup", lookup)
    copy = _bare(warehouse, f"copy workaudit__verdicts to '{folder / 'bare.parquet'}'")
    exported = _ours(warehouse, "export", "--out", folder / "export")
    yield Comparison(f"export, {ids:,} ids", exported, "bare DuckDB copy of the verdicts", copy)
    reported = _ours(warehouse, "report", "--out", folder / "report.html")
    yield Comparison(f"report, among {ids:,} ids", reported, "bare DuckDB copy of the verdicts", copy)
    yield from _on_long_history(folder, 20_000 if large else 2_000)

    # Half the ids are missing, and nine in ten of the rest are completed.
    warehouse = _audited(folder / "outage", 2_240_000 if large else 20_000, "outage")
    [(findings,)] = _rows(warehouse, "select count(*) from workaudit__findings")
    dump = _bare(warehouse, f"copy workaudit__findings to '{folder / 'bare.csv'}'")
    reported = _ours(warehouse, "report", "--out", folder / "report.html")
    yield Comparison(f"report, {findings:,} findings", reported, "bare DuckDB dump of the findings", dump)
    listed = _ours(warehouse, "incidents", "--format", "csv")
    yield Comparison(f"incidents, {findings:,} as CSV", listed, "bare DuckDB dump of the findings", dump)
    yield _verify(folder, warehouse)


def _on_long_history(folder: Path, snapshots: int) -> Iterator[Comparison]:
    """500 findings that stand through every snapshot. History stores only changes, so the others are a row each."""
    warehouse = _audited(folder / "long", 1000, "outage")
    [(work_id,)] = _rows(warehouse, "select max(work_id) from workaudit__incidents")
    commands: list[list[str | Path]] = [["explain", work_id], ["report", "--out", folder / "report.html"]]
    firsts = [_ours(warehouse, *command) for command in commands]
    with duckdb.connect(warehouse) as db:
        db.execute(f"""
            insert into hist_workaudit__snapshots
            select stored.* replace (
                n::text as snapshot_id, cutoff_at + to_seconds(30 * n) as cutoff_at,
                revision + n as revision, read_revision + n as read_revision, false as holds_rows
            )
            from hist_workaudit__snapshots as stored, range(1, {snapshots}) as later (n);
            update hist_workaudit__namespaces set revision = revision + {snapshots - 1}""")
    for command, first in zip(commands, firsts, strict=True):
        yield Comparison(f"{command[0]}, after {snapshots:,} snapshots", _ours(warehouse, *command), "after one", first)


def _verify(folder: Path, warehouse: Path) -> Comparison:
    """Of every thousand deliverables, one is left out and one is empty."""
    path = folder / "deliverables.parquet"
    [(count,)] = _rows(
        warehouse,
        f"""copy (
            select namespace, work_id, 'summaries/' || work_id as uri, 'stop' as finish_reason,
                if(n % {ONE_FAULT_IN} = 1, 0, 20 + n % 300) as word_count
            from (
                select *, row_number() over () as n from (
                    select namespace, work_id from workaudit__verdicts where reason = 'completed'
                    union all
                    select namespace, work_id from workaudit__finding_rows where counted_as = 'completed'
                )
            )
            where n % {ONE_FAULT_IN} <> 0
        ) to '{path}'""",
    )
    ours = _ours(warehouse, "verify", path, "--suite", SUITE, "--docs", folder / "docs", "--json", exit_code=1)
    result = json.loads(ours.output)
    planted = result["completed_count"] - count, -(-result["completed_count"] // ONE_FAULT_IN)
    if (result["absent_count"], result["failed_count"]) != planted or not all(planted):
        raise RuntimeError(f"Planted {planted}, and found {result['absent_count']} and {result['failed_count']}.")
    (script := folder / "validate.py").write_text(_VALIDATE)
    peer = timed("env", "GX_ANALYTICS_ENABLED=false", sys.executable, script, path, SUITE)
    return Comparison(f"verify, {count:,} deliverables", ours, "Great Expectations alone, naming no ids", peer)


def _audited(evidence: Path, ids: int, shape: str) -> Path:
    write_snapshot(evidence, ids, shape)
    _ours(warehouse := evidence.with_suffix(".duckdb"), "audit", evidence, exit_code=1)
    return warehouse


def _ours(warehouse: Path, *arguments: str | Path, exit_code: int = 0) -> Timing:
    return timed(WORKAUDIT, *arguments, "--warehouse", warehouse, exit_code=exit_code)


def _bare(warehouse: Path, sql: str) -> Timing:
    return timed(sys.executable, "-c", _QUERY, warehouse, sql)


def _rows(warehouse: Path, sql: str) -> list[list[Any]]:
    rows: list[list[Any]] = json.loads(_bare(warehouse, sql).output)
    return rows
