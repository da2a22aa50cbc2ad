"""An event log's first audit, and the next after a hundredth more, beside one bare group-by over all of it."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import yaml

import local_servers
from bench.measure import WORKAUDIT, Comparison, Timing, timed
from workaudit.audit import project
from workaudit.audit.configured import audited_config
from workaudit.config import read_config
from workaudit.evidence.mapped.parts import SETTLED_AFTER_SECONDS
from workaudit.warehouse import Location, Warehouse, open_warehouse

LOST_ONE_IN = 10_000
BARE = """
    select count(*) filter (where completed is null), max(last_at)
    from (
        select work_id, max(occurred_at) as last_at, min(occurred_at) filter (where event = 'completed') as completed
        from {log} group by work_id
    ) as jobs
"""


def write_part(folder: Path, first: int, last: int) -> Path:
    """Jobs arrive 100 a second and take 2 s. One in 10,000 starts, and is never heard of again."""
    folder.mkdir(exist_ok=True)
    path = folder / f"from-{first:010}.parquet"
    duckdb.connect().execute(f"""
        copy (
            select
                md5(n::text)::uuid::text as work_id,
                event,
                timestamptz '2026-07-01 00:00:00Z' + to_milliseconds(n * 10 + delay) as occurred_at
            from
                range({first}, {last}) as jobs (n),
                (values ('enqueued', 0), ('started', 1000), ('completed', 3000)) as steps (event, delay)
            where event <> 'completed' or n % {LOST_ONE_IN} <> 0
        ) to '{path}'
    """)
    return path


def check(expired: int, jobs: int) -> None:
    """A quick wrong answer is no result. The cutoff is 5 minutes before the end, and a lease lasts an hour."""
    if expired != (expected := (jobs - 389_900) // LOST_ONE_IN + 1):
        raise RuntimeError(f"Expected {expected} expired leases, and found {expired}.")


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    jobs, label = (10_000_000, "10M") if large else (1_000_000, "1M")
    parts = {"first audit": (0, jobs), "next audit": (jobs, jobs + jobs // 100)}
    yield from _on_duckdb(folder, parts, label)
    if not large:
        yield from _on_postgres(folder, parts, label)


def _on_duckdb(folder: Path, parts: dict[str, tuple[int, int]], label: str) -> Iterator[Comparison]:
    log = folder / "log"
    (folder / "workaudit.yml").write_text(yaml.safe_dump({"sources": {"log": {"events": "log/*.parquet"}}}))
    write_part(log, 0, 10)
    timed(WORKAUDIT, "audit", "--warehouse", "warm.duckdb", exit_code=3, cwd=folder)  # It compiles the models.

    def grown(first: int, last: int) -> Timing:
        write_part(log, first, last)
        time.sleep(SETTLED_AFTER_SECONDS)
        query = BARE.format(log=f"'{log}/*.parquet'")
        return timed(sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1]).execute()", query)

    for name, (first, last) in parts.items():
        bare = grown(first, last)
        ours = timed(WORKAUDIT, "audit", "--json", exit_code=1, cwd=folder)
        check(json.loads(ours.output)["snapshots"][0]["expired_lease_count"], last)
        size = f"{(folder / 'workaudit.duckdb').stat().st_size / 1e6:.0f} MB"
        yield Comparison(f"event log, {name}, {label} jobs ({size})", ours, "bare DuckDB group-by", bare)

    _audit_in_this_process(folder, last)
    bare = grown(last, 2 * last - first)
    ours = _audit_in_this_process(folder, 2 * last - first)
    yield Comparison(f"event log, next audit in a warm process, {label} jobs", ours, "bare DuckDB group-by", bare)


def _audit_in_this_process(folder: Path, jobs: int) -> Timing:
    """As a cycle of `watch` does."""
    started = time.perf_counter()
    with audited_config(Location(folder / "workaudit.duckdb"), read_config(folder / "workaudit.yml")) as (warehouse, _):
        timing = Timing(time.perf_counter() - started)
        _check_state(warehouse, jobs)
    return timing


def _check_state(warehouse: Warehouse, jobs: int) -> None:
    [row] = warehouse.query(f"select expired_lease_count from {warehouse.table('workaudit__current_state')}")
    check(row["expired_lease_count"], jobs)


def _on_postgres(folder: Path, parts: dict[str, tuple[int, int]], label: str) -> Iterator[Comparison]:
    variables = {"workaudit_sources": {"log": {"events": "log", "loaded": True}}}
    with local_servers.postgres("work_mem=256MB", "shared_buffers=2GB", "max_wal_size=8GB") as port:
        target = local_servers.postgres_target(port) | {"schema": "bench"}
        (folder / "profiles.yml").write_text(yaml.safe_dump({"workaudit": {"target": "t", "outputs": {"t": target}}}))
        with open_warehouse(Location(profiles_dir=folder)) as warehouse:
            for name, (_, last) in parts.items():
                with warehouse.replacing() as replace:
                    files = [str(folder / "log" / f"from-{a:010}.parquet") for a, b in parts.values() if b <= last]
                    replace("log", f"select * from read_parquet({files})", False)
                started = time.perf_counter()
                warehouse.fetch(BARE.format(log=warehouse.table("log")))
                bare = Timing(time.perf_counter() - started)
                results = project.build(warehouse, variables)
                models = Timing(sum(result.execution_time for result in results))
                _check_state(warehouse, last)
                yield Comparison(f"event log, {name}, Postgres, {label} jobs", models, "bare group-by there", bare)
