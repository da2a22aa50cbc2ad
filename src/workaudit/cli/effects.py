"""`workaudit effects`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workaudit.cli import complain
from workaudit.cli.options import with_warehouse
from workaudit.cli.settings import JSON_IDS_PER_VERDICT, with_settings

if TYPE_CHECKING:
    from workaudit.warehouse import Location


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--source", default="default", help="The system that made the calls, where they name none.")
@click.option("--show-fields", is_flag=True, help="Store the identifying values of findings, for the page.")
@with_settings
@with_warehouse
def effects(
    paths: tuple[Path, ...],
    source: str,
    show_fields: bool,
    location: "Location",
    variables: dict[str, Any],
    as_json: bool,
) -> int:
    """Find actions done twice, in files or folders of tool calls, traces or chat transcripts.

    With no --tool, it lists the tools that it saw and suggests their identifying fields.

    \b
    workaudit effects traces.jsonl --tool send_invoice=customer_id,invoice_id
    """
    from workaudit.audit import effect_fields
    from workaudit.audit.effects import effects_audited
    from workaudit.cli.progress import progress
    from workaudit.views import tables
    from workaudit.views.summary import show
    from workaudit.views.summary.read import read_effects_summary

    with progress() as on_step, effects_audited(location, paths, source, variables, on_step) as (warehouse, problems):
        summary = read_effects_summary(warehouse, problems, JSON_IDS_PER_VERDICT if as_json else show.IDS_PER_VERDICT)
        shown = summary.effects.duplicates if summary.effects else []
        findings = tables.whole(warehouse, tables.DUPLICATE_EFFECTS) if show_fields else shown
        values = effect_fields.in_hand(warehouse, findings)
        effect_fields.store(warehouse, values if show_fields else {})
    for row in shown:
        row["identifying_values"] = values.get(effect_fields.finding_of(row), row["identifying_values"])
    for problem in problems:
        complain(problem)
    click.echo(show.as_json(summary) if as_json else show.as_text(summary))
    return summary.exit_code
