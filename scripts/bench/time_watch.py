"""A running watch: its cycle on a small queue and on a large log, and the time from a loss to its message."""

import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

import local_servers
from bench.measure import WORKAUDIT, Comparison, Timing, timed
from bench.time_logs import BARE, check, write_part
from live_queues.base import wait_for
from live_queues.on_rq import LiveRQ
from watcher import Watcher, watcher
from webhook import webhook


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    yield from _on_a_log(folder) if large else _on_a_queue(folder)


def _next_cycle(watch: Watcher) -> Timing:
    watch.wait_for_cycles(1)
    return Timing(watch.metric("workaudit_cycle_seconds") or 0, int(watch.metric("process_resident_memory_bytes") or 0))


def _on_a_queue(folder: Path) -> Iterator[Comparison]:
    with local_servers.redis() as port, webhook() as hook, LiveRQ(f"redis://127.0.0.1:{port}/0") as queue:
        (folder / "workaudit.yml").write_text(yaml.safe_dump({"sources": {"mail": {"rq": queue.url, "once": True}}}))
        ids = [queue.submit() for _ in range(1000)]
        with watcher(folder, "--every=10s", "--notify", hook.url) as watch:
            watch.wait_for_cycles(1)
            watch.wait_for_cycles(1)
            before = watch.metric("process_cpu_seconds_total") or 0
            cycles = [_next_cycle(watch) for _ in range(3)]
            cpu = Timing(((watch.metric("process_cpu_seconds_total") or 0) - before) / len(cycles))
            # Just after a cycle, which is nearly the worst moment.
            began = time.perf_counter()
            queue.redis.ltrim(queue.queue.key, 20, -1)
            wait_for(lambda: hook.received)
            told = Timing(time.perf_counter() - began)
        if not (hook.titles[0].startswith("20 MISSING") and min(ids[:20]) in hook.received[0]["message"]):
            raise RuntimeError(f"Expected 20 MISSING, and got {hook.received}.")
        once = timed(WORKAUDIT, "audit", exit_code=1, cwd=folder)
    usual = Timing(statistics.median(cycle.seconds for cycle in cycles), cycles[-1].peak_bytes)
    yield Comparison("watch, a cycle on 1,000 RQ jobs", usual, "`workaudit audit` of the same", once)
    yield Comparison("watch, the CPU time of that cycle", cpu)
    yield Comparison("watch --every 10s, from a loss to its message", told)


def _on_a_log(folder: Path, jobs: int = 10_000_000) -> Iterator[Comparison]:
    sources = {"log": {"events": "log/*.parquet", "max_age": "off"}}
    (folder / "workaudit.yml").write_text(yaml.safe_dump({"sources": sources}))
    write_part(log := folder / "log", 0, jobs)
    more = write_part(folder / "more", jobs, last := jobs + jobs // 100)
    with watcher(folder, "--every=45s") as watch:
        # The file must arrive between two cycles, so each has to end before the next is due.
        watch.wait_for_cycles(2)
        more.rename(log / more.name)
        ours = _next_cycle(watch)
        check(int(watch.metric("workaudit_open_incidents", verdict="EXPIRED_LEASE") or 0), last)
    query = BARE.format(log=f"'{log}/*.parquet'")
    bare = timed(sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1]).execute()", query)
    yield Comparison(f"watch, a cycle after 1% more, {jobs / 1e6:.0f}M jobs", ours, "bare DuckDB group-by", bare)
