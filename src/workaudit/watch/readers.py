"""Read each source in a thread of its own, so that one which hangs delays no other."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from workaudit import passwords
from workaudit.audit.configured import why_unread
from workaudit.audit.fetching import Fetched, Recording, Trim, fetch, is_fetched
from workaudit.collect.configured import collect_source
from workaudit.config import Collector, Config, Mapped
from workaudit.errors import WorkauditError
from workaudit.text import duration
from workaudit.watch.lull import outline_of

# A source that is merely large takes about as long as it did before.
SLOWER_THAN_BEFORE = 3
# After this the page is no longer green, though nobody is paged before the timeout.
LATE_SECONDS = 5
# Given a scratch folder and whether this is the first reading: the source's rows, and their outline.
_Read = Callable[[Path, bool], tuple[Fetched | None, object | None]]


@dataclass(frozen=True)
class _Attempt:
    folder: Path
    seconds: float
    fetched: Fetched | None = None
    error: str | None = None
    # The same as the last one's if nothing has changed. None where that is not known.
    outline: object | None = None


@dataclass
class Round:
    """What there is to audit now."""

    fetched: dict[str, Fetched] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    # Unread only because their first reading is still under way.
    starting: set[str] = field(default_factory=set)
    # None unless every source has one.
    outlines: list[object] | None = None


class _Reader:
    def __init__(self, config: Config, name: str, read: _Read, scratch: Path) -> None:
        self.name, self._config, self._read, self._scratch = name, config, read, scratch
        self.trim: Trim | None = None
        self.last: _Attempt | None = None
        self.thread: threading.Thread | None = None
        self._finished: _Attempt | None = None
        self._began = self._usual_seconds = 0.0

    def start(self) -> bool:
        """Unless it is still at it."""
        if self.thread and self.thread.is_alive():
            return False
        rows = self._finished and self._finished.fetched
        # A whole store that came late is audited first. Until then the next reading could not go on from it.
        if isinstance(rows, Recording) and not rows.log.since:
            return False
        self.take()
        self._began = time.monotonic()
        self.thread = threading.Thread(target=self._attempt, name=f"read {self.name}", daemon=True)
        self.thread.start()
        return True

    def _attempt(self) -> None:
        folder, fetched, why, outline = self._scratch / "none", None, None, None
        try:
            trim, self.trim = self.trim, None
            if trim:
                trim.apply()
            self._scratch.mkdir(parents=True, exist_ok=True)
            folder = Path(mkdtemp(dir=self._scratch))
            fetched, outline = self._read(folder, not self._usual_seconds)
        except (WorkauditError, OSError) as error:
            why = why_unread(self._config, self.name, error)
        except Exception as error:
            why = passwords.hidden(f"{type(error).__name__}: {error}")
        self._finished = _Attempt(folder, time.monotonic() - self._began, fetched, why, outline)

    def take(self) -> None:
        """Only the loop's thread replaces `last`, so that no file goes while an audit reads it."""
        if self._finished:
            if self.last:
                shutil.rmtree(self.last.folder, ignore_errors=True)
            self.last, self._finished = self._finished, None
            if not self.last.error:
                self._usual_seconds = self.last.seconds

    @property
    def has_failed(self) -> bool:
        newest = self._finished or self.last
        return bool(newest and newest.error)

    def hang(self, timeout: float) -> str | None:
        waited = time.monotonic() - self._began
        is_hung = self.thread and self.thread.is_alive()
        if is_hung and waited > max(timeout, SLOWER_THAN_BEFORE * min(self._usual_seconds, 10 * timeout)):
            return f"it has not answered for {duration(waited)}"
        return None


class Readers:
    def __init__(self, config: Config, labels: Sequence[str], scratch: Path, timeout: float) -> None:
        def reader(name: str, source: Collector | Mapped) -> _Reader:
            def read(folder: Path, is_first: bool) -> tuple[Fetched | None, object | None]:
                if isinstance(source, Mapped):
                    rows = fetch(name, source, labels, folder)
                    return rows, "no news" if isinstance(rows, Recording) and rows.log.is_quiet else None
                # After the first, each cut confirms the one before, and need not wait for a second.
                single = source if is_first or source.kind == "guard" else source.model_copy(update={"once": True})
                *_, cut = collect_source(config.model_copy(update={"sources": {name: single}}), name)
                return None, outline_of(cut)

            return _Reader(config, name, read, scratch)

        self._timeout, self._sources = timeout, len(config.sources)
        self._readers = {
            name: reader(name, source)
            for name, source in config.sources.items()
            if isinstance(source, Collector) or (isinstance(source, Mapped) and is_fetched(source))
        }

    def read(self, patience: float) -> Round:
        """Wait that long for the sources that were well. One that takes longer is audited as it was last read."""
        started = [reader for reader in self._readers.values() if reader.start()]
        _join((reader for reader in started if not (reader.last and reader.last.error)), patience)
        _join(started, min(patience, 0.5))
        found = Round()
        for name, reader in self._readers.items():
            reader.take()
            if why := reader.hang(self._timeout) or (reader.last and reader.last.error):
                found.unread[name] = why
            elif not reader.last:
                found.unread[name] = "it is being read for the first time"
                found.starting.add(name)
            elif reader.last.fetched:
                found.fetched[name] = reader.last.fetched
        outlines = [one.last.outline for one in self._readers.values() if one.last and one.last.outline is not None]
        found.outlines = outlines if len(outlines) == self._sources and not found.unread else None
        return found

    def late(self) -> list[str]:
        """The sources whose reading is overdue or has failed, whether or not an audit has said so."""
        return [name for name, reader in self._readers.items() if reader.has_failed or reader.hang(LATE_SECONDS)]

    def trim(self, name: str, trim: Trim) -> None:
        """Before its next reading."""
        self._readers[name].trim = trim

    def forget(self) -> None:
        """What was read before another process took the lead is too old to be audited or reported."""
        for reader in self._readers.values():
            reader.take()
            if reader.last:
                shutil.rmtree(reader.last.folder, ignore_errors=True)
            reader.last = reader.trim = None

    @property
    def are_busy(self) -> bool:
        return any(reader.thread and reader.thread.is_alive() for reader in self._readers.values())

    def finish(self, seconds: float) -> None:
        _join(self._readers.values(), seconds)


def _join(readers: Iterable[_Reader], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in (reader.thread for reader in readers if reader.thread):
        thread.join(max(0, deadline - time.monotonic()))
