"""A recorder's store, read into a scratch database.

A reading leaves behind a cursor, and the events of the ids that are open. The next goes on from there. Where they are
lost, or cannot settle what a new row means, the store is read from its start.
"""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import msgspec
import platformdirs

from workaudit.errors import WorkauditError
from workaudit.record.event import Event, as_lines, dropped, now
from workaudit.record.stores import Cursor, Store, WipedError
from workaudit.text import named_sql, sql_string
from workaudit.warehouse.duck import DEFAULT_MEMORY_BYTES, tune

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
_BATCH_BYTES = 1 << 22
_READINGS_KEPT = 4
# On one thread this is enough for a store of a million jobs, most of which spills to disk.
_LITTLE_MEMORY_BYTES = 300_000_000


class Events:
    """Lines of a log, parsed. They are complete up to `cutoff`."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db, self.cutoff = db, now() - LATE
        # By when its oldest and newest rows had arrived.
        self.arrivals: tuple[datetime, datetime] | None = None
        self._has_chords = False
        db.execute(SQL["create"])

    def add(self, parts: Iterable[tuple[datetime, bytes]]) -> None:
        batch: list[tuple[datetime, bytes]] = []
        size = 0
        for part in parts:
            batch.append(part)
            if (size := size + len(part[1])) > _BATCH_BYTES:
                self._add(batch)
                batch, size = [], 0
        if size:
            self._add(batch)

    def _add(self, parts: list[tuple[datetime, bytes]]) -> None:
        import pyarrow as pa  # Only here, since every audit imports this module.
        import pyarrow.compute as pc

        arrivals = pa.array([arrival for arrival, _ in parts], pa.timestamp("us", "UTC"))
        # DuckDB takes longer to split them than to parse them.
        lines = pc.split_pattern(pa.array([text.decode(errors="replace") for _, text in parts], pa.string()), "\n")
        batch = {"arrival": arrivals.take(pc.list_parent_indices(lines)), "raw": pc.list_flatten(lines)}
        self.db.register("batch", pa.table(batch))
        self.rows("add", cutoff=self.cutoff)

    def summarise(self) -> None:
        ((first, last, trimmed_before, has_sqs, self._has_chords),) = self.rows("survey")
        if last:
            first = min(first, self.arrivals[0]) if self.arrivals else first
            self.arrivals = max(first, trimmed_before or first).astimezone(UTC), last.astimezone(UTC)
        if trimmed_before:
            self.rows("apply_trims", before=trimmed_before)
        if has_sqs:
            self.rows("match_sqs")
        self.rows("summarise")

    def never_published(self) -> list[tuple[str, str, datetime]]:
        """The id, task and due time of each chord's body whose parts have all completed in vain."""
        return self.rows("never_published", before=self.cutoff - _PUBLISHING) if self._has_chords else []

    def rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        times = {name: value for name, value in parameters.items() if isinstance(value, datetime)}
        others = {name: value for name, value in parameters.items() if name not in times}
        return self._run(_at(statement, **times), others).fetchall()

    def _run(self, sql: str, parameters: object = None) -> duckdb.DuckDBPyConnection:
        try:
            return self.db.execute(sql, parameters)
        except duckdb.OutOfMemoryException:  # Not everything can spill.
            _allow(self.db, DEFAULT_MEMORY_BYTES)
            return self.db.execute(sql, parameters)


class Log(Events):
    """`since` is the bookmark of the reading that this one goes on from. It is None if this has the whole store."""

    def __init__(self, store: Store, db: duckdb.DuckDBPyConnection, since: str | None) -> None:
        super().__init__(db)
        self.store = store
        self.since: str | None = None
        self._cursor: Cursor = {}
        self._previous_cutoff = self.cutoff
        # The task of each producer with no recorder, and its host if that is known.
        self.unrecorded_producers: list[list[str | None]] = []
        if since:
            self._recall(since)
        self.read()

    def read(self) -> None:
        """Read on, so that it is complete up to a new `cutoff`."""
        known_producers = self.unrecorded_producers
        with reaching(self.store, "read"):
            try:
                self._read()
            except FileNotFoundError:
                # Another audit was trimming it.
                self._read_afresh()
            except WipedError as lost:
                self.store.append(as_lines([dropped(f"wiped:{lost}", self.cutoff)]))
                self._read_afresh()
            if self.since and (self.unrecorded_producers != known_producers or self._needs_the_past()):
                self._read_afresh()

    def _read(self) -> None:
        self.cutoff = now() - LATE
        self.add(self.store.read(self._cursor))
        if self.since:
            self.rows("mark_copies")
        self.summarise()
        # A producer's write may be a little slower than its job.
        unpublished = self.rows("unpublished", since=self.cutoff - NOTICE, until=self.cutoff - 2 * LATE)
        self.unrecorded_producers = [list(row) for row in unpublished]

    def _read_afresh(self) -> None:
        self.since, self._cursor, self.arrivals = None, {}, None
        self.db.execute("truncate events")
        self._read()

    def _needs_the_past(self) -> bool:
        ((is_sequel,),) = self.rows("needs_the_past", late=self._previous_cutoff - MEMORY / 2)
        return bool(is_sequel or self.never_published())

    def hand_over(self, path: Path, more: list[Event]) -> None:
        """Write the rows that are new since the bookmark, under the event log's own column names."""
        self.add([(now(), as_lines(more))])
        rows = _at("handover", cutoff=self.cutoff, previous_cutoff=self._previous_cutoff)
        self._run(f"copy ({rows}) to {sql_string(path)} (format parquet)")

    def kept_by_a_trim(self, before: datetime, owed: Collection[str]) -> Iterator[bytes]:
        self._run(f"create or replace table kept as {_at('kept', before=before)}", {"owed": list(owed)})
        kept = self.db.execute("from kept")
        while lines := kept.fetchmany(2000):
            yield "".join(f"{line}\n" for (line,) in lines).encode()

    def has_news(self) -> bool:
        return bool(self.rows("news", previous_cutoff=self._previous_cutoff))

    def remember(self) -> str:
        """Return the bookmark of this reading. A cache that cannot be written only costs time."""
        line = line_of(self.since) if self.since else secrets.token_hex(8)
        bookmark = f"{line}-{max(time.time_ns(), _number_of(self.since) + 1 if self.since else 0)}"
        facts = [self._cursor, self.cutoff, self.arrivals, self.unrecorded_producers]
        path = _file_of(self.store, bookmark)
        options = f"format parquet, kv_metadata {{facts: {sql_string(json.dumps(facts, default=datetime.isoformat))}}}"
        with suppress(OSError, duckdb.IOException):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            rows = _at("remembered", since=self.cutoff - MEMORY)
            self._run(f"copy ({rows}) to {sql_string(path)} ({options}, use_tmp_file true)")
            spared = ("audited", audited_bookmark(self.store))
            others = (one for one in path.parent.iterdir() if one.stem not in spared)
            for old in sorted(others, key=lambda one: one.stat().st_mtime_ns)[:-_READINGS_KEPT]:
                old.unlink()
        return bookmark

    def _recall(self, bookmark: str) -> None:
        with suppress(OSError, ValueError, duckdb.Error):
            path = str(_file_of(self.store, bookmark))
            ((facts,),) = self.db.execute("select decode(value) from parquet_kv_metadata(?)", [path]).fetchall()
            cursor, cutoff, arrivals, producers = json.loads(facts)
            self._run(f"insert into events select * replace (false as is_new) from read_parquet({sql_string(path)})")
            self.since, self._cursor, self.unrecorded_producers = bookmark, cursor, producers
            self._previous_cutoff = datetime.fromisoformat(cutoff)
            self.arrivals = arrivals and tuple(map(datetime.fromisoformat, arrivals))


def _at(statement: str, **times: datetime) -> str:
    """As literals, since DuckDB plans a statement that has parameters twice."""
    return Template(SQL[statement]).safe_substitute({name: f"timestamptz '{at}'" for name, at in times.items()})


def line_of(bookmark: str) -> str:
    """A reading of the whole store begins a line, and those that go on from it share it. Each has a higher number."""
    return bookmark.partition("-")[0]


def _number_of(bookmark: str) -> int:
    return int(bookmark.partition("-")[2])


class Place(msgspec.Struct):
    """What an audited reading left behind, in a form that another host can go on from."""

    # It differs for another store or release.
    cache: str
    bookmark: str
    parquet: bytes


def place_of(store: Store, bookmark: str) -> Place:
    return Place(_cache_of(store).name, bookmark, _file_of(store, bookmark).read_bytes())


def go_on_from(store: Store, place: Place) -> None:
    """Unless an audit on this machine has got further."""
    path, own = _file_of(store, place.bookmark), audited_bookmark(store)
    with suppress(OSError, ValueError):
        if place.cache == path.parent.name and not (own and _number_of(own) > _number_of(place.bookmark)):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_bytes(place.parquet)
            mark_audited(store, place.bookmark)


def _file_of(store: Store, bookmark: str) -> Path:
    return _cache_of(store) / f"{Path(bookmark).name}.parquet"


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
def scratch_database(memory_bytes: int = DEFAULT_MEMORY_BYTES) -> Iterator[duckdb.DuckDBPyConnection]:
    with TemporaryDirectory(prefix="workaudit-") as spill, duckdb.connect(config={"temp_directory": spill}) as db:
        _allow(db, memory_bytes)
        yield db


def _allow(db: duckdb.DuckDBPyConnection, memory_bytes: int) -> None:
    tune(db, None, memory_bytes)
    # Nothing here is kept, and checkpoints would take twice as long as the parsing.
    db.execute("set threads = 1; set checkpoint_threshold = '1TB'")


@contextmanager
def log_of(store: Store, since: str | None) -> Iterator[Log]:
    with scratch_database(_LITTLE_MEMORY_BYTES) as db:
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
