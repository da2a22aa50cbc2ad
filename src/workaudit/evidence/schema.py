"""The evidence format: its relations and their columns. Readers and collectors share it."""

from dataclasses import dataclass
from typing import Literal

FORMAT_VERSION = 1

Kind = Literal["text", "instant", "boolean", "count", "seconds"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "text"
    required: bool = False


@dataclass(frozen=True)
class Relation:
    name: str
    columns: tuple[Column, ...]


# A ledger's file may leave snapshot_id out where its folder has one snapshot.
_KEY = (Column("snapshot_id"), Column("namespace"), Column("work_id", required=True))

ACCEPTED = Relation(
    "accepted", (*_KEY, Column("accepted_at", "instant", required=True), Column("acknowledged", "boolean"))
)
QUEUED = Relation(
    "queued",
    (*_KEY, Column("attempt_id"), Column("enqueued_at", "instant"), Column("available_at", "instant")),
)
LEASED = Relation(
    "leased",
    (
        *_KEY,
        Column("attempt_id"),
        Column("worker_id"),
        Column("leased_at", "instant"),
        Column("lease_expires_at", "instant", required=True),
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
        *(Column(f"{ledger.name}_read_at", "instant") for ledger in LEDGERS),
        *(Column(f"{ledger.name}_rows", "count") for ledger in LEDGERS),
        # The collector's own word on what this evidence can and cannot show; printed with the verdict.
        Column("note"),
        Column("format_version", "count"),
    ),
)
