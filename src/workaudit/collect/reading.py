"""What one look at a queue yields, besides its ledgers."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from workaudit.collect.snapshot import Cut, SnapshotFolder
from workaudit.evidence.schema import Column, Relation

FINDINGS = ("MISSING", "DUPLICATE_STATE", "EXPIRED_LEASE", "PHANTOM")

# Per-id facts that tell lost work from work that merely left no trace. Only the carry-over reads them.
HINTS = Relation(
    "hints",
    (
        Column("namespace"),
        Column("work_id"),
        # How long this id's outcome is kept, where that differs from the queue's own horizon.
        Column("retention_seconds", "seconds"),
        # The queue holds no record of this id while it runs.
        Column("runs_unseen", "boolean"),
        # Part of its record is still there, so it was not pruned.
        Column("is_unpruned", "boolean"),
        # The queue that lists this id although its job is gone, so that it can never run.
        Column("stranded_in"),
    ),
)


@dataclass
class Reading:
    """`cut.terminal_complete_since` is the queue's own horizon: no outcome recorded since has been pruned."""

    cut: Cut
    # The findings that this one cut could show, with no earlier snapshot and no outside acceptance.
    reveals: set[str]
    # For ids with no hint of their own.
    runs_unseen: bool = False
    # Set when the server holds no sign of this queue at all.
    nothing_found: str | None = None
    # A moment of time.monotonic() by which the cut had been taken.
    cut_by: float = field(default_factory=time.monotonic)


Reader = Callable[[SnapshotFolder], Reading]


def horizon(cutoff: datetime, retention_seconds: float) -> datetime | None:
    return None if retention_seconds > 1e9 else cutoff - timedelta(seconds=retention_seconds)
