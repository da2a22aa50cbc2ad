"""`workaudit collect KIND URL --out DIR`. Each kind's options are the keywords of its function in collect/kinds.py."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from workaudit.collect.options import KOMBU_SEPARATOR, LEASE_SECONDS, MAX_BLOCK_MS, Options
from workaudit.evidence.schema import LEDGERS
from workaudit.text import printable

if TYPE_CHECKING:
    from workaudit.collect.snapshot import Cut, SnapshotFolder

Command = Callable[..., None]


class _Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if number != number:
            self.fail(f"{value} is not a number", param, ctx)
        return number


SECONDS = _Number(0, 1e6, min_open=True)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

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


@collect.command()
@click.argument("url")
@out_option
@source_option
def guard(url: str, out: Path, source: str | None) -> None:
    """A guard's store, with its tool calls. An unknown outcome shows as EXPIRED_LEASE."""
    from workaudit.collect.guard import collect_guard

    summarise(*collect_guard(url, out, source))


@collect.command()
@click.argument("log", type=click.File("rb"))
@click.option("--store", required=True, envvar="WORKAUDIT_QUEUE_URL", help="The recorder's folder or URL.")
def unwritten(log: BinaryIO, store: str) -> None:
    """Put into a recorder's store the events that a process logged as it ended. LOG may be - for standard input."""
    from workaudit.collect.recorded.source import load_unwritten

    click.echo(f"Loaded {load_unwritten(log, store):,} events.")


_QUEUE_OPTIONS = (
    click.argument("url", envvar="WORKAUDIT_QUEUE_URL"),
    out_option,
    source_option,
    click.option(
        "--accepted-query",
        type=FILE,
        help="A file with one SELECT of work_id and accepted_at, from the application's own Postgres table.",
    ),
    click.option(
        "--accepted-url",
        metavar="URL",
        envvar="WORKAUDIT_ACCEPTED_URL",
        help="The database for --accepted-query, if it is not the queue's.",
    ),
    click.option(
        "--retention",
        type=_Number(0),
        metavar="SECONDS",
        help="How long the queue keeps a finished job; inf for ever.  [default: what the server shows]",
    ),
    click.option(
        "--remember",
        type=_Number(0, 1e6),
        metavar="HOURS",
        default=Options.remember,
        show_default=True,
        help="How long a completed job's id stays taken. Accepted again sooner, it is a duplicate.",
    ),
    click.option(
        "--max-skew",
        type=_Number(0, 60, min_open=True),
        metavar="SECONDS",
        default=Options.max_skew,
        show_default=True,
        help="The bound to declare where one transaction cannot cover the cut. A second cut follows it.",
    ),
    click.option("--once", is_flag=True, help="Take no second cut. The next run then confirms any finding."),
    click.option(
        "--timeout",
        type=SECONDS,
        metavar="SECONDS",
        default=Options.timeout,
        show_default=True,
        help="For each query.",
    ),
)
_lease_option = click.option(
    "--lease-seconds",
    type=SECONDS,
    metavar="SECONDS",
    default=LEASE_SECONDS,
    show_default=True,
    help="The workers' heartbeat timeout.",
)
_schema_option = click.option("--schema", help="The tables' schema.  [default: the role's search path]")
_block_option = click.option(
    "--max-block-ms",
    type=click.IntRange(min=1),
    default=MAX_BLOCK_MS,
    show_default=True,
    help="Read in steps that each hold Redis up for less than this.",
)


def _kind(command: Command) -> click.Command:
    """Register a kind of queue, with the options that all of them share."""
    for option in reversed(_QUEUE_OPTIONS):
        command = option(command)
    return collect.command()(command)


@_kind
@click.option("--queries", type=FILE, required=True, help="The file of four queries.")
@_schema_option
def sql(**options: Any) -> None:
    """Any Postgres job tables, through four queries of your own."""
    _collect("sql", **options)


@_kind
@_schema_option
@click.option("--prefix", default="", help="PGQUEUER_PREFIX.")
@_lease_option
def pgqueuer(**options: Any) -> None:
    """PgQueuer's tables."""
    _collect("pgqueuer", **options)


@_kind
@_schema_option
@_lease_option
def procrastinate(**options: Any) -> None:
    """Procrastinate's tables."""
    _collect("procrastinate", **options)


@_kind
@click.option("--prefix", default="rq", show_default=True, help="RQ_KEY_PREFIX.")
@_block_option
def rq(**options: Any) -> None:
    """RQ's keys in Redis."""
    _collect("rq", **options)


@_kind
@click.option(
    "--result-backend",
    metavar="URL",
    envvar="WORKAUDIT_RESULT_BACKEND",
    help="The Redis result backend.  [default: the broker]",
)
@click.option("--queue", multiple=True, help="Read only these. Name all of them.  [default: every one]")
@click.option("--prefix", default="", help="The broker's global_keyprefix.")
@click.option("--result-prefix", default="", help="The result backend's global_keyprefix.")
@click.option("--separator", default=KOMBU_SEPARATOR, help="The broker's sep, if the app sets one.")
@click.option("--unacked-key", default="unacked", show_default=True, help="The broker's unacked_key.")
@click.option("--unacked-index-key", default="unacked_index", show_default=True, help="The broker's unacked_index_key.")
@click.option(
    "--visibility-timeout",
    type=_Number(0, 1e9, min_open=True),
    metavar="SECONDS",
    help="The broker's.  [default: 3600]",
)
@click.option(
    "--shows-running",
    is_flag=True,
    help="Every task has acks_late or track_started on. For an app with no record_acceptance.",
)
@_block_option
def celery(**options: Any) -> None:
    """A Celery app's Redis broker and result backend."""
    _collect("celery", **options)


def _collect(kind: str, url: str, out: Path, **options: Any) -> None:
    from workaudit.collect.kinds import KINDS

    for folder, cut in KINDS[kind](url, **options).cuts(out):
        summarise(folder, cut)


def summarise(folder: "SnapshotFolder", cut: "Cut") -> None:
    """Print what a published snapshot holds."""
    counts = ", ".join(f"{folder.rows[x.name]:,} {x.name}" for x in LEDGERS if x.name in folder.rows)
    click.echo(printable(folder.path))
    for line in (f"{folder.source} at {cut.cutoff_at:%Y-%m-%d %H:%M:%S} UTC: {counts}", *cut.notes):
        click.echo(f"  {printable(line)}")
    for doubt in filter(None, (cut.distrust, cut.blind_spot)):
        click.echo(f"warning: the audit will call this UNVERIFIABLE. {printable(doubt)}", err=True)
