"""The audit at ten times the size. The large one needs about 40 GB of free disk."""

from collections.abc import Iterator
from pathlib import Path

from bench.audits import audit, warm_up
from bench.evidence import write_snapshot
from bench.measure import Comparison


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    ids, label, tenth = (100_000_000, "100M", "10M") if large else (1_000_000, "1M", "100k")
    write_snapshot(folder / "tenth", ids // 10)
    write_snapshot(folder / "whole", ids)
    warm_up(folder)
    smaller = audit(folder / "tenth", ids // 10)
    yield Comparison(f"audit, {label} ids", audit(folder / "whole", ids), f"audit, {tenth} ids", smaller)
