"""A recorder's store, read into a scratch database."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from importlib.resources import files
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from workaudit.errors import WorkauditError
from workaudit.record.event import now
from workaudit.record.stores import Store
from workaudit.text import named_sql

# An event is in the store this soon after the time that it bears.
LATE = timedelta(seconds=2)
SQL = dict(named_sql(files(__package__).joinpath("log.sql").read_text())[1])
# The parts of a chord are published one by one, and the first may end before the next exists.
_PUBLISHING = timedelta(seconds=10)
_BATCH_BYTES = 1 << 25


class Events:
    """Lines of a log, parsed. They are complete up to `cutoff`."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db, self.cutoff = db, now() - LATE
        db.execute(SQL["create"])

    def add(self, parts: Iterable[tuple[datetime, bytes]]) -> None:
        batch: list[tuple[datetime, bytes]] = []
        size = 0
        for part in parts:
            batch.append(part)
            if (size := size + len(part[1])) > _BATCH_BYTES:
                self._add(batch)
                batch, size = [], 0
        self._add(batch)

    def _add(self, parts: list[tuple[datetime, bytes]]) -> None:
        arrivals = pa.array([arrival for arrival, _ in parts], pa.timestamp("us", "UTC"))
        lines = pa.array([lines.decode(errors="replace") for _, lines in parts], pa.large_string())
        self.db.register("batch", pa.table({"arrival": arrivals, "lines": lines}))
        self.rows("add", cutoff=self.cutoff)

    def never_published(self) -> list[tuple[str, str, datetime]]:
        """The id, task and due time of each chord's body whose parts have all completed in vain."""
        return self.rows("never_published", before=self.cutoff - _PUBLISHING)

    def rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.db.execute(SQL[statement], parameters).fetchall()


class Log(Events):
    def __init__(self, store: Store, db: duckdb.DuckDBPyConnection) -> None:
        super().__init__(db)
        self.store = store
        self.read()

    def read(self) -> None:
        """Read all of it, which is then complete up to `cutoff`."""
        with reaching(self.store, "read"):
            try:
                self._read()
            except FileNotFoundError:
                # Another audit was trimming it.
                self._read()

    def _read(self) -> None:
        self.cutoff = now() - LATE
        self.db.execute("truncate arrived")
        self.add(self.store.read())
        self.db.execute(SQL["match_sqs_deletions"])


@contextmanager
def scratch_database() -> Iterator[duckdb.DuckDBPyConnection]:
    with TemporaryDirectory(prefix="workaudit-") as spill, duckdb.connect(config={"temp_directory": spill}) as db:
        yield db


@contextmanager
def log_of(store: Store) -> Iterator[Log]:
    with scratch_database() as db:
        try:
            yield Log(store, db)
        finally:
            store.close()


@contextmanager
def reaching(store: Store, verb: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error:
        raise
    except Exception as error:
        # Each store has its own driver, which may not be installed, and so its own errors.
        raise WorkauditError(f"cannot {verb} the recorder's store {store.name}: {error}") from None
