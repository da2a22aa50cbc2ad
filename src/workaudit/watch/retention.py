"""Remove what this watch wrote and no longer needs: audited cuts, and its record of old cycles."""

import shutil
import time
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from workaudit.audit import forgetting
from workaudit.collect.options import Options
from workaudit.config import Collector, Config, Mapped
from workaudit.errors import WorkauditError
from workaudit.warehouse import Warehouse
from workaudit.watch.home import Home

# History holds the rows behind every finding, so no incident needs a cut once it has been audited.
CUTS_KEPT = 3
TRIMS_PER_KEEP = 24
# In a cut that was audited, since history may forget that before the cut is due to go.
_AUDITED = ".audited"
_FIRST_CUTOFFS = "first-cutoffs.json"
_JUST_READ = """
    select source, min(cutoff_at) as first_at from {workaudit__last_run} where cutoff_at is not null group by source"""


def with_own_folders(config: Config, folder: Path) -> Config:
    """Each queue's cuts go to a hidden folder that is this watch's alone. It deletes nowhere else."""
    sources = {
        name: source.model_copy(update={"out": config.folder_of(name) / f".watch-{folder.name}"})
        for name, source in config.sources.items()
        if isinstance(source, Collector)
    }
    return config.model_copy(update={"sources": config.sources | sources})


def usual_keep(config: Config) -> float:
    """As long as a finished job's id stays taken, since only history can then show that it ran again."""
    spans = [Options().reuse_after_seconds]
    for source in config.sources.values():
        spans.append(source.reuse_after or 0 if isinstance(source, Mapped) else 0)
        spans.append(3600 * (getattr(source, "remember", None) or 0))
    return max(spans)


class Retention:
    def __init__(self, config: Config, home: Home, keep: float) -> None:
        """`config` has this watch's own folders."""
        self._keep, self._home = keep, home
        self._outs = {name: one.out for name, one in config.sources.items() if isinstance(one, Collector) and one.out}
        # Whoever audits an evidence folder's snapshots, they are its owner's record.
        self._own = [name for name, one in config.sources.items() if isinstance(one, Collector | Mapped)]
        self._first_cutoffs = home.load(_FIRST_CUTOFFS, dict[str, datetime]) or {}
        self._next_trim = 0.0

    def clear_unfinished(self) -> None:
        """What a kill left half written."""
        for out in self._outs.values():
            for path in out.glob(".*_*_*"):
                shutil.rmtree(path, ignore_errors=True)

    def cuts(self) -> dict[str, list[Path]]:
        """Those that the next audit will see, oldest first."""
        return {name: sorted(out.glob("[!.]*/")) for name, out in self._outs.items()}

    def drop_cuts(self, warehouse: Warehouse, cuts: dict[str, list[Path]]) -> None:
        """Call it with those that the audit was given. One that it could not read stays until a person removes it."""
        audited = forgetting.audited_among(warehouse, [path.name for paths in cuts.values() for path in paths])
        for path in (path for paths in cuts.values() for path in paths[:-CUTS_KEPT]):
            if path.name in audited or (path / _AUDITED).exists():
                # Hidden first, so that a kill leaves no half of a snapshot.
                shutil.rmtree(path.rename(path.with_name(f".{path.name}")))
        # Last, so that a full disk is relieved first.
        for path in (path for paths in cuts.values() for path in paths[-CUTS_KEPT:]):
            if path.name in audited:
                (path / _AUDITED).touch()

    def trim_history(self, warehouse: Warehouse) -> None:
        """Raises, after trimming the others, if a source's history must stay for a cut that was never audited."""
        # An audit passes over a cut that is older than a trimmed snapshot. Half of `keep` allows for other clocks.
        overdue = time.time() - self._keep / 2
        held = {
            name: unread
            for name, paths in self.cuts().items()
            if (unread := [path for path in paths if path.stat().st_mtime < overdue and not (path / _AUDITED).exists()])
        }
        self._trim(warehouse, held.keys())
        if held:
            oldest, *others = (path for paths in held.values() for path in paths)
            raise WorkauditError(
                f"The history of {', '.join(held)} is not trimmed, and the disk fills, until each cut that could not "
                "be audited is mended or deleted. Work that only such a cut saw has not been judged. "
                f"See {oldest}" + (f" and {len(others):,} more." if others else "")
            )

    def _trim(self, warehouse: Warehouse, held: Collection[str]) -> None:
        """Only snapshots from its own first on: what was audited before, or backfilled, is not its to remove."""
        if unseen := set(self._own) - self._first_cutoffs.keys():
            new = {row["source"]: row["first_at"] for row in warehouse.query(warehouse.fill(_JUST_READ))}
            if new := {name: new[name] for name in unseen & new.keys()}:
                self._home.save(_FIRST_CUTOFFS, msgspec.json.encode(self._first_cutoffs | new))
                self._first_cutoffs |= new
        before = datetime.now(UTC) - timedelta(seconds=self._keep)
        due = {name: first for name, first in self._first_cutoffs.items() if first < before and name not in held}
        if due and time.monotonic() >= self._next_trim:
            self._next_trim = time.monotonic() + max(self._keep / TRIMS_PER_KEEP, min(self._keep, 600))
            forgetting.trim(warehouse, due, before)
