"""`workaudit incidents`."""

import functools
import io
import sys
from typing import TYPE_CHECKING, Any

import click

from workaudit.cli.options import Command, with_warehouse
from workaudit.text import printable
from workaudit.views.words import EFFECT_FINDINGS, FINDINGS, NO_TASK, STATES

if TYPE_CHECKING:
    from workaudit.views.incidents import Filter
    from workaudit.warehouse import Location


def with_filter(command: Command) -> Command:
    """Add the options that choose incidents, and pass them on as `wanted`."""

    @click.option("--source", help="Only this source.")
    @click.option("--namespace", help="Only this namespace.")
    @click.option("--verdict", type=click.Choice([*FINDINGS, *EFFECT_FINDINGS], case_sensitive=False))
    @click.option("--reason", help="Only this reason, such as no_claim.")
    @click.option("--task", help=f"Only this task, or '{NO_TASK}'.")
    @click.option("--state", type=click.Choice(STATES, case_sensitive=False))
    @click.option("--search", metavar="TEXT", help="Only this id, or else what contains the text.")
    @functools.wraps(command)
    def with_wanted(**options: Any) -> int:
        from workaudit.views.incidents import Filter

        wanted = {name: options.pop(name) for name in Filter.__annotations__ if name in options}
        # A shell variable that is not set must not widen the choice to everything.
        if empty := [name for name, value in wanted.items() if value == ""]:
            raise click.UsageError(f"--{empty[0]} cannot be empty.")
        return command(wanted=Filter(**wanted), **options)

    return with_wanted


@click.command()
@with_filter
@click.option(
    "--format",
    "shape",
    type=click.Choice(["text", "ids", "csv"], case_sensitive=False),
    default="text",
    show_default=True,
)
@with_warehouse
def incidents(wanted: "Filter", shape: str, location: "Location") -> int:
    """List the incidents that are not closed, or with --state closed those that are."""
    from workaudit.audit.upgrade import open_history
    from workaudit.views import tables
    from workaudit.views.incidents import IncidentCopy

    with open_history(location, read_only=True) as warehouse:
        copy, sources = IncidentCopy(warehouse), tables.whole(warehouse, tables.STATUS)
    write = {"text": copy.write_text, "ids": copy.write_ids, "csv": copy.write_csv}[shape]
    if not write(wanted, listed := io.BytesIO()):
        # An empty list is no all-clear: the name may be mistyped, or the source stale.
        known = ", ".join(f"{row['source']} ({row['status']})" for row in sources)
        click.echo(printable(f"No {wanted.state or 'open'} incident matches. Sources: {known or 'none'}."), err=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # A file is the same in every locale.
    text = listed.getvalue().decode()
    sys.stdout.write("\n".join(map(printable, text.lstrip("\ufeff").split("\n"))) if sys.stdout.isatty() else text)
    return 0
