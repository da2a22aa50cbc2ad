"""Read a Postgres URL without letting its password into a message."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from workaudit.errors import WorkauditError


def parse_url(url: str) -> dict[str, Any]:
    """libpq's errors quote the URL, and an unescaped @ or / moves part of a password into other fields."""
    try:
        settings = conninfo_to_dict(url)
    except psycopg.Error:
        settings = {"host": "@"}
    host, port, database = (str(settings.get(part, "")) for part in ("host", "port", "dbname"))
    if "@" in host + database or not re.fullmatch(r"[\d,]*", port):
        raise WorkauditError(
            "not a Postgres URL. Write postgresql://USER@HOST:PORT/DATABASE. "
            "In a password, @ is %40, / is %2F, % is %25."
        )
    return settings
