"""Gather a run's result. `--json` prints it as it is, so its keys are public."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from operator import itemgetter
from typing import TYPE_CHECKING

from workaudit.views import tables, words
from workaudit.views.summary.read_effects import Effects, read_effects
from workaudit.views.words import ACCOUNTED_FOR, BROKE, EXIT_CODES, FINDINGS, FINDINGS_FOUND, UNVERIFIABLE, VERDICTS
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

if TYPE_CHECKING:
    from workaudit.evidence.load import Loaded, Read

CROWDED = 100_000
_ADDRESS = ("source", "snapshot_id", "cutoff_at")
_KEY = itemgetter(*_ADDRESS)


@dataclass(frozen=True)
class Summary:
    exit_code: int
    snapshots: list[Row]
    gate: list[Row]
    unreadable: list[str]
    # None where the run had no tool calls to audit.
    effects: Effects | None = None
    # Snapshots that this run audited and found not conserved, but that a newer one has superseded.
    older_with_findings: int = 0
    # Rows of workaudit__source_status: those that this run answers for, and the rest of the warehouse's.
    sources: list[Row] = field(default_factory=list)
    other_sources: list[Row] = field(default_factory=list)
    read: Row | None = None
    format_version: int = 1


def read_summary(warehouse: Warehouse, loaded: "Loaded", ids_per_verdict: int) -> Summary:
    gate = warehouse.query(f"select * from {warehouse.table('workaudit__gate')} order by 1, 2, 3, 4")
    statuses = warehouse.query(_sql(warehouse, "sources"))
    sources = [row for row in statuses if row["is_in_run"]]
    snapshots = warehouse.query(_sql(warehouse, "snapshots", sources=tables.listed(warehouse, sources, "source")))
    older = max([row.pop("older_with_findings") for row in snapshots], default=0)
    troubled = [row for row in snapshots if row["is_coherent"] and _finding_count(row)]
    findings = _by_snapshot(_first_findings(warehouse, troubled, ids_per_verdict))
    lookalikes = _by_snapshot(_lookalikes(warehouse, troubled))
    for row in snapshots:
        key = _KEY(row) if row["is_coherent"] else None
        row["age_seconds"] = row["cutoff_at"] and round((datetime.now(UTC) - row["cutoff_at"]).total_seconds())
        row["findings"] = sorted(findings[key], key=lambda finding: VERDICTS.index(finding["verdict"]))
        row["findings_left_out"] = _finding_count(row) - len(row["findings"])
        row["lookalikes"] = lookalikes[key]

    urgency = {row["source"]: words.urgency(row) for row in sources}
    snapshots.sort(key=lambda row: (urgency[row["source"]], VERDICTS.index(row["verdict"]), row["snapshot_id"]))
    codes = {EXIT_CODES[row["status"]] for row in sources}
    # The gate also holds what is wrong with the run, such as that it had no snapshot.
    codes |= {UNVERIFIABLE for row in gate if row["fails_job"]}
    effects = read_effects(warehouse, ids_per_verdict) if loaded.has_calls else None
    return replace(
        _summary(codes, loaded.problems, effects),
        snapshots=snapshots,
        gate=gate,
        older_with_findings=older,
        sources=sources,
        other_sources=[row for row in statuses if not row["is_in_run"]],
        read=_what_was_read(loaded.read),
    )


def _what_was_read(read: "Read") -> Row:
    return asdict(read) | {"ignored": {str(path): reason for path, reason in read.ignored.items()}}


def _finding_count(snapshot: Row) -> int:
    return int(snapshot["open_count"] + snapshot["pending_count"] + snapshot["acknowledged_count"])


def _first_findings(warehouse: Warehouse, snapshots: list[Row], limit: int) -> list[Row]:
    """Ranking sorts every row, so each verdict with a great many gets a query that keeps only its first."""
    order = "is_acknowledged, is_confirmed desc, namespace, length(work_id), work_id"  # 9 comes before 10.

    def first(condition: str, shortlist: str = "") -> list[Row]:
        sql = _sql(warehouse, "findings", condition=condition, shortlist=shortlist, order=order, limit=limit)
        return warehouse.query(sql)

    crowded = [
        tables.among(warehouse, [row | {"verdict": verdict}], *_ADDRESS, "verdict")
        for row in snapshots
        for verdict in FINDINGS
        if row[f"{verdict.lower()}_count"] > CROWDED
    ]
    rest = " and ".join([tables.among(warehouse, snapshots, *_ADDRESS), *(f"not ({each})" for each in crowded)])
    rows = first(rest) if snapshots else []
    return rows + [row for condition in crowded for row in first(condition, f"order by {order} limit {limit}")]


def _lookalikes(warehouse: Warehouse, snapshots: list[Row]) -> list[Row]:
    if not (with_both := [row for row in snapshots if row["missing_count"] and row["phantom_count"]]):
        return []
    condition = tables.among(warehouse, with_both, *_ADDRESS)
    return warehouse.query(_sql(warehouse, "lookalikes", condition=condition, plain_id=tables.PLAIN_ID))


def read_effects_summary(warehouse: Warehouse, unreadable: Sequence[object], ids_per_verdict: int) -> Summary:
    return _summary(set(), unreadable, read_effects(warehouse, ids_per_verdict))


def _summary(codes: set[int], unreadable: Sequence[object], effects: Effects | None) -> Summary:
    codes = codes | {effects.exit_code if effects else ACCOUNTED_FOR}
    exit_code = BROKE if unreadable else FINDINGS_FOUND if FINDINGS_FOUND in codes else max(codes)
    return Summary(exit_code, [], [], list(map(str, unreadable)), effects)


def _sql(warehouse: Warehouse, name: str, **parts: object) -> str:
    return tables.statement(warehouse, __package__, name, **parts)


def _by_snapshot(rows: list[Row]) -> dict[object, list[Row]]:
    grouped = defaultdict[object, list[Row]](list)
    for row in rows:
        grouped[_KEY(row)].append({name: value for name, value in row.items() if name not in (*_ADDRESS, "ordinal")})
    return grouped
