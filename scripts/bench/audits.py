"""Time one audit, and the bare query, on evidence that is already written."""

import json
import sys
from pathlib import Path

from bench.evidence import ONE_FAULT_IN, expected_counts, write_snapshot
from bench.measure import WORKAUDIT, Timing, timed

PEERS = (sys.executable, str(Path(__file__).with_name("peers.py")))
BARE = "bare DuckDB group-by"


def audit(evidence: Path, ids: int, shape: str = "healthy", *, keep: bool = False) -> Timing:
    """A quick wrong answer is no result, so the counts are checked. Unless it is kept, the warehouse is removed."""
    warehouse = evidence.with_suffix(".duckdb")
    command = (WORKAUDIT, "audit", evidence, "--warehouse", warehouse, "--json", "--max-age=off")
    timing = timed(*command, exit_code=int(ids >= ONE_FAULT_IN))
    if not keep:
        warehouse.unlink()
    check_counts(timing.output, ids, shape)
    return timing


def check_counts(output: str, ids: int, shape: str = "healthy") -> None:
    [snapshot] = json.loads(output)["snapshots"]
    expected = expected_counts(ids, shape)
    if (found := {name: snapshot[name] for name in expected}) != expected:
        raise RuntimeError(f"Expected {expected}, and found {found}.")


def bare(evidence: Path) -> Timing:
    warehouse = evidence.with_suffix(".duckdb")
    timing = timed(*PEERS, "bare", evidence, warehouse)
    warehouse.unlink()
    return timing


def warm_up(folder: Path) -> Timing:
    """The first audit of a kind also compiles the models."""
    write_snapshot(folder / "warm", ONE_FAULT_IN)
    return audit(folder / "warm", ONE_FAULT_IN)
