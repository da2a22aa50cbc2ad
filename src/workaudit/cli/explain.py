"""`workaudit explain`."""

from typing import TYPE_CHECKING

import click

from workaudit.cli.options import with_warehouse

if TYPE_CHECKING:
    from workaudit.warehouse import Location


@click.command()
@click.argument("work_id")
@click.option("--namespace", help="Only this namespace.")
@click.option("--source", help="Only this source.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@with_warehouse
def explain(work_id: str, namespace: str | None, source: str | None, as_json: bool, location: "Location") -> int:
    """Show an id's verdict, the rows behind it, its history and the next step."""
    from workaudit.audit.upgrade import open_history
    from workaudit.views.explain.effects import effect_as_text, read_effect
    from workaudit.views.explain.read import UnknownIdError, read_explanation
    from workaudit.views.explain.show import as_text
    from workaudit.views.summary import show

    with open_history(location, read_only=True) as warehouse:
        try:
            explanation = read_explanation(warehouse, work_id, namespace, source)
        except UnknownIdError:
            if not (effect := read_effect(warehouse, work_id, namespace, source)):
                raise
            click.echo(show.as_json(effect) if as_json else effect_as_text(effect))
            return 0
    click.echo(show.as_json(explanation) if as_json else as_text(explanation))
    return 0
