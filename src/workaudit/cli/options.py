"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from workaudit import passwords
from workaudit.text import LABEL

Command = Callable[..., int]
_FOLDER = click.Path(file_okay=False, path_type=Path)


def with_warehouse(command: Command) -> Command:
    """Add the options that name a warehouse, and pass them on as `location`."""

    @click.option(
        "--warehouse",
        metavar="FILE|URL",
        envvar="WORKAUDIT_WAREHOUSE",
        show_envvar=True,
        help="The DuckDB file, or postgresql:// URL, that holds the history.  [default: workaudit.duckdb]",
    )
    @click.option("--profiles-dir", type=_FOLDER, help="Use a target in this folder's profiles.yml instead.")
    @click.option("--profile", help="The dbt profile.  [default: workaudit]")
    @click.option("--target", help="The dbt target.")
    @click.option("--memory-limit", metavar="SIZE", help="DuckDB spills to disk past this.  [default: 3-4GB]")
    @click.option("--staging-dir", type=_FOLDER, help="For Spark: a folder that its executors can read.")
    @functools.wraps(command)
    def with_location(warehouse: str | None, **options: Any) -> int:
        from workaudit.warehouse import Location

        named = {name: value for name in Location.__annotations__ if (value := options.pop(name, None)) is not None}
        is_typed = (
            click.get_current_context().get_parameter_source("warehouse") == click.core.ParameterSource.COMMANDLINE
        )
        if is_typed and named.keys() & {"profiles_dir", "target"}:
            raise click.UsageError("Give --warehouse or a dbt target, not both.")
        if "profile" in named and not named.keys() & {"profiles_dir", "target"}:
            raise click.UsageError("--profile needs --profiles-dir or --target.")
        if warehouse is not None and not named.keys() & {"profiles_dir", "target"}:
            named |= _file_or_url(warehouse)
        return command(location=Location(**named), **options)

    return with_location


def _file_or_url(text: str) -> dict[str, Any]:
    if url := re.fullmatch(r"\s*(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://(.*?)\s*", text, re.IGNORECASE | re.DOTALL):
        return {"url": f"postgresql://{url[1]}"}
    if re.match(r"[\w+:]{2,}:/|md:|(host|dbname|user)=.* ", text) or passwords.holds_one(text) or Path(text).is_dir():
        raise click.BadParameter("Give a DuckDB file, or postgresql://USER@HOST/DATABASE.", param_hint="--warehouse")
    return {"file": Path(text)}


def label_names(names: object) -> list[str]:
    if not isinstance(names, list | tuple) or not all(LABEL.fullmatch(str(name)) for name in names):
        raise click.UsageError('Labels are a list of names such as customer_id, which also matches "Customer ID".')
    return list(dict.fromkeys(str(name).lower() for name in names))


def seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    """A click callback for a span such as 90, 15m or 7d."""
    if text is None:
        return None
    from pytimeparse.timeparse import timeparse

    span = float(text) if text.isdecimal() else timeparse(text)
    if not span or span < 0:
        raise click.BadParameter(f"{text!r} is not a span such as 90s, 15m, 2h or 7d.")
    return float(span)
