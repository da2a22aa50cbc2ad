"""The models on Postgres and Spark, beside one bare union and group-by on the same engine."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml
from pyspark.sql import SparkSession

import local_servers
from bench.evidence import CUTOFF, expected_counts, write_snapshot
from bench.measure import Comparison, Timing
from bench.peers import bare_query
from workaudit.audit import runner
from workaudit.evidence.load import load
from workaudit.evidence.snapshots import StatedCut
from workaudit.warehouse import Location, open_warehouse, raw_name


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    ids, label = (10_000_000, "10M") if large else (1_000_000, "1M")
    write_snapshot(folder / "evidence", ids)
    with local_servers.postgres("work_mem=256MB", "shared_buffers=2GB", "max_wal_size=8GB") as port:
        yield from _compare(folder, f"Postgres, {label} ids", ids, local_servers.postgres_target(port), "", turns=1)
    local_servers.keep_spark_local(folder)
    spark = local_servers.spark_target(folder, 3072, **{"spark.sql.shuffle.partitions": "16"})
    yield from _compare(folder, f"Spark, {label} ids", ids, spark, "using parquet", turns=2)
    SparkSession.builder.getOrCreate().stop()  # Or the local cluster fills the terminal with errors at exit.


def _note(steps: dict[str, float], step: str) -> None:
    steps[step] = time.perf_counter()


def _compare(
    folder: Path, label: str, ids: int, target: dict[str, object], storage: str, turns: int
) -> Iterator[Comparison]:
    profiles = {"workaudit": {"target": "bench", "outputs": {"bench": target | {"schema": "bench"}}}}
    (folder / "profiles.yml").write_text(yaml.safe_dump(profiles))
    with open_warehouse(Location(profiles_dir=folder)) as warehouse:
        warehouse.query("select 1")  # Starts Spark.
        started = time.perf_counter()
        load(warehouse, folder / "evidence", StatedCut(), may_link=True)
        loading = Timing(time.perf_counter() - started)

        query = bare_query(
            lambda name: warehouse.table(raw_name(name)), f"cast('{CUTOFF}' as {warehouse.instant_type})"
        )
        # The last turn counts, for both. On Spark, an earlier one warms the JVM.
        for turn in range(turns):
            started = time.perf_counter()
            warehouse.fetch(f"create table {warehouse.table(f'bare_{turn}')} {storage} as {query}")
            bare = Timing(time.perf_counter() - started)
            steps: dict[str, float] = {}
            runner.audit(warehouse, {}, partial(_note, steps), {"hist_workaudit__steps": "begun"})
            models = Timing(time.perf_counter() - steps["begun"])

        expected = expected_counts(ids)
        found = warehouse.query(f"select {', '.join(expected)} from {warehouse.table('workaudit__snapshots')}")
        if found != [expected]:
            raise RuntimeError(f"Expected {expected}, and found {found}.")
    yield Comparison(f"all models, {label}", models, "bare group-by there", bare)
    yield Comparison(f"load, {label}", loading, "bare group-by there", bare)
