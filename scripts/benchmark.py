"""Time each interface beside its peer, and print a Markdown table."""

import argparse
import pkgutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import bench
from bench.measure import Comparison, Timing

PARTS = [module.name for module in pkgutil.iter_modules(bench.__path__) if module.name.startswith("time_")]


def cells(timing: Timing | None) -> list[str]:
    if timing is None:
        return ["", ""]
    seconds = f"{timing.seconds:.2f} s" if timing.seconds >= 0.01 else f"{timing.seconds * 1e6:.0f} µs"
    return [seconds, f"{timing.peak_bytes / 1e9:.2f} GB" if timing.peak_bytes else ""]


def line(row: Comparison) -> str:
    ratio = f"{row.ours.seconds / row.peer.seconds:.2f}" if row.peer else ""
    return "| " + " | ".join([row.work, *cells(row.ours), row.peer_name, *cells(row.peer), ratio]) + " |"


def print_part(name: str, folder: Path, large: bool) -> None:
    for row in import_module(f"bench.time_{name}").run(folder, large=large):
        print(line(row), flush=True)


def main() -> None:
    names = [part.removeprefix("time_") for part in PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="parts to time")
    parser.add_argument("--size", nargs="+", choices=["small", "large"], default=["small", "large"])
    arguments = parser.parse_args()
    print("| Work | Time | Peak memory | Beside | Its time | Its memory | Ratio |")
    print("|---|--:|--:|---|--:|--:|--:|", flush=True)
    for name in arguments.only:
        for size in arguments.size:
            # A process for each, since a Spark session lasts as long as its process and would outlive its folder.
            with (
                tempfile.TemporaryDirectory(prefix="workaudit-bench-") as folder,
                ProcessPoolExecutor(1, get_context("spawn")) as process,
            ):
                process.submit(print_part, name, Path(folder), size == "large").result()


if __name__ == "__main__":
    main()
