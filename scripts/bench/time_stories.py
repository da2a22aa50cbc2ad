"""A first audit of logs whose jobs do other things, or whose times are written otherwise, beside a plain log."""

import json
from collections.abc import Iterator
from pathlib import Path

import duckdb

from bench.measure import WORKAUDIT, Comparison, Timing, timed

RAN = ["enqueued", "started", "completed"]
# The events of three jobs in ten, and how times are written.
LOGS = {
    "three in ten are retried": (["enqueued", "started", "failed", "retried", "started", "completed"], "time"),
    "three in ten fail for good": (["enqueued", "started", "failed"], "time"),
    "three in ten are still open": (["enqueued", "started", "paused"], "time"),
    "epoch milliseconds": (RAN, "epoch_ms(time)"),
    "times with a spaced offset": (RAN, "strftime(time, '%Y-%m-%d %H:%M:%S +0000')"),
    "times with a month's name": (RAN, "strftime(time, '%d %b %Y %H:%M:%S')"),
}


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    jobs, label = (3_000_000, "3M") if large else (1_000_000, "1M")
    (folder / "workaudit.yml").write_text("sources: {log: {events: log.parquet}}")
    _audit(folder, 10, RAN, "time")  # It compiles the models.
    plain = _audit(folder, jobs, RAN, "time")
    for name, (story, time) in LOGS.items():
        yield Comparison(f"event log, {label} jobs, {name}", _audit(folder, jobs, story, time), "a plain log", plain)


def _audit(folder: Path, jobs: int, story: list[str], time: str) -> Timing:
    duckdb.connect().execute(f"""
        set timezone = 'UTC';
        copy (
            select md5(n::text)::uuid::text as work_id, event, {time} as occurred_at
            from (
                select
                    n, unnest(story) as event,
                    timestamptz '2026-07-01 00:00:00Z' + to_seconds(n // 100 + generate_subscripts(story, 1)) as time
                from (select n, if(n % 10 < 3, {story}, {RAN}) as story from range({jobs}) as jobs (n))
            )
        ) to '{folder / "log.parquet"}'
    """)
    (folder / "workaudit.duckdb").unlink(missing_ok=True)
    timing = timed(WORKAUDIT, "audit", "--json", "--cutoff=2026-07-02", "--max-age=off", cwd=folder)
    if (conserved := json.loads(timing.output)["snapshots"][0]["conserved_count"]) != jobs:
        raise RuntimeError(f"Expected {jobs} conserved ids, and found {conserved}.")
    return timing
