"""Time whole processes, with their peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

WORKAUDIT = str(Path(sys.executable).with_name("workaudit"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int | None = None
    output: str = ""


@dataclass(frozen=True)
class Comparison:
    """One line of the benchmark: our time beside a peer's, taken in the same run."""

    work: str
    ours: Timing
    peer_name: str = ""
    peer: Timing | None = None


def timed(*command: str | Path, exit_code: int = 0, cwd: Path | None = None) -> Timing:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, cwd=cwd)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode != exit_code:
            raise RuntimeError(f"{command} exited {process.returncode}:\n{stdout.read()}{stderr.read()}")
        return Timing(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), stdout.read())
