"""The evidence format: its relations and their columns. Readers and collectors share it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

FORMAT_VERSION = 2

Kind = Literal["text", "instant", "boolean", "count", "seconds"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    required: bool = False
    # What the user's file calls it, where a mapping gives it another name.
    heading: str | None = None


@dataclass(frozen=True)
class Relation:
    name: str
    columns: tuple[Column, ...]
    # The headings of delimited files that have no header line.
    header: tuple[str, ...] = ()
    # For text logs: regular expressions whose named groups are the headings.
    patterns: tuple[str, ...] = ()
    # Where the rows are in a JSON document.
    rows: str | None = None
    # The folder that the user named. Those below it may be partitions.
    root: Path | None = None
    # A log may hold other lines, and its last may be unfinished.
    is_log: bool = False
    is_live: bool = False
    # What its events may be called.
    words: frozenset[str] = frozenset()
    # The byte at which the new lines of a file begin.
    starts: Mapping[Path, int] = field(default_factory=dict, compare=False)

    def with_labels(self, labels: Iterable[str]) -> "Relation":
        """As it is read: with the columns that no collector writes, and these, which are passed through as text."""
        own = {column.name.replace("_", ""): column for column in (*self.columns, *_ONLY_READ.get(self.name, ()))}
        further = {name.lower().replace("_", ""): Column(name.lower()) for name in labels}
        return Relation(self.name, tuple((own | further | own).values()))


_ONLY_READ = {"accepted": (Column("due_at", "instant"), Column("parent_id")), "leased": (Column("release"),)}
# A ledger's file may leave snapshot_id out where its folder has one snapshot.
_KEY = (Column("snapshot_id"), Column("namespace"), Column("work_id", required=True))
# About the id, so any one of its rows may say it.
OF_THE_ID = (
    Column("task"),
    Column("queue"),
    # How long its outcome is kept, where that differs from the snapshot's terminal_complete_since.
    Column("retention_seconds", "seconds"),
    Column("runs_unseen", "boolean"),
)

ACCEPTED = Relation(
    "accepted",
    (*_KEY, Column("accepted_at", "instant", required=True), Column("acknowledged", "boolean"), *OF_THE_ID),
)
QUEUED = Relation(
    "queued",
    (
        *_KEY,
        Column("attempt_id"),
        Column("enqueued_at", "instant"),
        Column("available_at", "instant"),
        # Why this entry can never run. It is then no claim.
        Column("stranded"),
        *OF_THE_ID,
    ),
)
LEASED = Relation(
    "leased",
    (
        *_KEY,
        Column("attempt_id"),
        Column("worker_id"),
        Column("leased_at", "instant"),
        Column("lease_expires_at", "instant", required=True),
        *OF_THE_ID,
    ),
)
TERMINAL = Relation(
    "terminal",
    (
        *_KEY,
        Column("attempt_id"),
        Column("outcome", required=True),
        Column("recorded_at", "instant", required=True),
        Column("authorized_by"),
        Column("reopened_at", "instant"),
        *OF_THE_ID,
    ),
)
LEDGERS = (ACCEPTED, QUEUED, LEASED, TERMINAL)

SNAPSHOTS = Relation(
    "snapshots",
    (
        Column("snapshot_id", required=True),
        Column("source"),
        Column("cutoff_at", "instant", required=True),
        Column("watermark"),
        Column("max_skew_seconds", "seconds"),
        Column("terminal_complete_since", "instant"),
        # The system holds no record of an id while it runs. An id's own rows may say otherwise.
        Column("runs_unseen", "boolean"),
        # An id that is accepted again this long after it was seen to end is new work.
        Column("reuse_after_seconds", "seconds"),
        *(Column(f"{ledger.name}_read_at", "instant") for ledger in LEDGERS),
        *(Column(f"{ledger.name}_rows", "count") for ledger in LEDGERS),
        # Why the server cannot be believed, as when a replica is cut off. The cut is then incoherent.
        Column("distrust"),
        # Why this evidence cannot show that work was lost. Its ids are judged, but its source is UNVERIFIABLE.
        Column("blind_spot"),
        # Changes whenever the store may have been emptied. That is a wipe, unless it still holds something from
        # before the last cut: kept_since is the time of the oldest such thing.
        Column("generation"),
        Column("kept_since", "instant"),
        # The collector's own word on what this evidence can and cannot show; printed with the verdict.
        Column("note"),
        Column("format_version", "count"),
    ),
)
