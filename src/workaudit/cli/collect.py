"""`workaudit collect KIND URL --out DIR`. To add a kind, add a command to the group."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from workaudit.evidence.schema import LEDGERS
from workaudit.text import printable

if TYPE_CHECKING:
    from workaudit.collect.snapshot import Cut, SnapshotFolder

out_option = click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The evidence folder to add a snapshot to.",
)
source_option = click.option(
    "--source", metavar="NAME", help="The name of the system observed.  [default: kind, server and database]"
)


@click.group()
def collect() -> None:
    """Add a read-only snapshot of a live queue to an evidence folder."""


def summarise(folder: "SnapshotFolder", cut: "Cut") -> None:
    """Print what a published snapshot holds."""
    counts = ", ".join(f"{folder.rows[x.name]:,} {x.name}" for x in LEDGERS if x.name in folder.rows)
    click.echo(printable(folder.path))
    for line in (f"{folder.source} at {cut.cutoff_at:%Y-%m-%d %H:%M:%S} UTC: {counts}", *cut.notes):
        click.echo(f"  {printable(line)}")


@collect.command()
@click.argument("url")
@out_option
@source_option
def guard(url: str, out: Path, source: str | None) -> None:
    """A guard's store, with its tool calls. An unknown outcome shows as EXPIRED_LEASE."""
    from workaudit.collect.guard import collect_guard

    summarise(*collect_guard(url, out, source))
