"""Generate a snapshot of any size whose right counts are known."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from workaudit.text import sql_string

CUTOFF = "2026-07-27 00:00:00+00"
ONE_FAULT_IN = 10_000
_UUID = "cast(cast(md5('job ' || n) as uuid) as text)"


@dataclass(frozen=True)
class Shape:
    work_id: str = _UUID
    namespaces: int = 8
    is_lost: str = "false"
    failed_attempts: str = "0"
    queued_percent: int = 7
    # A collector takes a second cut, to confirm what the first one found.
    is_cut_twice: bool = False


SHAPES = {
    "healthy": Shape(),
    "integer ids": Shape(work_id="n", namespaces=1),
    "long ids": Shape(work_id="'urn:example:billing:invoice:' || sha256(cast(n as text)) || '/render'"),
    "10,000 namespaces": Shape(namespaces=10_000),
    "outage": Shape(is_lost="n % 2 = 1"),
    "retry storm": Shape(failed_attempts="n % 4"),
    "backlog, cut twice": Shape(queued_percent=100, is_cut_twice=True),
}


def expected_counts(ids: int, shape: str = "healthy") -> dict[str, int]:
    each = ids // ONE_FAULT_IN
    missing = each + (ids // 2 if shape == "outage" else 0)
    faults = {"duplicate_state_count": each, "expired_lease_count": each, "phantom_count": each}
    return {"conserved_count": ids - missing - 2 * each, "missing_count": missing, **faults}


def write_snapshot(
    folder: Path,
    ids: int,
    shape: str = "healthy",
    suffix: str = "parquet",
    snapshot_id: str = "generated",
    cutoff: str = CUTOFF,
) -> int:
    """Write five files in shuffled order, and return how many ledger rows they hold."""
    folder.mkdir(parents=True, exist_ok=True)
    form, t0 = SHAPES[shape], f"timestamptz '{cutoff}'"

    def rows(columns: str, condition: str, repeat: str = "") -> str:
        key = f"'{snapshot_id}' as snapshot_id, 'team-' || (n // 3 % {form.namespaces}) as namespace"
        return f"select {key}, {form.work_id} as work_id, {columns} from jobs{repeat} where {condition}"

    def lease(attempt: str, seconds: str, taken: str = f"{t0} - interval 5 minute") -> str:
        times = f"{taken} as leased_at, {t0} + to_seconds({seconds}) as lease_expires_at"
        return f"cast({attempt} as text) as attempt_id, 'worker-' || (n % 50) as worker_id, {times}"

    last = "cast(failures + 1 as text) as attempt_id"
    each_failure = ", (values (1), (2), (3)) as attempts (attempt)"
    relations = {
        "accepted": rows("born as accepted_at", "state <> 'phantom'"),
        "queued": rows(f"{last}, born as enqueued_at", "state in ('queued', 'duplicate')"),
        "leased": rows(lease("failures + 1", "if(state = 'leased', 60, -60)"), "state in ('leased', 'expired')")
        + " union all "
        + rows(lease("attempt", "-120", "born"), "attempt <= failures and state in ('queued', 'done')", each_failure),
        "terminal": rows(
            f"{last}, 'completed' as outcome, born + interval 1 minute as recorded_at",
            "state in ('done', 'duplicate', 'phantom')",
        ),
    }
    read_times = ", ".join(f"{t0} as {name}_read_at" for name in relations)
    relations["snapshots"] = f"select '{snapshot_id}' as snapshot_id, {t0} as cutoff_at, {read_times}"

    with duckdb.connect(config={"temp_directory": str(folder / ".spill")}) as db:
        db.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        db.execute(f"""
            create table jobs as
            select n, {form.failed_attempts} as failures, {t0} - to_milliseconds(600000 + n * 7 % 2400000) as born,
                case
                    when n >= {ids} then 'phantom'
                    when n % {ONE_FAULT_IN} = 0 or {form.is_lost} then 'lost'
                    when n % {ONE_FAULT_IN} = 2 then 'duplicate'
                    when n % {ONE_FAULT_IN} = 4 then 'expired'
                    when hash(n) % 100 < {form.queued_percent} then 'queued'
                    when hash(n) % 100 < 10 then 'leased'
                    else 'done'
                end as state
            from range({ids + ids // ONE_FAULT_IN}) as numbers (n)""")
        total = 0
        for name, query in relations.items():
            db.execute(f"create or replace table jobs as from jobs order by hash(n, '{name}')")
            options = "(format json)" if suffix == "jsonl" else ""
            if form.is_cut_twice:
                later = "columns('_at$') + interval 1 second" if name == "snapshots" else "* exclude (snapshot_id)"
                query = f"{query} union all select 'second', {later} from ({query})"
            path = folder / f"{name}.{suffix}"
            [(count,)] = db.execute(f"copy ({query}) to {sql_string(path)} {options}").fetchall()
            total += count * (name != "snapshots")
    return total
