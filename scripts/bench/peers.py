"""What the audit is timed beside, each as a process of its own: `python peers.py NAME FOLDER [ARGUMENT]`."""

import sys
from collections.abc import Callable
from pathlib import Path


def bare_query(table: Callable[[str], str], cutoff: str) -> str:
    """One union and one group-by with the simplest rule: no attempts, policy, retention, reasons or history."""
    live = f"case when lease_expires_at > {cutoff} then 1 else 0 end"
    return f"""
        select namespace, work_id,
            case
                when sum(accepted) = 0 then 'PHANTOM'
                when sum(claims) > 1 then 'DUPLICATE_STATE'
                when sum(claims) = 1 then 'CONSERVED'
                when sum(expired) > 0 then 'EXPIRED_LEASE'
                else 'MISSING'
            end as verdict
        from (
            select namespace, work_id, 1 as accepted, 0 as claims, 0 as expired from {table("accepted")}
            union all select namespace, work_id, 0, 1, 0 from {table("queued")}
            union all select namespace, work_id, 0, {live}, 1 - {live} from {table("leased")}
            union all select namespace, work_id, 0, 1, 0 from {table("terminal")}
        ) as evidence
        group by work_id, namespace"""


def bare_duckdb(folder: Path, warehouse: str) -> None:
    import duckdb

    suffix = next(folder.glob("accepted.*")).suffix
    with duckdb.connect(warehouse) as db:
        db.execute("set enable_progress_bar = false; set preserve_insertion_order = false")
        query = bare_query(lambda name: f"'{folder / name}{suffix}'", "timestamptz '2026-07-27 00:00:00+00'")
        db.execute(f"create table verdicts as {query}")


def datacompy_polars(folder: Path) -> None:
    import polars
    from datacompy import PolarsCompare

    key = ["namespace", "work_id"]
    accepted, *buckets = (
        polars.read_parquet(folder / f"{name}.parquet", columns=key)
        for name in ("accepted", "queued", "leased", "terminal")
    )
    compared = PolarsCompare(accepted, polars.concat(buckets), join_columns=key)
    print(len(compared.df1_unq_rows), len(compared.df2_unq_rows))


if __name__ == "__main__":
    peers: dict[str, Callable[..., None]] = {"bare": bare_duckdb, "datacompy": datacompy_polars}
    peers[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
