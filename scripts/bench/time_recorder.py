"""Celery with the recorder writing to a folder, beside the same application without it."""

import inspect
import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from celery import Celery
from kombu.messaging import Producer
from redis import Redis

import local_servers
from bench.measure import Comparison, Timing
from workaudit import Recorder
from workaudit.record.libraries.celery import _wrap_publishing

ROUNDS = 7


def nothing() -> None:
    pass


def application(url: str) -> Any:
    app = Celery("bench", broker=url)
    app.task(name="nothing")(nothing)
    return app


def run(folder: Path, large: bool) -> Iterator[Comparison]:
    tasks = 3000 if large else 200
    with local_servers.redis() as port:
        url = f"redis://127.0.0.1:{port}/0"
        app, redis = application(url), Redis.from_url(url)
        publishes: dict[bool, list[float]] = {True: [], False: []}
        runs: dict[bool, list[float]] = {True: [], False: []}
        # In turns, so that a change in the machine's load falls on both.
        for is_recorded in (True, False) * ROUNDS:
            for _ in range(10):
                publishes[is_recorded].append(_publish(app, tasks // 10, folder / "events" if is_recorded else None))
            command = [sys.executable, "-m", __name__, url, *[str(folder / "events")] * is_recorded]
            with local_servers.process_group(command, {"PYTHONPATH": os.pathsep.join(sys.path)}, folder / "worker.log"):
                runs[is_recorded].append(_drain(redis, tasks))
            redis.flushall()
    for work, times in (("a Celery publish, recorded", publishes), ("a no-op Celery task, recorded", runs)):
        ours, bare = (Timing(statistics.median(times[is_recorded])) for is_recorded in (True, False))
        yield Comparison(work, ours, "not recorded", bare)


def _publish(app: Any, tasks: int, events: Path | None) -> float:
    for owner, method in ((Celery, "send_task"), (Producer, "publish")):
        setattr(owner, method, inspect.unwrap(getattr(owner, method)))
    _wrap_publishing.cache_clear()
    if events:
        Recorder(events).celery(app)
    # The first publish looks up the app's settings.
    app.tasks["nothing"].delay()
    began = time.perf_counter()
    for _ in range(tasks):
        app.tasks["nothing"].delay()
    return (time.perf_counter() - began) / tasks


def _drain(redis: Any, tasks: int) -> float:
    """Seconds for each task, once the worker is under way."""
    while (left := int(redis.llen("celery"))) > tasks * 0.9:
        time.sleep(0.005)
    began = time.perf_counter()
    while redis.llen("celery"):
        time.sleep(0.005)
    return (time.perf_counter() - began) / left


if __name__ == "__main__":
    worker = application(sys.argv[1])
    if sys.argv[2:]:
        Recorder(sys.argv[2]).celery(worker)
    worker.worker_main(["worker", "--without-mingle"])
