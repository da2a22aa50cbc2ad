"""`workaudit acknowledge` and `workaudit resolve`."""

import functools
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from workaudit.cli.incidents import with_filter
from workaudit.cli.options import Command, seconds, with_warehouse
from workaudit.text import printable, utc

if TYPE_CHECKING:
    from workaudit.views.incidents import Filter
    from workaudit.warehouse import Location


def _deciding(command: Command) -> Command:
    """Add who, why, which incidents and where. The command passes them on to `_decide`."""

    @click.argument("work_ids", metavar="[WORK_ID]...", nargs=-1)
    @click.option("--all", "is_all", is_flag=True, help="In place of ids: every incident of --source that matches.")
    @with_filter
    @click.option("--by", required=True, help="Who decides.")
    @click.option("--why", required=True, help="The reason, which history keeps.")
    @click.option("--replace", metavar="NAME", multiple=True, help="Also take what this person has acknowledged.")
    @click.option(
        "--watch",
        metavar="URL",
        envvar="WORKAUDIT_WATCH",
        show_envvar=True,
        help="Act through the watch whose page is here, with the token in WORKAUDIT_TOKEN.",
    )
    @with_warehouse
    @functools.wraps(command)
    def with_chosen(is_all: bool, wanted: "Filter", **options: Any) -> int:
        if bool(wanted.work_ids) == is_all or (is_all and not wanted.source):
            raise click.UsageError("Give ids, or --all with --source.")
        is_typed = click.get_current_context().get_parameter_source
        if any(
            is_typed(name) == click.core.ParameterSource.COMMANDLINE for name in ("warehouse", "profiles_dir", "target")
        ):
            if is_typed("watch") == click.core.ParameterSource.COMMANDLINE:
                raise click.UsageError("Give --watch or a warehouse, not both.")
            options["watch"] = None
        return command(wanted=wanted, **options)

    return with_chosen


@click.command()
@_deciding
@click.option("--until", metavar="TIME", help="When it pages again.")
@click.option("--for", "span", metavar="SPAN", callback=seconds, help="Or how long until then: 7d.")
@click.option("--revoke", is_flag=True, help="Or end an acknowledgement now.")
@click.option("--to", metavar="NAME", help="Hand it over to this person or team.")
def acknowledge(until: str | None, span: float | None, revoke: bool, **options: Any) -> int:
    """Stop known findings from failing the audit, for a time. Their verdicts stay."""
    from workaudit.evidence.cells import parse_instant

    if [until is not None, span is not None, revoke].count(True) != 1 or (revoke and options["to"]):
        raise click.UsageError("Give one of --until, --for and --revoke. --to goes with the first two.")
    now = datetime.now(UTC)
    expiry = now + timedelta(seconds=span or 0) if until is None else parse_instant("--until", until)
    if expiry < now:
        raise click.UsageError(f"--until {utc(expiry)} has passed.")
    # Long ago, since the clock of a watch may be behind this one.
    return _decide(until=now - timedelta(days=1) if revoke and options["watch"] else expiry, **options)


@click.command()
@_deciding
def resolve(**options: Any) -> int:
    """End findings for good. History keeps them, with who and why."""
    return _decide(**options)


def _decide(wanted: "Filter", location: "Location", watch: str | None, **stated: Any) -> int:
    from workaudit.audit import decisions
    from workaudit.audit.upgrade import open_history
    from workaudit.views.incidents import IncidentCopy
    from workaudit.watch.client import decide_through

    decision = decisions.Decision(**stated)
    if watch:
        decided = decide_through(watch, wanted, decision)
    else:
        with open_history(location, read_only=False) as warehouse:
            incidents = IncidentCopy(warehouse)
            chosen = incidents.chosen(wanted, is_resolving=decision.until is None)
            decided = decisions.record(warehouse, chosen, decision, all_or_none=bool(wanted.work_ids))
    for line in (*decided.done, *decided.left):
        click.echo(printable(line))
    return 0
