"""Copy a source's rows to local files before the audit, so that no server is waited for with the warehouse locked."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from pydantic import SecretStr

from workaudit import passwords
from workaudit.audit.traced import Traced, fetch_traces
from workaudit.collect.recorded import source as recorded
from workaudit.collect.recorded.log import audited_bookmark, mark_audited
from workaudit.config import Config, Mapped
from workaudit.errors import WorkauditError
from workaudit.evidence.load import Read
from workaudit.evidence.mapped.load import load_source
from workaudit.evidence.mapped.parts import digest, stored_bookmark
from workaudit.record.event import Event
from workaudit.record.stores import store_at
from workaudit.text import sql_name, sql_string
from workaudit.warehouse import Warehouse
from workaudit.warehouse.duck import scratch_duckdb

_OWED = "select work_id from {workaudit__incidents} where source = {name} and closed_at is null"


@dataclass(frozen=True)
class Trim:
    """What may go from a recorder's store."""

    store: str
    before: datetime
    owed: list[str]
    since: str | None

    def apply(self) -> None:
        try:
            recorded.trim(self.store, self.before, self.owed, self.since)
        except WorkauditError as error:
            logging.getLogger("workaudit").warning("%s", passwords.hidden(str(error), [self.store]))


@dataclass
class Recording:
    """What is new in a recorder's log since the last audit on this machine, with what its broker showed."""

    name: str
    source: Mapped
    log: recorded.Recorded
    bookmark: str | None = None
    is_audited: bool = False

    def load(
        self, warehouse: Warehouse, labels: Sequence[str], salt: str, known: str | None
    ) -> tuple[dict[str, Any], Read]:
        """`known` is the warehouse's bookmark. It is of no use if it was made under another `salt`."""
        rules = digest(salt)
        since = known.removeprefix(f"{rules} ") if known and known.startswith(f"{rules} ") else None
        if not self.log.follows(since):
            # The last audit here was of another warehouse. What the broker showed is in the store by now.
            again = _read(self.source, None, self.log.path.parent, since)
            self.log = replace(again, blind_spot=self.log.blind_spot or again.blind_spot, note=self.log.note)
        self.bookmark = f"{rules} {self.log.bookmark}"
        columns = {label: [f"labels.{label}"] for label in labels if label not in Event.__struct_fields__}
        settings = {"origin": self.log.path, "live": True, "columns": columns | self.source.columns}
        if not self.source.broker and self.source.start_within is None:
            settings["start_within"] = recorded.UNWITNESSED_START_SECONDS
        rows = self.source.model_copy(update=settings)
        # The copy is gone after this audit, so the warehouse must not link to it.
        return load_source(warehouse, self.name, rows, labels, may_link=False)

    @property
    def facts(self) -> Mapping[str, Any]:
        """What the log says of itself, as columns of workaudit_raw__sources."""
        log, late = self.log, max(self.log.late_seconds, self.source.late or 0)
        said = {"complete_at": log.cutoff, "late_seconds": late, "blind_spot": log.blind_spot, "note": log.note}
        return said | {"bookmark": self.bookmark, "is_partial": bool(log.since)}

    def trim_due(self, warehouse: Warehouse) -> Trim | None:
        self.is_audited = bool(self.bookmark) and stored_bookmark(warehouse, self.name) == self.bookmark
        if not self.is_audited:
            return None
        mark_audited(store_at(str(self.source.store)), self.log.bookmark)
        keep = timedelta(seconds=self.source.keep or recorded.KEEP_SECONDS)
        # In whole hours, so that most audits have nothing to do.
        before = (self.log.cutoff - keep).replace(minute=0, second=0, microsecond=0)
        # The newest row stays, since a cursor knows its store by it.
        if not (self.log.arrivals and self.log.arrivals[0] < before <= self.log.arrivals[1]):
            return None
        owed = warehouse.query(warehouse.fill(_OWED, name=warehouse.literal(self.name)))
        return Trim(str(self.source.store), before, [row["work_id"] for row in owed], self.log.bookmark)


@dataclass(frozen=True)
class Pulled:
    """The raw tables of a source in Postgres, as a Parquet file each."""

    entry: dict[str, Any]
    read: Read
    files: list[Path]

    def load(self, warehouse: Warehouse, labels: Sequence[str]) -> tuple[dict[str, Any], Read]:
        with warehouse.replacing() as store:
            for path in self.files:
                store(path.stem, f"select * from read_parquet({sql_string(path)}, hive_partitioning = false)", False)
        return self.entry, self.read

    @property
    def facts(self) -> Mapping[str, Any]:
        return {}


Fetched = Recording | Pulled | Traced


def is_fetched(source: Mapped) -> bool:
    """Any other is read from files, by the audit itself."""
    origins = (source.origin, *(rows.origin for _, rows in source.other_tables()))
    return bool(source.store) or source.is_traces or any(isinstance(origin, SecretStr) for origin in origins)


def _read(source: Mapped, broker: str | None, folder: Path, since: str | None) -> recorded.Recorded:
    try:
        return recorded.read(str(source.store), broker, folder, broker_lag=source.broker_lag, since=since)
    except (WorkauditError, OSError) as error:
        raise WorkauditError(passwords.hidden(str(error), [str(source.store), broker or ""])) from None


def fetch(name: str, source: Mapped, labels: Sequence[str], folder: Path) -> Fetched:
    if source.is_traces:
        return fetch_traces(name, source, folder)
    if source.store:
        broker = source.broker.get_secret_value() if source.broker else None
        return Recording(name, source, _read(source, broker, folder, audited_bookmark(store_at(source.store))))
    with scratch_duckdb(folder) as scratch:
        entry, read = load_source(scratch, name, source, labels, may_link=False)
        others = [*entry.get("ended", ()), *([entry["accepted"]] if source.accepted else ())]
        tables = [entry[source.kind], *(other["from"] for other in others)]
        files = [folder / f"{table}.parquet" for table in tables]
        for path in files:
            scratch.workbench.execute(f"copy {sql_name(path.stem)} to {sql_string(path)}")
    return Pulled(entry, read, files)


@contextmanager
def recordings_of(config: Config) -> Iterator[tuple[dict[str, Fetched], dict[str, str]]]:
    """Each recorder's log, and why any could not be read. Side by side, since a witness mostly waits."""
    mapped = {name: one for name, one in config.sources.items() if isinstance(one, Mapped)}
    sources = {name: one for name, one in mapped.items() if one.store or one.is_traces}
    fetched: dict[str, Fetched] = {}
    unread: dict[str, str] = {}

    def read(name: str) -> None:
        try:
            fetched[name] = fetch(name, sources[name], (), Path(mkdtemp(dir=scratch)))
        except (WorkauditError, OSError) as error:
            unread[name] = str(error)

    with TemporaryDirectory(prefix="workaudit-") as scratch:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(read, sources))
        yield fetched, unread


def trims_due(warehouse: Warehouse, fetched: Mapping[str, Fetched]) -> dict[str, Trim]:
    """Ask after an audit of these. The next reading of each then goes on from it."""
    due = {name: one.trim_due(warehouse) for name, one in fetched.items() if isinstance(one, Recording)}
    return {name: trim for name, trim in due.items() if trim}
