"""A text log's first audit, beside that of the same rows in CSV."""

import json
from collections.abc import Iterator
from pathlib import Path

import duckdb

from bench.measure import WORKAUDIT, Comparison, Timing, timed
from bench.time_logs import check, write_part

TIME = "strftime(occurred_at at time zone 'UTC', '%Y-%m-%dT%H:%M:%S.%gZ')"
PATTERN = r"^(?P<occurred_at>\S+) INFO job=(?P<work_id>\S+) (?P<event>\w+)$"


def audit(folder: Path, name: str, jobs: int) -> Timing:
    rows, is_csv = write_part(folder / "rows", 0, jobs), name.endswith(".csv")
    cells = f"{TIME} as occurred_at, work_id, event" if is_csv else f"{TIME} || ' INFO job=' || work_id || ' ' || event"
    duckdb.connect().execute(f"copy (select {cells} from '{rows}') to '{folder / name}' (format csv, header {is_csv})")
    source = {"events": name, "pattern": None if is_csv else PATTERN}
    (folder / "workaudit.yml").write_text(json.dumps({"sources": {"log": source}}))
    timing = timed(WORKAUDIT, "audit", "--json", "--warehouse", f"{name}-{jobs}.duckdb", exit_code=1, cwd=folder)
    check(json.loads(timing.output)["snapshots"][0]["expired_lease_count"], jobs)
    return timing


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    jobs, label = (3_334_000, "10M") if large else (400_000, "1.2M")
    audit(folder, "log.csv", 390_000)  # It compiles the models.
    text, csv = audit(folder, "app.log", jobs), audit(folder, "log.csv", jobs)
    yield Comparison(f"text log, first audit, {label} lines", text, "the same rows in CSV", csv)
