"""What one more snapshot costs after many, whose folders are all still there."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench.audits import check_counts, warm_up
from bench.evidence import ONE_FAULT_IN, write_snapshot
from bench.measure import WORKAUDIT, Comparison, Timing, timed


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    count = 1000 if large else 100
    template, evidence, warehouse = folder / "template", folder / "evidence", folder / "history.duckdb"
    write_snapshot(template, ONE_FAULT_IN, snapshot_id="")

    def add(number: int) -> None:
        shutil.copytree(template, copy := evidence / str(number), ignore=shutil.ignore_patterns("snapshots.*"))
        cutoff = datetime(2026, 7, 27, tzinfo=UTC) + timedelta(milliseconds=number)
        reads = ",".join(f"{ledger}_read_at" for ledger in ("accepted", "queued", "leased", "terminal"))
        (copy / "snapshots.csv").write_text(f"snapshot_id,cutoff_at,{reads}\n{number}{f',{cutoff}' * 5}\n")

    def audit() -> Timing:
        timing = timed(WORKAUDIT, "audit", evidence, "--warehouse", warehouse, "--json", exit_code=1)
        check_counts(timing.output, ONE_FAULT_IN)
        return timing

    warm_up(folder)
    add(0)
    firsts = []
    for _ in range(3):
        firsts.append(audit())
        warehouse.unlink()
    first = sorted(firsts, key=lambda timing: timing.seconds)[1]
    for number in range(1, count):
        add(number)
    yield Comparison(f"audit, {count:,} snapshots of 10k ids at once", audit(), "the first snapshot", first)
    later = []
    for number in range(count, count + 3):
        add(number)
        later.append(audit())
    one_more = sorted(later, key=lambda timing: timing.seconds)[1]
    yield Comparison(f"audit, one more snapshot after {count:,}", one_more, "the first snapshot", first)
