"""The audit on evidence of other formats and shapes. The peer is healthy Parquet, scaled to as many rows."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.audits import audit
from bench.evidence import SHAPES, write_snapshot
from bench.measure import Comparison, Timing


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    ids, label = (10_000_000, "10M") if large else (1_000_000, "1M")

    def measure(shape: str, suffix: str) -> tuple[Timing, int]:
        rows = write_snapshot(folder / "evidence", ids, shape, suffix)
        audit(folder / "evidence", ids, shape)  # It may have to compile for these files' columns.
        timing = audit(folder / "evidence", ids, shape)
        shutil.rmtree(folder / "evidence")
        return timing, rows

    healthy, healthy_rows = measure("healthy", "parquet")
    others = [(shape, "parquet") for shape in SHAPES if shape != "healthy" and not large]
    for shape, suffix in [("healthy", "csv"), ("healthy", "jsonl"), *others]:
        timing, rows = measure(shape, suffix)
        scaled = Timing(healthy.seconds * rows / healthy_rows)
        name = shape if suffix == "parquet" else suffix.upper()
        yield Comparison(f"audit, {label} ids, {name}", timing, "Parquet, row for row", scaled)
