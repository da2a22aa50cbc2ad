"""A recorder's store, read into a scratch database.

A reading leaves behind a cursor, and the events of the ids that are open. The next goes on from there. Where they are
lost, or cannot settle what a new row means, the store is read from its start.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import platformdirs

from workaudit.errors import WorkauditError
from workaudit.record.event import Event, as_lines, dropped, now
from workaudit.record.stores import Cursor, Store, WipedError
from workaudit.text import named_sql, sql_string
from workaudit.warehouse.duck import tune

# An event is in the store this soon after the time that it bears.
LATE = timedelta(seconds=2)
# How long the events of an id that has ended are at hand.
MEMORY = timedelta(seconds=60)
# How long a process with no recorder is told of, after it was last seen at work.
NOTICE = timedelta(minutes=10)
_TEXT = files(__package__).joinpath("log.sql").read_text()
SQL = dict(named_sql(_TEXT)[1])
# The parts of a chord are published one by one, and the first may end before the next exists.
_PUBLISHING = timedelta(seconds=10)
_BATCH_BYTES = 1 << 24
_READINGS_KEPT = 4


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
        import pyarrow as pa  # Only here, since every audit imports this module.

        arrivals = pa.array([arrival for arrival, _ in parts], pa.timestamp("us", "UTC"))
        lines = pa.array([lines.decode(errors="replace") for _, lines in parts], pa.large_string())
        self.db.register("batch", pa.table({"arrival": arrivals, "lines": lines}))
        self.rows("add", cutoff=self.cutoff)

    def summarise(self) -> None:
        for statement in ("apply_trims", "match_sqs", "summarise"):
            self.db.execute(SQL[statement])

    def never_published(self) -> list[tuple[str, str, datetime]]:
        """The id, task and due time of each chord's body whose parts have all completed in vain."""
        return self.rows("never_published", before=self.cutoff - _PUBLISHING)

    def rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.db.execute(SQL[statement], parameters).fetchall()


class Log(Events):
    """`since` is the bookmark of the reading that this one goes on from. It is None if this has the whole store."""

    def __init__(self, store: Store, db: duckdb.DuckDBPyConnection, since: str | None) -> None:
        super().__init__(db)
        self.store = store
        self.since: str | None = None
        self._cursor: Cursor = {}
        self._previous_cutoff = self.cutoff
        self._known_producers: list[list[str | None]] = []
        # By when its oldest and newest rows had arrived.
        self.arrivals: tuple[datetime, datetime] | None = None
        if since:
            self._recall(since)
        self.read()

    def read(self) -> None:
        """Read on, so that it is complete up to a new `cutoff`."""
        with reaching(self.store, "read"):
            try:
                self._read()
            except FileNotFoundError:
                # Another audit was trimming it.
                self._read_afresh()
            except WipedError as lost:
                self.store.append(as_lines([dropped(f"wiped:{lost}", self.cutoff)]))
                self._read_afresh()
            if self.since and self._needs_the_past():
                self._read_afresh()

    def _read(self) -> None:
        self.cutoff = now() - LATE
        self.add(self.store.read(self._cursor))
        ((first, last),) = self.rows("arrivals", first=self.arrivals and self.arrivals[0])
        self.arrivals = (first.astimezone(UTC), last.astimezone(UTC)) if last else None
        self.summarise()

    def _read_afresh(self) -> None:
        self.since, self._cursor, self.arrivals = None, {}, None
        self.db.execute("truncate events")
        self._read()

    def _needs_the_past(self) -> bool:
        ((is_sequel,),) = self.rows("needs_the_past", late=self._previous_cutoff - MEMORY / 2)
        return bool(is_sequel or self.unrecorded_producers() != self._known_producers or self.never_published())

    def unrecorded_producers(self) -> list[list[str | None]]:
        """The task, and the host if it is known. A producer's write may be a little slower than its job."""
        return [list(row) for row in self.rows("unpublished", since=self.cutoff - NOTICE, until=self.cutoff - 2 * LATE)]

    def hand_over(self, path: Path, more: list[Event]) -> None:
        """Write the rows that are new since the bookmark, under the event log's own column names."""
        self.add([(now(), as_lines(more))])
        times = {"cutoff": self.cutoff, "previous_cutoff": self._previous_cutoff}
        self.db.execute(f"copy ({SQL['handover']}) to {sql_string(path)} (format parquet)", times)

    def has_news(self) -> bool:
        return bool(self.rows("news", previous_cutoff=self._previous_cutoff))

    def remember(self) -> str:
        """Return the bookmark of this reading. A cache that cannot be written only costs time."""
        bookmark = secrets.token_hex(8)
        facts = [self._cursor, self.cutoff, self.arrivals, self.unrecorded_producers()]
        path = _cache_of(self.store) / f"{bookmark}.parquet"
        options = f"format parquet, kv_metadata {{facts: {sql_string(json.dumps(facts, default=datetime.isoformat))}}}"
        with suppress(OSError, duckdb.IOException):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            query = f"copy ({SQL['remembered']}) to {sql_string(path)} ({options}, use_tmp_file true)"
            self.db.execute(query, {"since": self.cutoff - MEMORY})
            spared = ("audited", audited_bookmark(self.store))
            others = (one for one in path.parent.iterdir() if one.stem not in spared)
            for old in sorted(others, key=lambda one: one.stat().st_mtime_ns)[:-_READINGS_KEPT]:
                old.unlink()
        return bookmark

    def _recall(self, bookmark: str) -> None:
        with suppress(OSError, ValueError, duckdb.Error):
            path = str(_cache_of(self.store) / f"{Path(bookmark).name}.parquet")
            ((facts,),) = self.db.execute("select decode(value) from parquet_kv_metadata(?)", [path]).fetchall()
            cursor, cutoff, arrivals, producers = json.loads(facts)
            self.db.execute("insert into events select * replace (false as is_new) from read_parquet(?)", [path])
            self.since, self._cursor, self._known_producers = bookmark, cursor, producers
            self._previous_cutoff = datetime.fromisoformat(cutoff)
            self.arrivals = arrivals and tuple(map(datetime.fromisoformat, arrivals))


def audited_bookmark(store: Store) -> str | None:
    """That of the last reading which an audit on this machine has stored."""
    with suppress(OSError, ValueError):
        return (_cache_of(store) / "audited").read_text()
    return None


def mark_audited(store: Store, bookmark: str) -> None:
    with suppress(OSError):
        (_cache_of(store) / "audited").write_text(bookmark)


def _cache_of(store: Store) -> Path:
    """What is remembered depends on these queries, so another release starts afresh."""
    digest = hashlib.sha256(os.fsencode(store.name + _TEXT)).hexdigest()[:16]
    return platformdirs.user_cache_path("workaudit") / "stores" / digest


@contextmanager
def scratch_database() -> Iterator[duckdb.DuckDBPyConnection]:
    with TemporaryDirectory(prefix="workaudit-") as spill, duckdb.connect(config={"temp_directory": spill}) as db:
        tune(db, None)
        yield db


@contextmanager
def log_of(store: Store, since: str | None) -> Iterator[Log]:
    with scratch_database() as db:
        try:
            yield Log(store, db, since)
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
