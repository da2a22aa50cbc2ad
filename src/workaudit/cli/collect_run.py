"""Turn the options that all kinds of queue share into a collection, and print what it took."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from workaudit.errors import WorkauditError
from workaudit.evidence.schema import LEDGERS
from workaudit.text import printable

if TYPE_CHECKING:
    from workaudit.collect.postgres import Database
    from workaudit.collect.reading import Reader
    from workaudit.collect.redis_server import Server
    from workaudit.collect.snapshot import Cut, SnapshotFolder


@dataclass(frozen=True)
class Run:
    url: str
    out: Path
    source: str | None
    accepted_query: Path | None
    accepted_url: str | None
    retention: float | None
    remember: float
    max_skew: float
    once: bool
    timeout: float

    def on_postgres(self, kind: str, schema: str | None, ledgers: dict[str, str], reveals: set[str] | None) -> None:
        database = self._postgres(self.url, schema)
        from workaudit.collect import postgres, queries

        if self.accepted_query and not self.accepted_url:
            ledgers["accepted"] = queries.single(self.accepted_query)
            reveals = reveals and reveals | {"MISSING", "PHANTOM"}
        name = f"{kind}@{database.name}{f'/{schema}' if schema else ''}"
        read = partial(postgres.read_queue, database, ledgers, reveals)
        self.collect(name, read, in_one_transaction=not self.accepted_url)

    def redis(self, url: str, max_block_ms: int) -> "Server":
        _require("redis", extra="redis")
        from workaudit.collect.redis_server import Server

        return Server(url, self.timeout, max_block_ms)

    def collect(self, default_source: str, read_queue: "Reader", in_one_transaction: bool = False) -> None:
        from workaudit.collect import queries
        from workaudit.collect.run import Collection

        read_acceptance = None
        if not in_one_transaction and (self.accepted_query or self.accepted_url):
            if not (self.accepted_query and self.accepted_url):
                raise WorkauditError("give both --accepted-query and --accepted-url")
            application = self._postgres(self.accepted_url)
            from workaudit.collect import postgres

            read_acceptance = partial(postgres.read_acceptance, application, queries.single(self.accepted_query))
        collection = Collection(
            read_queue,
            self.out,
            self.source or default_source,
            timedelta(hours=self.remember),
            self.retention,
            0 if in_one_transaction else self.max_skew,
            read_acceptance,
        )
        for folder, cut in collection.cuts(self.once):
            summarise(folder, cut)

    def _postgres(self, url: str, schema: str | None = None) -> "Database":
        _require("psycopg", extra="postgres")
        from workaudit.collect.postgres import Database

        return Database(url, self.timeout, schema)


def _require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise WorkauditError(f"this needs the {module} package: install workaudit with its `{extra}` extra")


def summarise(folder: "SnapshotFolder", cut: "Cut") -> None:
    """Print what a published snapshot holds."""
    counts = ", ".join(f"{folder.rows[x.name]:,} {x.name}" for x in LEDGERS if x.name in folder.rows)
    click.echo(printable(folder.path))
    for line in (f"{folder.source} at {cut.cutoff_at:%Y-%m-%d %H:%M:%S} UTC: {counts}", *cut.notes):
        click.echo(f"  {printable(line)}")
