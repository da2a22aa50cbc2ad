"""Say on standard error what a long command is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

QUIET_SECONDS = 10


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner in a terminal. In a log, a line for each step once the run has proved slow."""
    if sys.stderr.isatty():
        from rich.console import Console

        with Console(stderr=True).status("") as status:
            yield status.update
        return
    started = time.monotonic()

    def log(step: str) -> None:
        if (elapsed := time.monotonic() - started) > QUIET_SECONDS:
            click.echo(f"[{elapsed:.0f} s] {step}", err=True)

    yield log
