"""`workaudit demo`."""

import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import click

# How long each step stays on the page. Somebody may be looking, wherever the log goes.
PAUSE_SECONDS = 6


@click.command()
@click.option("--live", is_flag=True, help="Watch a small workload instead, in which a worker is killed.")
@click.option("--listen", metavar="[HOST:]PORT", help="With --live: for the page.  [default: a free port on 127.0.0.1]")
def demo(live: bool, listen: str | None) -> int:
    """Audit six built-in scenarios, four of them faulty, and check their verdicts. Stores nothing."""
    if listen and not live:
        raise click.UsageError("--listen goes with --live.")
    return _live(listen or "0") if live else _scenarios()


def _live(listen: str) -> int:
    from workaudit.cli.watch import in_the_foreground
    from workaudit.cli.watched import config_to_watch
    from workaudit.warehouse import Location
    from workaudit.watch.demo import SOURCE, Story, log
    from workaudit.watch.loop import Watch
    from workaudit.watch.settings import Address, Settings

    def status() -> str | None:
        return state.sources[0]["status"] if (state := watcher.health.state) else None

    def tell() -> None:
        try:
            story.tell()
            if story.is_told and is_watched:
                log.info("DEMO: that is all. The page stays up until Ctrl-C.")
        finally:
            if not (story.is_told and is_watched):
                watcher.stop.set()

    is_watched = sys.stderr.isatty()
    with TemporaryDirectory(prefix="workaudit-demo-") as folder:
        events, settings = Path(folder, "events"), Settings(every=3, listen=Address.parse(listen))
        watcher = Watch(
            Location(Path(folder, "demo.duckdb")), config_to_watch(("events", str(events)), SOURCE), settings, {}
        )
        story = Story(events, status, watcher.stop, PAUSE_SECONDS)
        teller = threading.Thread(target=tell, daemon=True)
        with in_the_foreground(watcher):
            teller.start()
            watcher.run()
        if teller.is_alive():
            teller.join(10)
    return 0


def _scenarios() -> int:
    from workaudit.audit import scenarios
    from workaudit.audit.run import audited
    from workaudit.cli.progress import progress
    from workaudit.evidence.snapshots import StatedCut
    from workaudit.views.summary import show
    from workaudit.views.summary.read import read_summary
    from workaudit.warehouse import Location
    from workaudit.warehouse.duck import IN_MEMORY

    with (
        progress() as on_step,
        audited(Location(IN_MEMORY), scenarios.EVIDENCE, StatedCut(), scenarios.VARIABLES, on_step) as (
            warehouse,
            loaded,
        ),
    ):
        summary = read_summary(warehouse, loaded, show.IDS_PER_VERDICT)
        passed, table = scenarios.compare(warehouse)
    result = "PASS: all six were classified as expected." if passed else "FAIL"
    click.echo(f"{show.snapshots_as_text(summary)}\n{table}\n\n{result}")
    return 0 if passed else 1
