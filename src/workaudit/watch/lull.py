"""When an audit may be put off. It judges nothing: the next audit is still given all that was read."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq

from workaudit.collect.sharing import FROM_ROWS
from workaudit.collect.snapshot import file_of
from workaudit.evidence.schema import LEDGERS, SNAPSHOTS
from workaudit.watch.state import State

# So a wait that grows too long, which takes minutes, is seen this much later at most.
MOST_CYCLES, MOST_SECONDS = 3, 40


def outline_of(cut: Path) -> object | None:
    """Equal for two cuts that differ only in their time. None if the cut is too large to compare cheaply."""
    [facts] = pq.ParquetFile(file_of(cut, SNAPSHOTS)).read().to_pylist()
    if not all(facts[f"{ledger.name}_rows"] in range(FROM_ROWS) for ledger in LEDGERS):
        return None
    ledgers = (pq.ParquetFile(file_of(cut, ledger)).read().drop_columns("snapshot_id") for ledger in LEDGERS)
    return [facts["distrust"], facts["blind_spot"], facts["generation"], *(one.sort_by("work_id") for one in ledgers)]


class Lull:
    """What follows an audit that found all well, with no lease to run out and no deadline to pass."""

    def __init__(self, state: State, outlines: list[object] | None, began: float, every: float) -> None:
        has_clocks = any(row["all_timed"] for row in state.queues)
        is_well = not (state.doubts or state.groups) and all(row["status"] == "ok" for row in state.sources)
        self._outlines = outlines if is_well and not has_clocks else None
        self._left, self._until = MOST_CYCLES, began + MOST_SECONDS - every / 2
        self._stale_at = [row["stale_at"] - timedelta(seconds=3 * every) for row in state.sources if row["stale_at"]]

    def goes_on(self, outlines: list[object] | None) -> bool:
        self._left -= 1
        is_in_time = time.monotonic() < self._until and all(datetime.now(UTC) < at for at in self._stale_at)
        return self._left >= 0 and is_in_time and outlines is not None and outlines == self._outlines
