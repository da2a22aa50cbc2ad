"""One collection: read the queue, read acceptance, carry over, publish; then again if there is a bound."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from workaudit.collect.carry import Absences, carry_over
from workaudit.collect.reading import FINDINGS, Reader, Reading, horizon
from workaudit.collect.snapshot import Cut, SnapshotFolder
from workaudit.errors import WorkauditError


@dataclass(frozen=True)
class Collection:
    read_queue: Reader
    out: Path
    source: str
    remember: timedelta = timedelta(hours=24)
    # The user's word on how long outcomes are kept, in place of what the server shows.
    retention_seconds: float | None = None
    # Zero where the queue and its acceptance are read in one transaction.
    max_skew_seconds: float = 0
    # Replaces the folder's accepted ledger from another database, and returns when that was read.
    read_acceptance: Callable[[SnapshotFolder], datetime] | None = None

    def cuts(self, once: bool = False) -> Iterator[tuple[SnapshotFolder, Cut]]:
        first, cut, reading = self._cut()
        yield first, cut
        if self.max_skew_seconds and not once:
            # The margin allows for the server's clock running slower than ours.
            time.sleep(max(0, reading.cut_by + self.max_skew_seconds + 0.05 - time.monotonic()))
            yield self._cut()[:2]

    def _cut(self) -> tuple[SnapshotFolder, Cut, Reading]:
        with SnapshotFolder(self.out, self.source) as folder:
            previous = folder.previous()
            reading = self.read_queue(folder)
            cut = reading.cut
            cut.max_skew_seconds = self.max_skew_seconds
            if previous and previous[1]["cutoff_at"] >= cut.cutoff_at:
                raise WorkauditError(
                    f"the server's clock reads {cut.cutoff_at}, no later than the cutoff of {previous[0]}, "
                    "so the audit would take that for the newest snapshot. Check the clock."
                )
            if self.retention_seconds is not None:
                cut.terminal_complete_since = horizon(cut.cutoff_at, self.retention_seconds)
            if self.read_acceptance:
                cut.read_at["accepted"] = self.read_acceptance(folder)
                reading.reveals |= {"MISSING", "PHANTOM"}
            absences = carry_over(folder, reading, previous, self.remember)
            if reading.nothing_found:
                # A queue that was wiped must still be able to report what it owed.
                if not (previous and absences.total):
                    raise WorkauditError(reading.nothing_found)
                cut.notes.append(reading.nothing_found)
            cut.notes[:0] = _limits(reading, absences, has_previous=previous is not None)
            folder.publish(cut)
        return folder, cut, reading


def _limits(reading: Reading, absences: Absences, has_previous: bool) -> Iterator[str]:
    hidden = {"MISSING"} if reading.runs_unseen else set()
    own = reading.reveals - hidden
    carried = {"MISSING", "DUPLICATE_STATE"} - hidden - own if has_previous else set()
    for sentence, findings in (
        ("Can reveal {}.", own),
        ("Can reveal {} only for work that an earlier cut saw.", carried),
        ("Cannot reveal {}.", set(FINDINGS) - own - carried),
    ):
        if findings:
            yield sentence.format(", ".join(finding for finding in FINDINGS if finding in findings))
    if not has_previous:
        yield "This is the source's first snapshot, so nothing was carried over."
    if absences.maybe_pruned:
        yield (
            f"{absences.maybe_pruned:,} absent id(s) may have finished and been pruned unseen: "
            "collect more often than the queue prunes, or state --retention."
        )
    if absences.maybe_running:
        yield f"{absences.maybe_running:,} absent id(s) may be running unseen, so their leases have no expiry."
