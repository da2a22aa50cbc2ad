"""A running watch: what a cycle costs, whether it keeps up with a busy recorder, and how soon a loss is told."""

import os
import shutil
import statistics
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import yaml
from redis import Redis

import local_servers
from bench.measure import WORKAUDIT, Comparison, Timing, timed
from bench.time_logs import BARE, check, write_part
from live_queues.base import wait_for
from live_queues.on_rq import LiveRQ
from recorded_queues.application import Application
from watcher import Watcher, watcher
from webhook import webhook
from workaudit.collect.recorded.log import _cache_of
from workaudit.record.event import Event, as_lines, now
from workaudit.record.stores import store_at
from workaudit.record.stores.redis import STREAM

JOBS_A_SECOND = 1000


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    for part in (_on_a_log, _on_a_full_store, _on_busy_stores) if large else (_on_a_queue, _after_a_kill):
        (home := folder / part.__name__).mkdir()
        yield from part(home)


def _cycles(watch: Watcher, count: int) -> tuple[Timing, Timing]:
    """The median time of the next cycles, and their mean CPU time. Each has the most memory that was seen."""
    watch.wait_for_cycles(1)
    before, seconds, peak = watch.metric("process_cpu_seconds_total") or 0, [], 0
    for _ in range(count):
        with _peak_memory(watch) as seen:
            watch.wait_for_cycles(1)
        seconds.append(watch.metric("workaudit_cycle_seconds") or 0)
        peak = max(peak, *seen)
    cpu = ((watch.metric("process_cpu_seconds_total") or 0) - before) / count
    return Timing(statistics.median(seconds), peak), Timing(cpu, peak)


@contextmanager
def _peak_memory(watch: Watcher) -> Iterator[list[int]]:
    def look() -> None:
        seen.append(int(Path(f"/proc/{watch.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))

    seen: list[int] = []
    with _again_and_again(look, 0.05):
        yield seen


@contextmanager
def _again_and_again(step: Callable[[], object], seconds: float) -> Iterator[None]:
    """A step that is late is made up for."""

    def repeat() -> None:
        due = time.monotonic()
        while not stop.wait(due - time.monotonic()):
            step()
            due += seconds

    stop, thread = threading.Event(), threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _on_a_queue(folder: Path) -> Iterator[Comparison]:
    with local_servers.redis() as port, webhook() as hook, LiveRQ(f"redis://127.0.0.1:{port}/0") as queue:
        (folder / "workaudit.yml").write_text(yaml.safe_dump({"sources": {"mail": {"rq": queue.url, "once": True}}}))
        ids = [queue.submit() for _ in range(1000)]
        with watcher(folder, "--notify", hook.url) as watch:
            watch.wait_for_cycles(1)
            idle = _cycles(watch, 4)[1]
            with _again_and_again(queue.submit, 1):
                usual, cpu = _cycles(watch, 3)
            # Just after a cycle, which is nearly the worst moment.
            began = time.perf_counter()
            queue.redis.ltrim(queue.queue.key, 20, -1)
            wait_for(lambda: hook.received)
            told = Timing(time.perf_counter() - began)
        if not (hook.titles[0].startswith("20 MISSING") and min(ids[:20]) in hook.received[0]["message"]):
            raise RuntimeError(f"Expected 20 MISSING, and got {hook.received}.")
        once = timed(WORKAUDIT, "audit", exit_code=1, cwd=folder)
    yield Comparison("watch, a cycle on 1,000 RQ jobs", usual, "`workaudit audit` of the same", once)
    yield Comparison("watch, the CPU time of that cycle", cpu)
    yield Comparison("watch, the CPU time of a cycle while those jobs only wait", idle)
    yield Comparison("watch, from a purge to its message", told)


def _after_a_kill(folder: Path) -> Iterator[Comparison]:
    with ExitStack() as stack:
        broker = f"redis://127.0.0.1:{stack.enter_context(local_servers.redis())}/0"
        hook, app = stack.enter_context(webhook()), stack.enter_context(Application("celery", broker, folder))
        app.start_worker("--concurrency", "1")
        held = app.hold(app.publish("long"))
        watch = stack.enter_context(watcher(folder, "events", app.events, "--broker", broker, "--notify", hook.url))
        watch.wait_for_cycles(1)
        cpu = _cycles(watch, 3)[1]
        # Its lease then ends about as a cycle's cutoff passes, which is the worst moment.
        time.sleep(max(0, 8 - (watch.metric("workaudit_cycle_seconds") or 0)))
        began = time.perf_counter()
        app.kill_workers()
        wait_for(lambda: any(held in message["message"] for message in hook.received))
        told = Timing(time.perf_counter() - began)
    yield Comparison("watch, the CPU time of a cycle on a small recorder's store", cpu)
    yield Comparison("watch on default settings, from a Celery worker's kill to its message", told)


def _a_job(at: datetime, number: int) -> list[bytes]:
    """The three writes of a Celery task that succeeds."""
    work_id, attempt, worker = str(uuid.uuid4()), f"0123456789ab-{number}", f"web-1:{number % 16}:0123456789ab"
    start, end = at + timedelta(milliseconds=5), at + timedelta(milliseconds=20)
    entry = Event("enqueued", at, work_id, "shop.invoice", "celery", held_in=("celery", "unacked"))
    return [
        as_lines([Event("accepted", at, work_id, "shop.invoice", "celery"), entry]),
        as_lines([Event("started", start, work_id, "shop.invoice", None, attempt, worker, at + timedelta(seconds=12))]),
        as_lines([Event("completed", end, work_id, "shop.invoice", None, attempt)]),
    ]


def _on_a_full_store(folder: Path, jobs: int = 1_000_000) -> Iterator[Comparison]:
    began, store = now() - timedelta(hours=2), store_at(folder / "events")
    for number in range(jobs):
        store.append(b"".join(_a_job(began + timedelta(milliseconds=number), number)))
    with watcher(folder, "events", store.name) as watch:
        first = _until_ok(watch)
        watch.wait_for_cycles(1)
        idle = _cycles(watch, 4)[1]
        with _again_and_again(lambda: store.append(b"".join(_a_job(now(), 0))), 1):
            busy = _cycles(watch, 3)[1]
    shutil.rmtree(_cache_of(store))
    with watcher(folder, "events", store.name) as watch:
        again = _until_ok(watch)
    yield Comparison(f"watch, the CPU time to its first verdict on a store of {jobs:,} finished jobs", first)
    yield Comparison("watch, the CPU time of a cycle on that store", idle)
    yield Comparison("watch, the same with a new job each second", busy)
    yield Comparison("watch, the CPU time to its first verdict after a restart without the store's cache", again)


def _until_ok(watch: Watcher) -> Timing:
    with _peak_memory(watch) as seen:
        wait_for(lambda: watch.metric("workaudit_source_status", status="ok"), seconds=900, pause=1)
    return Timing(watch.metric("process_cpu_seconds_total") or 0, max(seen))


def _on_busy_stores(folder: Path) -> Iterator[Comparison]:
    with local_servers.redis() as redis, local_servers.postgres("fsync=off") as postgres:
        for kind, location in {
            "folder": str(folder / "events"),
            "Redis": f"redis://127.0.0.1:{redis}/0",
            "Postgres": f"postgresql://postgres@127.0.0.1:{postgres}/postgres",
        }.items():
            (home := folder / f"on {kind}").mkdir()
            yield from _keeping_up(home, kind, location)


def _keeping_up(folder: Path, kind: str, location: str, cycles: int = 8) -> Iterator[Comparison]:
    def write() -> None:
        at = now() - timedelta(milliseconds=20)
        writes = [lines for number in range(JOBS_A_SECOND // 10) for lines in _a_job(at, number)]
        if kind == "Redis":
            # Each write is an entry of its own, which is the most that a reader can be asked to take.
            with Redis.from_url(location) as redis, redis.pipeline(transaction=False) as sent:
                for lines in writes:
                    sent.xadd(STREAM, {"events": lines})
                sent.execute()
        else:
            store.append(b"".join(writes))

    cores = os.sched_getaffinity(0)
    with ExitStack() as stack:
        store = stack.enter_context(closing(store_at(location)))
        write()
        os.sched_setaffinity(0, [min(cores)])
        watch = stack.enter_context(watcher(folder, "events", location))
        os.sched_setaffinity(0, cores)
        watch.wait_for_cycles(1)
        stack.enter_context(_again_and_again(write, 0.1))
        usual, cpu = _cycles(watch, cycles)
        behind = time.time() - (watch.metric("workaudit_source_last_verified_timestamp_seconds") or 0)
        if not watch.metric("workaudit_source_status", status="ok"):
            raise RuntimeError(f"Expected the source to be ok:\n{watch.log.read_text()}")
    where = f"{JOBS_A_SECOND:,} jobs a second in a {kind} store"
    yield Comparison(f"watch on one core, a cycle at {where}", usual)
    yield Comparison("watch, the CPU time of that cycle", cpu)
    yield Comparison("watch, the age of its last cutoff as that cycle ends", Timing(behind))


def _on_a_log(folder: Path, jobs: int = 10_000_000) -> Iterator[Comparison]:
    sources = {"log": {"events": "log/*.parquet", "max_age": "off"}}
    (folder / "workaudit.yml").write_text(yaml.safe_dump({"sources": sources}))
    write_part(log := folder / "log", 0, jobs)
    more = write_part(folder / "more", jobs, last := jobs + jobs // 100)
    with watcher(folder, "--every=45s") as watch:
        # The file must arrive between two cycles, so each has to end before the next is due.
        watch.wait_for_cycles(2)
        more.rename(log / more.name)
        with _peak_memory(watch) as seen:
            watch.wait_for_cycles(1)
        ours = Timing(watch.metric("workaudit_cycle_seconds") or 0, max(seen))
        check(int(watch.metric("workaudit_open_incidents", verdict="EXPIRED_LEASE") or 0), last)
    query = BARE.format(log=f"'{log}/*.parquet'")
    bare = timed(sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1]).execute()", query)
    yield Comparison(f"watch, a cycle after 1% more, {jobs / 1e6:.0f}M jobs", ours, "bare DuckDB group-by", bare)
