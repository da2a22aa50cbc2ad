"""Store a large ledger as a hard link to an earlier snapshot's file, and the rows that differ from it.

The snapshot holds the same rows either way, and needs no other folder.
"""

import glob
from contextlib import suppress
from pathlib import Path

import duckdb

from workaudit.collect.recorded.log import scratch_database
from workaudit.collect.snapshot import SnapshotFolder, file_of
from workaudit.evidence.bases import BASE, base_of, replaced_in
from workaudit.evidence.schema import LEDGERS, Relation
from workaudit.evidence.tables import parquet_scan

FROM_ROWS = 10_000
# Past this share of differing rows, a ledger is stored whole, and is the base of those that follow.
MOST_CHANGED = 1 / 8

_CHANGED_IDS = """
create table changed as
select distinct work_id from (
    select * exclude (side)
    from (
        select * exclude (snapshot_id), 1 as side from {new}
        union all by name
        select * exclude (snapshot_id), -1 as side from {base}
    )
    group by all
    having sum(side) <> 0
)
"""
_OF_CHANGED = """
select {columns} from {rows} as ledger
semi join changed on ledger.work_id is not distinct from changed.work_id
"""


def share_unchanged(folder: SnapshotFolder) -> None:
    """Any earlier file will do, since the rows themselves are compared."""
    earlier = max(folder.out.glob(f"{glob.escape(folder.stem)}_*"), default=None)
    for ledger in LEDGERS:
        if earlier and folder.rows.get(ledger.name, 0) >= FROM_ROWS:
            _share(folder.path, earlier, ledger, folder.rows[ledger.name])
    with suppress(OSError):
        (folder.path / BASE).rmdir()


def _share(folder: Path, earlier: Path, ledger: Relation, rows: int) -> None:
    whole, base, changes = file_of(folder, ledger), base_of(folder, ledger.name), folder / ".changes"
    shared = base_of(earlier, ledger.name)
    try:
        base.parent.mkdir(exist_ok=True)
        base.hardlink_to(shared if shared.exists() else file_of(earlier, ledger))
        if _write_changes(whole, base, changes, rows):
            changes.replace(whole)
            return
    except (OSError, duckdb.Error):
        # The earlier snapshot is gone or damaged, or this disk has no hard links.
        pass
    for unused in (base, replaced_in(base), changes):
        unused.unlink(missing_ok=True)


def _write_changes(whole: Path, base: Path, changes: Path, rows: int) -> bool:
    new, old = parquet_scan([whole]), parquet_scan([base])
    with scratch_database() as db:
        db.execute(_CHANGED_IDS.format(new=new, base=old))
        if db.sql("select count(*) from changed").fetchall()[0][0] > rows * MOST_CHANGED:
            return False
        for path, query in (
            (changes, _OF_CHANGED.format(columns="*", rows=new)),
            (replaced_in(base), _OF_CHANGED.format(columns="ledger.file_row_number as row_number", rows=old)),
        ):
            db.sql(query).write_parquet(str(path), compression="zstd")
    return True
