"""The options of the commands that run an audit."""

import functools
from typing import Any

import click

from workaudit.cli.options import Command

JSON_IDS_PER_VERDICT = 1000


def _variables(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, Any]:
    if not text:
        return {}
    import yaml

    try:
        variables = yaml.safe_load(text)
    except yaml.YAMLError:
        variables = None
    if not isinstance(variables, dict):
        raise click.BadParameter("Write a YAML mapping, such as '{workaudit_starved_after_seconds: 600}'.")
    return variables


def _write_tools(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    tools = {}
    for text in texts:
        name, _equals, listed = (part.strip() for part in text.partition("="))
        fields = [field.strip() for field in listed.split(",")]
        if not name or not all(fields) or name in tools:
            raise click.BadParameter("Name each tool once, with its fields: send_invoice=customer_id,invoice_id.")
        tools[name] = fields
    return tools


vars_option = click.option(
    "--vars", "variables", metavar="YAML", callback=_variables, help="Settings for the dbt project."
)
notify_option = click.option(
    "--notify",
    "notify_url",
    metavar="URL",
    multiple=True,
    envvar="WORKAUDIT_NOTIFY",
    show_envvar=True,
    help="An Apprise URL, told once as incidents open and once when they are over. Repeat it for more.",
)


def with_settings(command: Command) -> Command:
    """Add --json, and the options that become dbt vars. Those are passed on as `variables`."""

    @click.option(
        "--tool",
        "tools",
        metavar="NAME=FIELD,...",
        multiple=True,
        callback=_write_tools,
        help="A write tool, and the arguments that identify one action. Repeat it for each tool.",
    )
    @click.option("--since", metavar="TIME", help="Repeated effects that ended before this no longer fail the audit.")
    @click.option("--strict", is_flag=True, help="Also fail on idempotency keys that would not stop a repeat.")
    @vars_option
    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @functools.wraps(command)
    def with_variables(
        tools: dict[str, list[str]], since: str | None, strict: bool, variables: dict[str, Any], **options: Any
    ) -> int:
        if tools:
            if "workaudit_write_tools" in variables:
                raise click.UsageError("Give --tool or the var workaudit_write_tools, not both.")
            variables["workaudit_write_tools"] = tools
        if (since := since or variables.get("workaudit_effects_since")) is not None:
            from workaudit.evidence.cells import parse_instant

            variables["workaudit_effects_since"] = parse_instant("--since", str(since)).isoformat()
        if strict:
            variables["workaudit_effects_strict"] = True
        return command(variables=variables, **options)

    return with_variables
