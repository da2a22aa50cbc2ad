"""Where the log is kept. A store holds JSON lines, and knows when each arrived."""

import hashlib
import os
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from workaudit import redis_url
from workaudit.errors import WorkauditError, require_package

# How far a store has been read, in a form that JSON can hold. An empty one is at its start.
Cursor = dict[str, Any]


class WipedError(Exception):
    """What a cursor last read is gone. The text names what was lost."""


class Store(Protocol):
    # A write to it may take long, so the application's own threads must not make one.
    is_remote: bool

    @property
    def name(self) -> str:
        """Without any password."""

    def append(self, lines: bytes) -> None: ...

    def read(self, cursor: Cursor) -> Iterator[tuple[datetime, bytes]]:
        """Whole lines after the cursor, with the time by which they had arrived. It moves the cursor on."""

    def announce(self, worker_id: str) -> None:
        """From the next append, show that this process lives in a way that needs none of its threads to run."""

    def alive_among(self, worker_ids: Collection[str]) -> set[str]: ...

    def started_at(self) -> datetime | None:
        """When its server last started, if it has one that says."""

    def delete_before(self, arrival: datetime) -> None: ...

    def close(self) -> None: ...


def store_at(location: str | os.PathLike[str]) -> Store:
    """This connects to nothing, so an application can start while its store is down."""
    text = os.fspath(location)
    scheme, is_url, _ = text.partition("://")
    if text and not is_url:
        from workaudit.record.stores.folder import FolderStore

        return FolderStore(Path(text).expanduser().absolute())
    if scheme in ("postgres", "postgresql"):
        require_package("psycopg", extra="postgres")
        from workaudit.record.stores.postgres import PostgresStore

        return PostgresStore(text)
    if scheme in redis_url.SCHEMES:
        require_package("redis", extra="redis")
        from workaudit.record.stores.redis import RedisStore

        return RedisStore.at(text)
    raise WorkauditError("a recorder's store is a folder, a postgresql:// URL or a redis:// URL")


def session_name(worker_id: str) -> str:
    """A worker's name on a server, which takes neither spaces nor long names."""
    return f"workaudit-{hashlib.sha256(worker_id.encode()).hexdigest()[:16]}"
