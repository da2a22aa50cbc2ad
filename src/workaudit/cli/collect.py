"""`workaudit collect KIND URL --out DIR`. To add a kind, add a command to the group."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from workaudit.cli.collect_run import Run, summarise
from workaudit.text import sql_name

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
        default=24,
        show_default=True,
        help="How long to carry finished work after the queue has pruned it. Lost work is never dropped.",
    ),
    click.option(
        "--max-skew",
        type=_Number(0, 60, min_open=True),
        metavar="SECONDS",
        default=5,
        show_default=True,
        help="The bound to declare where one transaction cannot cover the cut. A second cut follows it.",
    ),
    click.option("--once", is_flag=True, help="Take no second cut. The next run then confirms any finding."),
    click.option("--timeout", type=SECONDS, metavar="SECONDS", default=300, show_default=True, help="For each query."),
)
_lease_option = click.option(
    "--lease-seconds",
    type=SECONDS,
    metavar="SECONDS",
    default=30,
    show_default=True,
    help="The workers' heartbeat timeout.",
)
_schema_option = click.option("--schema", help="The tables' schema.  [default: the role's search path]")
_block_option = click.option(
    "--max-block-ms",
    type=click.IntRange(min=1),
    default=500,
    show_default=True,
    help="Refuse a cut that would block Redis for longer.",
)


def _kind(command: Command) -> click.Command:
    """Register a kind of queue, with the options that all of them share."""
    for option in reversed(_QUEUE_OPTIONS):
        command = option(command)
    return collect.command()(command)


@_kind
@click.option("--queries", "queries_file", type=FILE, required=True, help="The file of four queries.")
@_schema_option
def sql(queries_file: Path, schema: str | None, **shared: Any) -> None:
    """Any Postgres job tables, through four queries of your own."""
    from workaudit.collect import queries

    Run(**shared).on_postgres(f"sql:{queries_file.stem}", schema, queries.from_file(queries_file), reveals=None)


@_kind
@_schema_option
@click.option("--prefix", default="", help="PGQUEUER_PREFIX.")
@_lease_option
def pgqueuer(schema: str | None, prefix: str, lease_seconds: float, **shared: Any) -> None:
    """PgQueuer's tables."""
    from workaudit.collect import queries
    from workaudit.collect.reading import FINDINGS

    # PgQueuer does not quote its names, so Postgres has folded them.
    jobs, schema = f"{prefix.lower()}pgqueuer", schema and schema.lower()
    ledgers = queries.bundled(
        "pgqueuer", jobs=sql_name(jobs), log=sql_name(f"{jobs}_log"), lease_seconds=str(lease_seconds)
    )
    Run(**shared).on_postgres(jobs, schema, ledgers, set(FINDINGS))


@_kind
@_schema_option
@_lease_option
def procrastinate(schema: str | None, lease_seconds: float, **shared: Any) -> None:
    """Procrastinate's tables."""
    from workaudit.collect import queries

    ledgers = queries.bundled("procrastinate", lease_seconds=str(lease_seconds))
    Run(**shared).on_postgres("procrastinate", schema, ledgers, {"DUPLICATE_STATE", "EXPIRED_LEASE"})


@_kind
@click.option("--prefix", default="rq", show_default=True, help="RQ_KEY_PREFIX.")
@_block_option
def rq(prefix: str, max_block_ms: int, **shared: Any) -> None:
    """RQ's keys in Redis."""
    run = Run(**shared)
    server = run.redis(run.url, max_block_ms)
    from workaudit.collect.rq import read

    name = "rq" if prefix == "rq" else f"rq:{prefix}"
    run.collect(f"{name}@{server.name}", partial(read, server, prefix, run.retention))


@_kind
@click.option(
    "--result-backend",
    metavar="URL",
    envvar="WORKAUDIT_RESULT_BACKEND",
    help="The Redis result backend.  [default: the broker]",
)
@click.option("--queue", "queues", multiple=True, help="Read only these. Name all of them.  [default: every one]")
@click.option("--prefix", default="", help="The broker's global_keyprefix.")
@click.option("--result-prefix", default="", help="The result backend's global_keyprefix.")
@click.option("--separator", default="\x06\x16", help="The broker's sep, if the app sets one.")
@click.option(
    "--visibility-timeout",
    type=_Number(0, 1e9, min_open=True),
    metavar="SECONDS",
    help="The broker's.  [default: what the hook recorded, else 3600]",
)
@click.option(
    "--shows-running",
    is_flag=True,
    help="Every task has acks_late or track_started on.  [default: what the hook recorded]",
)
@_block_option
def celery(
    result_backend: str | None,
    queues: tuple[str, ...],
    prefix: str,
    result_prefix: str,
    separator: str,
    visibility_timeout: float | None,
    shows_running: bool,
    max_block_ms: int,
    **shared: Any,
) -> None:
    """A Celery app's Redis broker and result backend."""
    run = Run(**shared)
    broker = run.redis(run.url, max_block_ms)
    backend = run.redis(result_backend, max_block_ms) if result_backend else None
    from workaudit.collect.celery import App, read

    app = App(broker, backend, prefix, result_prefix, separator, queues, visibility_timeout, shows_running)
    run.collect(f"celery{prefix and ':' + prefix}@{broker.name}", partial(read, app))
