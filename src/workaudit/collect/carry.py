"""Carry evidence over from a source's previous snapshot, and state which ids may have left no trace."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from workaudit.collect.reading import HINTS, Reading
from workaudit.collect.snapshot import BATCH_ROWS, Row, SnapshotFolder, arrow_schema, file_of
from workaudit.errors import WorkauditError
from workaudit.evidence.schema import ACCEPTED, LEDGERS, TERMINAL, Column, Relation
from workaudit.text import sql_string

# Accepted ids that were in no ledger, kept for the next cut.
ABSENT = Relation(
    "absent",
    (
        Column("namespace"),
        Column("work_id"),
        Column("retention_seconds", "seconds"),
        Column("runs_unseen", "boolean"),
        Column("absent_since", "instant"),
        Column("maybe_pruned_since", "instant"),
    ),
)


@dataclass(frozen=True)
class Absences:
    total: int
    maybe_pruned: int
    maybe_running: int


def carry_over(
    folder: SnapshotFolder, reading: Reading, previous: tuple[Path, Row] | None, remember: timedelta
) -> Absences:
    """Add to the folder's ledgers, and move the cut's horizon to what the chain of snapshots supports."""
    cut = reading.cut
    variables = {
        "cutoff": cut.cutoff_at,
        "terminal_read_at": cut.read_at.get("terminal", cut.cutoff_at),
        "previous_cutoff": previous[1]["cutoff_at"] if previous else cut.cutoff_at,
        "max_skew_seconds": cut.max_skew_seconds,
        "queue_horizon": cut.terminal_complete_since,
        "forget_before": cut.cutoff_at - remember,
        "runs_unseen": reading.runs_unseen,
    }
    limits = {"memory_limit": "200MB", "threads": 2, "temp_directory": str(folder.path / ".spill")}
    with duckdb.connect(config={**limits, "preserve_insertion_order": False}) as db:  # type: ignore[dict-item]
        for name, value in variables.items():
            db.execute(f"set variable {name} = ?", [value])
        for relation in (*LEDGERS, HINTS):
            _expose(db, f"current_{relation.name}", folder.path, relation)
        try:
            for relation in (ACCEPTED, TERMINAL, HINTS, ABSENT):
                _expose(db, f"previous_{relation.name}", previous[0] if previous else None, relation)
        except duckdb.Error as error:
            raise WorkauditError(
                f"cannot carry evidence over: {error}\nRestore that folder, or move it away."
            ) from None
        db.execute(files(__package__).joinpath("sql", "carry.sql").read_text())
        for ledger in LEDGERS:
            if db.sql(f"from added_{ledger.name} limit 1").fetchone():
                folder.write(ledger, _with_added(db, folder.path, ledger))
        folder.write(ABSENT, _batches(db, "absent", ABSENT))
        (summary,) = db.sql("from summary").to_arrow_table().to_pylist()
    cut.terminal_complete_since = summary.pop("complete_since")
    return Absences(**summary)


def _expose(db: duckdb.DuckDBPyConnection, view: str, folder: Path | None, relation: Relation) -> None:
    if folder and (relation in LEDGERS or file_of(folder, relation).exists()):
        # Brackets keep *, ? and [ in a folder's name from being read as a pattern.
        pattern = "".join(f"[{c}]" if c in "*?[" else c for c in str(file_of(folder, relation).absolute()))
        rows = f"read_parquet({sql_string(pattern)}, hive_partitioning = false)"
    else:
        rows = f"no_{view}"
        db.register(rows, arrow_schema(relation).empty_table())
    db.execute(f"create view {view} as select * replace (coalesce(namespace, 'default') as namespace) from {rows}")


def _with_added(db: duckdb.DuckDBPyConnection, folder: Path, ledger: Relation) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(file_of(folder, ledger)) as written:
        yield from written.iter_batches(BATCH_ROWS)
    yield from _batches(db, f"added_{ledger.name}", ledger)


def _batches(db: duckdb.DuckDBPyConnection, table: str, relation: Relation) -> Iterator[pa.RecordBatch]:
    schema = arrow_schema(relation)
    for batch in db.table(table).to_arrow_reader(BATCH_ROWS):
        known = pa.schema([column for column in schema if column.name in batch.schema.names])
        yield batch.select(known.names).cast(known)
