"""Run `workaudit watch` on a busy RQ for many cycles. Fail if it pages, or keeps taking more memory, disk or time."""

import argparse
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import local_servers
from live_queues.on_rq import LiveRQ
from watcher import watcher
from webhook import webhook

MOST_MEGABYTES = 600
# Of the last quarter's peak over that of the quarter before it.
MOST_GROWTH = {"memory": 1.05, "disk": 1.25, "CPU time": 1.15}
SAMPLES = 40


def megabytes_in(folder: Path) -> float:
    """Cuts share files by hard links."""
    sizes = {}
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            sizes[path.stat().st_ino] = path.stat().st_size
    return sum(sizes.values()) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=2000)
    cycles = parser.parse_args().cycles
    # Short enough that history is trimmed many times.
    keep = max(30, cycles // 10)
    peaks: dict[str, list[float]] = {name: [] for name in MOST_GROWTH}
    cpu_before = 0.0
    with (
        tempfile.TemporaryDirectory(prefix="workaudit-soak-") as folder,
        local_servers.redis() as port,
        webhook() as hook,
        LiveRQ(url := f"redis://127.0.0.1:{port}/0", kept_seconds=120) as queue,
        watcher(Path(folder), "rq", url, "--every=1s", f"--keep={keep}", "--notify", hook.url) as watch,
    ):
        queue.start_worker()
        print("cycles  memory MB  disk MB  cycle s  CPU s", flush=True)
        for _ in range(SAMPLES):
            for _ in range(max(1, cycles // SAMPLES)):
                for _ in range(10):
                    queue.submit()
                watch.wait_for_cycles(1)
            peaks["memory"].append((watch.metric("process_resident_memory_bytes") or 0) / 1e6)
            peaks["disk"].append(megabytes_in(Path(folder)))
            done, seconds, cpu = map(
                watch.metric, ("workaudit_cycles_total", "workaudit_cycle_seconds", "process_cpu_seconds_total")
            )
            peaks["CPU time"].append((cpu or 0) - cpu_before)
            cpu_before = cpu or 0
            print(
                f"{done:6.0f} {peaks['memory'][-1]:10.0f} {peaks['disk'][-1]:8.1f} {seconds:8.2f} {cpu:6.0f}",
                flush=True,
            )
    quarter = SAMPLES // 4
    faults = [f"{message['title']}\n{message['message']}" for message in hook.received]
    for name, values in peaks.items():
        if (growth := max(values[-quarter:]) / max(values[-2 * quarter : -quarter])) > MOST_GROWTH[name]:
            faults.append(f"The {name} grew {growth:.2f} times in the last quarter.")
    if max(peaks["memory"]) > MOST_MEGABYTES:
        faults.append(f"It took over {MOST_MEGABYTES} MB of memory.")
    print("\n".join(faults) or "No message; memory, disk and CPU time have levelled off.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
