"""The store that a path or URL names."""

import os
import re

from workaudit.errors import WorkauditError
from workaudit.guard.stores.sqlite import SqliteStore
from workaudit.guard.stores.store import Store


def store_at(location: str | os.PathLike[str], *, create: bool) -> Store:
    url = os.fspath(location)
    scheme, separator, rest = url.partition("://")
    if scheme in ("postgresql", "postgres") and separator:
        try:
            from workaudit.guard.stores.postgres import PostgresStore
        except ImportError as error:
            raise WorkauditError("a Postgres store needs workaudit installed with its `postgres` extra") from error
        return PostgresStore(url, create=create)

    if scheme == "sqlite" and rest.startswith("/"):
        return SqliteStore(rest[1:], create=create)
    # Anything like a mistyped URL or a libpq string would become a private file, and guard nothing.
    if re.match(r"[\w+]{2,}:|\w+ *=", url):
        raise WorkauditError("a guard's store is a file path, sqlite:///PATH or postgresql://HOST/DATABASE")
    return SqliteStore(url, create=create)
