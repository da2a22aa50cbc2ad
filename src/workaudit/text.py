"""Values as text. Users' text stays text on its way into a terminal or SQL."""

import re
from datetime import UTC, datetime

# Labels become columns on every engine, so only plain names will do.
LABEL = re.compile(r"(?!file_?number$)[a-z]\w{0,62}", re.ASCII | re.IGNORECASE)
_SQL_HEADING = re.compile(r"^[ \t]*--[ \t]*name[ \t]*:[ \t]*(.*?)[ \t]*$", re.IGNORECASE | re.MULTILINE)


def printable(value: object) -> str:
    """Spell out control and invisible characters, so that an id cannot move the cursor or forge a line."""
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def sql_string(value: object) -> str:
    """A standard SQL string literal, as DuckDB and Postgres read it."""
    return "'" + str(value).replace("'", "''") + "'"


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def named_sql(text: str) -> tuple[str, list[tuple[str, str]]]:
    """What comes before the first `-- name: NAME` line, and each name with the SQL under it."""
    preamble, *parts = _SQL_HEADING.split(text)
    return preamble, list(zip(parts[::2], parts[1::2], strict=True))


def utc(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:,.0f} {unit}"
    return f"{seconds:.0f} s"
