"""`workaudit init`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workaudit import passwords
from workaudit.errors import WorkauditError
from workaudit.text import printable

if TYPE_CHECKING:
    from workaudit.evidence.mapped.survey import Kind

_URL_VARIABLE = "DATABASE_URL"


def _columns(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    pairs = [text.partition("=") for text in texts]
    if not all(name and headings for name, _equals, headings in pairs):
        raise click.BadParameter("Write our name and then yours: status=phase.")
    return {name.strip(): [heading.strip() for heading in headings.split(",")] for name, _equals, headings in pairs}


@click.command()
@click.argument("file_or_url")
@click.option("--table", help="With a Postgres URL: the table, such as public.jobs.")
@click.option("--kind", type=click.Choice(["events", "jobs"]), help="A log, or a status table.  [default: as it looks]")
@click.option("--column", "columns", metavar="OURS=YOURS", multiple=True, callback=_columns, help="A column you know.")
@click.option("--header", metavar="NAME,...", help="The headings of a file that has none.")
@click.option("--preset", help="The system that wrote it, such as sidekiq.  [default: as it looks]")
@click.option("--pattern", metavar="REGEX", help="For a text log: a record, with a named group for each column.")
@click.option("--rows", "rows_key", metavar="KEY", help="Where the rows are in a JSON document that has several lists.")
@click.option("--source", help="The source's name.  [default: the file's or table's]")
@click.option("--out", default="workaudit.yml", show_default=True, metavar="FILE", help="Where to write; - prints it.")
def init(
    file_or_url: str,
    table: str | None,
    kind: "Kind | None",
    columns: dict[str, list[str]],
    header: str | None,
    preset: str | None,
    pattern: str | None,
    rows_key: str | None,
    source: str | None,
    out: str,
) -> int:
    """Write a commented workaudit.yml for an event log or a status table: a file, folder, glob or Postgres URL."""
    from workaudit.audit import drafts
    from workaudit.config.reading import rows_at
    from workaudit.evidence.mapped.survey import NAMES, survey

    if out != "-" and Path(out).exists():
        raise WorkauditError(f"{out} exists. With `--out -` the new source is printed, for you to add to it.")
    further = {"table": table, "header": header and [cell.strip() for cell in header.split(",")]}
    further |= {"preset": preset, "pattern": pattern, "rows": rows_key}
    stated: dict[str, Any] = {key: value for key, value in further.items() if value}
    rows = rows_at(file_or_url, stated, columns)
    found = survey(rows, kind)
    picked = f", with the preset {found.preset}" if found.preset else ""
    notes = [f"Wrote {out}, for {NAMES[found.kind]}{picked}."] * (out != "-")
    if isinstance(rows.origin, Path):
        origin = str(rows.origin) if rows.origin.is_absolute() else os.path.relpath(rows.origin, Path(out).parent)
    elif named := _variable_for(file_or_url):
        origin = drafts.Variable(f"${{{named}}}")
        notes += [f"It holds no password: set {named} to the URL."] * (os.environ.get(named) != file_or_url)
    else:
        origin = file_or_url
    name = source or drafts.source_name(
        rows.origin if isinstance(rows.origin, Path) else Path(str(table).split(".")[-1])
    )
    text = drafts.as_yaml(name, {found.kind: origin, **stated}, found, columns)
    if out == "-":
        click.echo(text, nl=False)
    else:
        Path(out).write_text(text, encoding="utf-8")
    if questions := found.questions():
        notes += ['Answer these where it says "?":', *(f"  {question}" for question in questions)]
    notes += ["Then run `workaudit audit`."] * (out != "-")
    click.echo("\n".join(map(printable, notes)), err=out == "-")
    return 0


def _variable_for(url: str) -> str | None:
    """The variable that holds this URL, or else one for it if it has a password."""
    holding = (name for name, value in sorted(os.environ.items()) if value == url and re.fullmatch(r"[A-Z]\w*", name))
    if name := next(holding, None):
        return name
    # Were the usual one set to another database, that would be audited instead.
    unset = f"WORKAUDIT_{_URL_VARIABLE}" if _URL_VARIABLE in os.environ else _URL_VARIABLE
    return unset if passwords.holds_one(url) else None
