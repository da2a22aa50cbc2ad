"""`workaudit guard`: list, resolve and prune what a guard has stored."""

import json
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from workaudit.cli.options import seconds
from workaudit.text import printable

if TYPE_CHECKING:
    from workaudit.guard.stores.store import Store

STATES = ("unknown", "running", "completed", "failed", "released", "refused", "all")
RESOLUTIONS = {"completed": "completed", "no-effect": "released", "failed": "failed", "distinct": "distinct"}


def _existing(url: str) -> "closing[Store]":
    from workaudit.guard.stores.locate import store_at

    # A mistyped path must not become an empty store with nothing unknown in it.
    return closing(store_at(url, create=False))


def _age(context: click.Context, parameter: click.Parameter, text: str) -> float | None:
    # Someone who means 30 days must not lose all but the last 30 seconds.
    if not text[-1:].isalpha():
        raise click.BadParameter("give the age a unit, such as 90d or 36h.")
    return seconds(context, parameter, text)


@click.group()
def guard() -> None:
    """List, resolve and prune the calls in a guard's store.

    URL is what the Guard was given: a file path, sqlite:///PATH or postgresql://HOST/DATABASE.
    """


@guard.command("list")
@click.argument("url")
@click.option("--state", type=click.Choice(STATES), default="unknown", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on each line.")
def list_attempts(url: str, state: str, as_json: bool) -> int:
    """List calls whose outcome is unknown. Exit 1 if any listed call is."""
    from workaudit.guard.stores.operate import attempts

    listed = unknown = 0
    with _existing(url) as store:
        for attempt in attempts(store, state):
            click.echo(json.dumps(attempt) if as_json else _describe(attempt))
            listed += 1
            unknown += attempt["state"] == "unknown"
    if not as_json:
        click.echo(f"{listed:,} {'' if state == 'all' else state + ' '}call{'s' * (listed != 1)}")
        if unknown:
            click.echo("Look each unknown one up at its destination, then run `workaudit guard resolve`.")
    return 1 if unknown else 0


def _describe(attempt: dict[str, Any]) -> str:
    lapsed = "its lease lapsed" if attempt["state"] == "unknown" else None
    details = {
        "scope": attempt["scope"] != "[]" and attempt["scope"],
        "started": f"{attempt['started_at'][:19].replace('T', ' ')} UTC on {attempt['worker_id']}",
        "cause": attempt["error"] or lapsed,
        "receipt": attempt["receipt_id"],
        "resolved": attempt["resolved_by"] and f"by {attempt['resolved_by']}: {attempt['reason']}",
    }
    lines = [f"{attempt['key'][:16]}  {attempt['state']}  {attempt['tool']} {attempt['label']}"]
    lines += [f"  {name:<8} {text}" for name, text in details.items() if text]
    return "\n".join(map(printable, lines))


@guard.command()
@click.argument("url")
@click.argument("key")
@click.option(
    "--as",
    "resolution",
    type=click.Choice(list(RESOLUTIONS)),
    required=True,
    help="completed: it took effect. no-effect: the next call may run. failed: it must never run. "
    "distinct: a call that was refused as a lookalike is another action, and may run.",
)
@click.option("--by", required=True, metavar="WHO", help="Who checked.")
@click.option("--reason", required=True, metavar="WHY", help="What they found.")
@click.option("--result", metavar="JSON", help="With completed: what later calls get.")
@click.option("--receipt", metavar="ID", help="With completed: the destination's id for the effect.")
def resolve(url: str, key: str, resolution: str, by: str, reason: str, result: str | None, receipt: str | None) -> None:
    """Record what became of an unknown call, or allow a lookalike. KEY may be its first 8 or more digits."""
    from workaudit.guard.stores import operate

    if resolution != "completed" and (result, receipt) != (None, None):
        raise click.UsageError("--result and --receipt go only with --as completed")
    with _existing(url) as store:
        state = RESOLUTIONS[resolution]
        attempt = operate.resolve(store, key, state, by=by, reason=reason, result=result, receipt=receipt)
    click.echo(printable(f"Resolved as {resolution}: {attempt['tool']} {attempt['label']}"))


@guard.command()
@click.argument("url")
@click.option("--older-than", required=True, metavar="AGE", callback=_age, help="Such as 90d or 36h.")
@click.option("--dry-run", is_flag=True, help="Only count them.")
def prune(url: str, older_than: float, dry_run: bool) -> None:
    """Forget finished calls, never unknown or running ones.

    A forgotten action runs again if it is called again, so choose an age beyond any retry.
    """
    from workaudit.guard.stores import operate

    with _existing(url) as store:
        keys = operate.prune(store, older_than, dry_run=dry_run)
    click.echo(f"{'Would prune' if dry_run else 'Pruned'} {keys:,} finished key{'s' * (keys != 1)}.")
