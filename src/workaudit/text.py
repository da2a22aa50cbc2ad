"""Keep users' text as text on its way into a terminal or SQL."""


def printable(value: object) -> str:
    """Spell out control and invisible characters, so that an id cannot move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))


def sql_string(value: object) -> str:
    """A standard SQL string literal, as DuckDB and Postgres read it."""
    return "'" + str(value).replace("'", "''") + "'"


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
