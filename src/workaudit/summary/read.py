"""Gather a run's result. `--json` prints it as it is, so its keys are public."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files

from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

ACCOUNTED_FOR, FINDINGS, BROKE, UNVERIFIABLE = 0, 1, 2, 3
VERDICTS = ("MISSING", "DUPLICATE_STATE", "PHANTOM", "EXPIRED_LEASE", "UNVERIFIABLE", "CONSERVED")


@dataclass(frozen=True)
class Summary:
    exit_code: int
    snapshots: list[Row]
    gate: list[Row]
    unreadable: list[str]
    format_version: int = 1


def read_summary(warehouse: Warehouse, unreadable: Sequence[object], ids_per_verdict: int) -> Summary:
    def sql(name: str, **parts: object) -> str:
        return warehouse.fill(files(__package__).joinpath(f"{name}.sql").read_text(), **parts)

    gate = warehouse.query(f"select * from {warehouse.table('workaudit__gate')} order by 1, 2, 3, 4")
    snapshots = warehouse.query(sql("snapshots"))
    parts = {"snapshots": sql("snapshots"), "limit": ids_per_verdict}
    has_pairs = any(row["missing_count"] and row["phantom_count"] for row in snapshots)
    findings = _by_snapshot(warehouse.query(sql("findings", **parts)))
    lookalikes = _by_snapshot(warehouse.query(sql("lookalikes", **parts)) if has_pairs else [])

    for row in snapshots:
        key = (row["source"], row["snapshot_id"])
        total = row["open_count"] + row["pending_count"] + row["acknowledged_count"]
        row["age_seconds"] = row["cutoff_at"] and round((datetime.now(UTC) - row["cutoff_at"]).total_seconds())
        row["findings"] = sorted(findings[key], key=lambda finding: VERDICTS.index(finding["verdict"]))
        row["findings_left_out"] = total - len(row["findings"])
        row["lookalikes"] = lookalikes[key]

    failing = {(row["source"], row["snapshot_id"]) for row in gate if row["fails_job"]}
    snapshots.sort(
        key=lambda row: (
            (row["source"], row["snapshot_id"]) not in failing,
            VERDICTS.index(row["verdict"]),
            row["source"],
            row["snapshot_id"],
        )
    )
    return Summary(BROKE if unreadable else _exit_code(gate), snapshots, gate, list(map(str, unreadable)))


def _exit_code(gate: list[Row]) -> int:
    verdicts = {row["verdict"] for row in gate if row["fails_job"]}
    return FINDINGS if verdicts - {"UNVERIFIABLE"} else UNVERIFIABLE if verdicts else ACCOUNTED_FOR


def _by_snapshot(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        row.pop("place", None)
        row.pop("cutoff_at", None)
        grouped[row.pop("source"), row.pop("snapshot_id")].append(row)
    return grouped
