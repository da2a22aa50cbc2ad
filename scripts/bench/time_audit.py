"""The audit and the load on DuckDB, beside the bare query and datacompy."""

import os
from collections.abc import Iterator
from pathlib import Path

import duckdb

from bench.audits import BARE, PEERS, audit, bare, warm_up
from bench.evidence import write_snapshot
from bench.measure import WORKAUDIT, Comparison, Timing, timed

DATACOMPY = "datacompy on Polars"
DBT = Path(WORKAUDIT).with_name("dbt")
ROOT = Path(__file__).parents[2]


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    yield Comparison("the first audit after an install, 10k ids", warm_up(folder))
    evidence = folder / "evidence"
    for label, ids in ({"10M": 10_000_000} if large else {"100k": 100_000, "1M": 1_000_000}).items():
        write_snapshot(evidence, ids)
        audit(evidence, ids)  # Large files are read in place, by SQL that is compiled for their columns.
        turns = [
            (audit(evidence, ids), bare(evidence), timed(*PEERS, "datacompy", evidence))
            for _ in range(1 if large else 5)
        ]
        ours, floor, peer = (_median(timings) for timings in zip(*turns, strict=True))
        yield Comparison(f"audit, {label} ids, Parquet", ours, BARE, floor)
        yield Comparison(f"audit, {label} ids, Parquet", ours, DATACOMPY, peer)
    audit(evidence, ids, keep=True)
    _a_second_later(evidence / "snapshots.parquet")
    yield Comparison(f"audit, the next snapshot of the same {label} ids", audit(evidence, ids), DATACOMPY, peer)

    (folder / "profiles.yml").write_text((ROOT / "profiles.example.yml").read_text())
    yield Comparison(f"load, {label} ids", timed(WORKAUDIT, "load", evidence, cwd=folder), BARE, floor)
    project = ("--project-dir", ROOT, "--profiles-dir", folder, "--target-path", folder, "--log-path", folder)
    timed(DBT, "parse", "--target=duckdb", *project, cwd=folder)
    built = timed(DBT, "build", "--target=duckdb", *project, cwd=folder, exit_code=1)
    yield Comparison(f"dbt build, {label} loaded ids", built, BARE, floor)


def _a_second_later(snapshots: Path) -> None:
    with duckdb.connect() as db:
        db.execute("create table stated as from read_parquet(?)", [str(snapshots)])
        db.sql("select snapshot_id, columns('_at$') + interval 1 second from stated").write_parquet(str(snapshots))


def _median(timings: tuple[Timing, ...]) -> Timing:
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]
