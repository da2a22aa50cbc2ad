"""A guard's store as evidence. A tool is a namespace, a key is a work id, and an attempt is an attempt."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from workaudit.collect.snapshot import ARROW_TYPES, Cut, SnapshotFolder
from workaudit.evidence.schema import ACCEPTED, LEASED, QUEUED, TERMINAL, Relation
from workaudit.evidence.tool_calls import TOOL_CALLS
from workaudit.guard.keys.values import digest
from workaudit.guard.stores.locate import store_at
from workaudit.guard.stores.store import Batch, Frozen, Store, instant

NOTE = (
    "Here EXPIRED_LEASE is a call whose outcome is unknown: see `workaudit guard list`. "
    "Replays and calls made without the guard leave no evidence."
)


def collect_guard(url: str, out: Path, source: str | None = None) -> tuple[SnapshotFolder, Cut]:
    with (
        closing(store_at(url, create=False)) as store,
        store.frozen() as frozen,
        SnapshotFolder(out, source or _source_of(store)) as folder,
    ):
        for ledger in (ACCEPTED, LEASED, TERMINAL):
            folder.write(ledger, _tables(frozen, ledger, frozen.batches(ledger.name, {"cutoff": frozen.now})))
        # A guarded call starts at once or not at all.
        folder.write(QUEUED, [])
        shared = {"source": folder.source, "arguments_digested": True}
        folder.write(
            TOOL_CALLS, _tables(frozen, TOOL_CALLS, frozen.batches("tool_calls", {"cutoff": frozen.now}), **shared)
        )
        cut = Cut(instant(frozen.now), notes=[NOTE])
        folder.publish(cut)
        return folder, cut


def _source_of(store: Store) -> str:
    """Not the path or host: two machines' files may have one path, and one would hide the other's calls."""
    return f"guard:{store.name.rpartition('/')[2]}:{digest('source', store.salt)[:8]}"


def _tables(frozen: Frozen, relation: Relation, batches: Iterable[Batch], **constants: object) -> Iterator[pa.Table]:
    types = {column.name: ARROW_TYPES[column.kind] for column in relation.columns}
    cutoff = pa.scalar(frozen.now, ARROW_TYPES["instant"])
    for names, rows in batches:
        columns = {name: pa.repeat(value, len(rows)) for name, value in constants.items()}
        for name, values in zip(names, zip(*rows, strict=True), strict=True):
            if name not in types:
                continue
            columns[name] = pa.array(values, types[name])
            if types[name] == cutoff.type and name != "lease_expires_at":
                # What we can see has happened. Had the clock been set back since, the audit would skip it.
                columns[name] = pc.if_else(pc.greater(columns[name], cutoff), cutoff, columns[name])
        yield pa.table(columns)
