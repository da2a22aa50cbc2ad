"""Copy a source's rows to local files before the audit, so that no server is waited for with the warehouse locked."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from pydantic import SecretStr

from workaudit import passwords
from workaudit.audit.traced import Traced, fetch_traces
from workaudit.collect.recorded import source as recorded
from workaudit.config import Config, Mapped
from workaudit.errors import WorkauditError
from workaudit.evidence.load import Read
from workaudit.evidence.mapped.load import load_source
from workaudit.record.event import Event
from workaudit.text import sql_name, sql_string
from workaudit.warehouse import Warehouse
from workaudit.warehouse.duck import scratch_duckdb

_AUDITED = "select 1 as one from {workaudit__snapshots} where source = {name} and cutoff_at = {cutoff} and is_coherent"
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


@dataclass(frozen=True)
class Recording:
    """A recorder's log, with what its broker showed."""

    name: str
    source: Mapped
    log: recorded.Recorded

    def load(self, warehouse: Warehouse, labels: Sequence[str]) -> tuple[dict[str, Any], Read]:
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
        return {"complete_at": log.cutoff, "late_seconds": late, "blind_spot": log.blind_spot, "note": log.note}

    def trim_due(self, warehouse: Warehouse) -> Trim | None:
        keep = timedelta(seconds=self.source.keep or recorded.KEEP_SECONDS)
        # In whole hours, so that most audits have nothing to do.
        before = (self.log.cutoff - keep).replace(minute=0, second=0, microsecond=0)
        # The newest row stays, since a cursor knows its store by it.
        if not (self.log.arrivals and self.log.arrivals[0] < before <= self.log.arrivals[1]):
            return None
        values = {"name": warehouse.literal(self.name), "cutoff": warehouse.literal(self.log.cutoff)}
        audited, owed = (warehouse.query(warehouse.fill(query, **values)) for query in (_AUDITED, _OWED))
        return Trim(str(self.source.store), before, [row["work_id"] for row in owed], None) if audited else None


@dataclass(frozen=True)
class Pulled:
    """The raw tables of a source in Postgres, as a Parquet file each."""

    entry: dict[str, Any]
    read: Read
    files: list[Path]

    def load(self, warehouse: Warehouse, labels: Sequence[str]) -> tuple[dict[str, Any], Read]:
        with warehouse.replacing() as replace:
            for path in self.files:
                replace(path.stem, f"select * from read_parquet({sql_string(path)}, hive_partitioning = false)", False)
        return self.entry, self.read

    @property
    def facts(self) -> Mapping[str, Any]:
        return {}


Fetched = Recording | Pulled | Traced


def is_fetched(source: Mapped) -> bool:
    """Any other is read from files, by the audit itself."""
    origins = (source.origin, *(rows.origin for _, rows in source.other_tables()))
    return bool(source.store) or source.is_traces or any(isinstance(origin, SecretStr) for origin in origins)


def fetch(name: str, source: Mapped, labels: Sequence[str], folder: Path) -> Fetched:
    if source.is_traces:
        return fetch_traces(name, source, folder)
    if source.store:
        broker = source.broker.get_secret_value() if source.broker else None
        try:
            return Recording(name, source, recorded.read(source.store, broker, folder, broker_lag=source.broker_lag))
        except (WorkauditError, OSError) as error:
            raise WorkauditError(passwords.hidden(str(error), [source.store, broker or ""])) from None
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
    """Ask after an audit of these."""
    due = {name: one.trim_due(warehouse) for name, one in fetched.items() if isinstance(one, Recording)}
    return {name: trim for name, trim in due.items() if trim}
