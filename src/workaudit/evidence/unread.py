"""Which folders a run has to read. It only saves work: int_workaudit__cuts decides what is audited."""

from datetime import UTC, datetime, timedelta

from workaudit.evidence.snapshots import Declared, Snapshot
from workaudit.warehouse import Warehouse
from workaudit.warehouse.base import Row

Identity = tuple[str, str, datetime]
_SNAPSHOTS = "hist_workaudit__snapshots"


def to_read(warehouse: Warehouse, found: Declared, again_since: datetime | None) -> Declared:
    """Drop the folders whose snapshots are all pruned, or older than another and audited before."""
    dated = {_identity(snapshot) for snapshots in found.values() for snapshot in snapshots if snapshot["cutoff_at"]}
    if len(found) < 2 or not dated or not warehouse.has(_SNAPSHOTS):
        return found
    rows = warehouse.query(f"""
        select source, snapshot_id, cutoff_at, is_ahead, pruned, must_be_read_again from {warehouse.table(_SNAPSHOTS)}
        where cutoff_at >= {warehouse.literal(min(cutoff for _, _, cutoff in dated))}
        order by cutoff_at, revision""")
    stored: dict[Identity, Row] = {_identity(row): row for row in rows}
    pruned_until = {row["source"]: row["cutoff_at"] for row in rows if row["pruned"] == "with_earlier"}
    pruned = {
        one
        for one in dated
        if stored.get(one, {}).get("pruned") or (one[0] in pruned_until and one[2] <= pruned_until[one[0]])
    }
    soon = datetime.now(UTC) + timedelta(minutes=5)
    real = [one for one in dated - pruned if one[2] <= soon and not stored.get(one, {}).get("is_ahead")]
    newest = {source: cutoff for source, _, cutoff in sorted(real, key=lambda one: one[2])}
    done = pruned | {
        one
        for one in stored.keys() & dated
        if one[2] < newest.get(one[0], one[2])
        and not stored[one]["must_be_read_again"]
        and not (again_since and one[2] >= again_since)
    }
    # With nothing else to read, the models say that no snapshot is left.
    return {folder: rows for folder, rows in found.items() if not done.issuperset(map(_identity, rows))} or found


def _identity(snapshot: Snapshot) -> Identity:
    return snapshot["source"] or "default", snapshot["snapshot_id"], snapshot["cutoff_at"]
