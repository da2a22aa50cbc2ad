"""`workaudit audit` and `workaudit load`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workaudit.cli import BROKE, complain
from workaudit.cli.options import Command, label_names, seconds, with_warehouse
from workaudit.cli.settings import JSON_IDS_PER_VERDICT, notify_option, with_settings

if TYPE_CHECKING:
    from workaudit.evidence.snapshots import StatedCut
    from workaudit.warehouse import Location


def _with_evidence(command: Command) -> Command:
    source = click.option("--source", help="With no snapshots file: the system observed.  [default: from the path]")
    cutoff = click.option("--cutoff", metavar="TIME", help="With no snapshots file: the instant to judge.")
    label = click.option("--label", "labels", metavar="NAME", multiple=True, help="A further column to keep with ids.")
    again = click.option("--again-since", metavar="TIME", help="Read the snapshots from this cutoff on again.")
    return cutoff(source(label(again(with_warehouse(command)))))


def _evidence_variables(labels: list[str], again_since: str | None) -> dict[str, Any]:
    from workaudit.evidence.cells import parse_instant

    again = again_since and parse_instant("--again-since", again_since).isoformat()
    stated = {"workaudit_labels": label_names(labels), "workaudit_again_since": again}
    return {name: value for name, value in stated.items() if value}


def _max_age(context: click.Context, parameter: click.Parameter, text: str | None) -> float | str | None:
    return "off" if text and text.lower() == "off" else seconds(context, parameter, text)


def _stated_cut(cutoff: str | None, source: str | None) -> "StatedCut":
    from workaudit.evidence.cells import parse_instant
    from workaudit.evidence.snapshots import StatedCut

    return StatedCut(None if cutoff is None else parse_instant("--cutoff", cutoff), source)


@click.command(context_settings={"allow_extra_args": True})
@click.argument("path", required=False, type=click.Path(path_type=Path))
@_with_evidence
@click.option(
    "--backfill", metavar="SPAN", callback=seconds, help="Also audit a log at past cutoffs, this far back: 30d."
)
@click.option("--every", metavar="SPAN", callback=seconds, help="Between the cutoffs of --backfill.  [default: 1d]")
@click.option(
    "--max-age",
    metavar="SPAN|off",
    callback=_max_age,
    help="When a source is stale: 15m. `off` says that old evidence is meant.  [default: from its rhythm]",
)
@notify_option
@with_settings
def audit(
    path: Path | None,
    backfill: float | None,
    every: float | None,
    cutoff: str | None,
    source: str | None,
    labels: tuple[str, ...],
    again_since: str | None,
    location: "Location",
    max_age: float | str | None,
    notify_url: tuple[str, ...],
    variables: dict[str, Any],
    as_json: bool,
) -> int:
    """Judge every id, and print the result.

    PATH is a status table or an event log (a file, a folder of parts or a glob), an evidence folder, or a config.
    With none it is workaudit.yml, whose live queues are collected first.
    """
    from workaudit.cli.progress import progress
    from workaudit.cli.targets import audit_of, config_at, notifying
    from workaudit.evidence.snapshots import When
    from workaudit.views.summary import show
    from workaudit.views.summary.read import read_summary

    if click.get_current_context().args:  # click would quote them, and they may hold a token.
        raise click.UsageError("Got an unexpected extra argument. Give one PATH, and --notify before each URL.")
    if max_age:
        variables["workaudit_max_age_seconds"] = max_age
    variables |= _evidence_variables([*label_names(variables.get("workaudit_labels") or ()), *labels], again_since)
    if every and not backfill:
        raise click.UsageError("--every goes with --backfill.")
    when = When(_stated_cut(cutoff, source).cutoff, backfill, every)
    target = config_at(path, source, lambda reading: click.echo(f"{reading}\n", err=as_json))
    unsent: list[str] = []
    with (
        notifying(notify_url, location, target, unsent) as tell,
        progress() as on_step,
        audit_of(location, target, source, when, variables, on_step) as (warehouse, loaded),
    ):
        tell(warehouse, loaded)
        summary = read_summary(warehouse, loaded, JSON_IDS_PER_VERDICT if as_json else show.IDS_PER_VERDICT)
    for problem in (*loaded.problems, *unsent):
        complain(problem)
    click.echo(show.as_json(summary) if as_json else show.as_text(summary))
    return summary.exit_code or (BROKE if unsent else 0)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@_with_evidence
def load(
    folder: Path,
    cutoff: str | None,
    source: str | None,
    labels: tuple[str, ...],
    again_since: str | None,
    location: "Location",
) -> int:
    """Load the evidence in DIR, for a job that runs dbt itself."""
    from workaudit.audit.run import load_for_dbt
    from workaudit.warehouse import open_warehouse

    cut = _stated_cut(cutoff, source)
    with open_warehouse(location) as warehouse:
        loaded = load_for_dbt(warehouse, folder, cut, _evidence_variables(list(labels), again_since))
    for problem in loaded.problems:
        complain(problem)
    click.echo(f"Snapshots loaded: {loaded.snapshots:,}. Folders audited before: {loaded.skipped_folders:,}.")
    if loaded.has_calls:
        click.echo("Tool calls were loaded too. To audit them, give dbt the var workaudit_tool_calls: loaded.")
    return BROKE if loaded.problems else 0
