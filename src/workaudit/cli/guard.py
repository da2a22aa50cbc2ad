"""`workaudit guard`: list, resolve and prune what a guard has stored, or guard an MCP server."""

import json
import os
import re
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from workaudit.cli.options import seconds
from workaudit.errors import WorkauditError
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
    """List, resolve and prune the calls in a guard's store, or guard an MCP server.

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
        "sent as": attempt["sent_as"],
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
@click.option("--tool", default="", metavar="NAME", help="Only this tool's calls.")
@click.option("--dry-run", is_flag=True, help="Only count them.")
def prune(url: str, older_than: float, tool: str, dry_run: bool) -> None:
    """Forget finished calls, never unknown or running ones.

    A forgotten action runs again if it is called again, so choose an age beyond any retry.
    """
    from workaudit.guard.stores import operate

    with _existing(url) as store:
        keys = operate.prune(store, older_than, tool=tool, dry_run=dry_run)
    click.echo(f"{'Would prune' if dry_run else 'Pruned'} {keys:,} finished key{'s' * (keys != 1)}.")


def _by_tool(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in given:
        tool, _, rest = text.partition("=")
        values = [value.strip() for value in ([rest] if option.name == "harmless" else rest.split(","))]
        if not tool or not all(values):
            raise click.BadParameter(f"write it as {option.metavar}.")
        found.setdefault(tool, []).extend(values)
    return found


def _headers(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    def variable(name: re.Match[str]) -> str:
        if name[1] not in os.environ:
            raise click.BadParameter(f"the variable {name[1]} is not set.")
        return os.environ[name[1]]

    headers = [re.fullmatch(r"([\w-]+): *([ -~]+)", re.sub(r"\$\{(\w+)\}", variable, text).strip()) for text in given]
    if not all(headers):
        raise click.BadParameter(f"write it as {option.metavar}.")
    return {header[1]: header[2] for header in headers if header}


def _for_each_tool(flag: str, metavar: str, help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(flag, multiple=True, metavar=metavar, callback=_by_tool, help=help)


@guard.command()
@click.argument("url")
@click.argument("command_or_url", nargs=-1, required=True, metavar="-- COMMAND...|SERVER_URL")
@_for_each_tool("--tool", "TOOL=FIELD,...", "Guard this tool. These arguments identify an action.")
@_for_each_tool("--ignore", "TOOL=FIELD,...", "Arguments that may differ on a retry, such as a memo.")
@_for_each_tool("--exact", "TOOL=FIELD,...", "Fields of the key in which aB and Ab are two actions.")
@_for_each_tool("--expires-after", "TOOL=AGE", "After this long, such as 10m, a finished action may be done again.")
@_for_each_tool("--harmless", "TOOL=TEXT", "An error that holds this text proves that nothing was done.")
@_for_each_tool("--name", "TOOL=OLD_NAME", "The name under which a renamed tool's earlier actions are stored.")
@click.option("--scope", multiple=True, metavar="NAME", help="Whose actions these are, such as an account.")
@click.option(
    "--header",
    "headers_for_url",
    multiple=True,
    metavar="'NAME: VALUE'",
    callback=_headers,
    help="Send this to SERVER_URL. ${VARIABLE} is read from the environment.",
)
@click.option("--lease", default=30.0, metavar="SECONDS", help="How long a killed proxy's call counts as running.")
@click.pass_context
def proxy(
    context: click.Context,
    /,
    url: str,
    command_or_url: tuple[str, ...],
    scope: tuple[str, ...],
    headers_for_url: dict[str, str],
    lease: float,
    **declared: dict[str, list[str]],
) -> None:
    """Stand between an MCP host and a server, and run each action of the named tools once.

    With no --tool, list the server's tools and suggest the options.

    \b
      workaudit guard proxy guard.db --tool refund=order_id -- node server.js
    """
    try:
        from workaudit.guard.frameworks.proxy import main
    except ImportError as error:
        raise WorkauditError("the proxy needs workaudit installed with its `mcp` extra") from error
    from workaudit.guard.core import Guard
    from workaudit.guard.frameworks.proxy.ends import Upstream

    upstream = Upstream(command_or_url, headers_for_url)
    if len(command_or_url) > 1 if upstream.is_http else headers_for_url:
        raise click.UsageError("After `--`, give a command or one URL. --header goes with a URL, before the `--`.")
    tools: dict[str, Any] = {name: {"key": key} for name, key in declared.pop("tool").items()}
    for option in context.command.params:
        for name, values in declared.get(option.name or "", {}).items():
            if name not in tools:
                raise click.BadParameter(f"no --tool names {name}.", param=option)
            if option.name == "expires_after":
                tools[name][option.name] = _age(context, option, values[-1])
            elif option.name != "harmless":
                tools[name][option.name] = values[-1] if option.name == "name" else values
    if not tools:
        click.echo("\n".join(main.suggest(upstream)))
        return
    with Guard(url, lease=lease) as store:
        main.serve(store, upstream, tools, declared["harmless"], scope)
