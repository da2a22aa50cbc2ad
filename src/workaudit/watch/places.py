"""Keep each recorder's place with the job, so that a standby or a new container need not read the whole store."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from workaudit.audit.fetching import Fetched, Recording
from workaudit.collect.recorded.log import Place, go_on_from, line_of, place_of
from workaudit.config import Config, Mapped
from workaudit.errors import WorkauditError
from workaudit.record.stores import store_at
from workaudit.watch.home import Home

# Whoever takes over reads this much again.
EVERY_SECONDS = 60
# A place holds every open job. A leader whose write takes too long would lose the lead.
MOST_BYTES = 30_000_000


class Places:
    """A place that cannot be kept or recalled only costs time."""

    def __init__(self, config: Config, home: Home) -> None:
        self._home = home
        # The line of the place that was last kept for each source, and when the next is due.
        self._kept: dict[str, tuple[str, float]] = {}
        for name, source in config.sources.items():
            with suppress(WorkauditError, OSError):
                if isinstance(source, Mapped) and source.store and (place := home.load(_document(name), Place)):
                    go_on_from(store_at(source.store), place)

    def keep(self, fetched: Mapping[str, Fetched]) -> None:
        for name, rows in fetched.items():
            if not (isinstance(rows, Recording) and rows.is_audited):
                continue
            line, due = self._kept.get(name, (None, 0))
            if line != line_of(rows.log.bookmark) or time.monotonic() >= due:
                self._kept[name] = line_of(rows.log.bookmark), time.monotonic() + EVERY_SECONDS
                with suppress(WorkauditError, OSError):
                    place = place_of(store_at(str(rows.source.store)), rows.log.bookmark)
                    if len(place.parquet) <= MOST_BYTES:
                        self._home.save(_document(name), msgspec.json.encode(place))


def _document(source: str) -> str:
    return f"place-{hashlib.sha256(source.encode(errors='replace')).hexdigest()[:12]}.json"
