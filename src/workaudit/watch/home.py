"""Where a job remembers what it has said, and how one process at a time comes to speak for it."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import filelock
import msgspec

from workaudit import passwords
from workaudit.config import Config, Evidence
from workaudit.evidence.snapshots import undated
from workaudit.warehouse import Location

if TYPE_CHECKING:
    from workaudit.watch.shared import Shared

T = TypeVar("T")


class Folder:
    """Small JSON documents on the local disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def term(self) -> int | None:
        """None while another process may write these documents. Once it has changed, they must be loaded again."""
        return 0

    def load(self, name: str, kind: type[T]) -> T | None:
        """A damaged document is as good as none: saying a thing again is better than not starting."""
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(self._read(name) or b"", type=kind)
        return None

    def _read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.folder / name).read_bytes()
        return None

    def save(self, name: str, content: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (draft := (self.folder / name).with_suffix(".draft")).open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(self.folder / name)


class Home(Folder):
    """A folder beside the DuckDB file, or else in the current folder. A Postgres warehouse holds its documents."""

    def __init__(self, location: Location, job: Config | Path, lease: float | None = None) -> None:
        """`job` is the config or the evidence folder. With a `lease`, `claim` must be called more often than that."""
        path = job if isinstance(job, Path) else job.document.path
        url = location.url and passwords.hidden(location.url)
        identity = repr((str(undated(path)), location.file.name, url, location.profile, location.target))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        super().__init__(location.file.absolute().with_suffix(".state") / digest)
        self._location, self._sources, self._lease = location, sorted(_sources_of(job)), lease
        self._lock = filelock.FileLock(self.folder / "lock", thread_local=False)
        self._was_claimed = False

    @cached_property
    def shared(self) -> "Shared | None":
        if not self._location.is_target:
            return None
        from workaudit.warehouse.profile import postgres_settings

        if not (settings := postgres_settings(self._location)):
            return None
        from workaudit.watch.shared import Shared

        return Shared(*settings, self._sources, self._lease)

    @property
    def term(self) -> int | None:
        if not self._was_claimed:
            return None
        return self.shared.term if self.shared else 0

    def lock_folder(self, wait: float = 0) -> bool:
        if not self._lock.is_locked:
            self.folder.mkdir(parents=True, exist_ok=True)
            with suppress(filelock.Timeout):
                self._lock.acquire(timeout=wait)
        return self._lock.is_locked

    def claim(self) -> bool:
        """Whether this process speaks for the job. Raises if the warehouse, which decides that, cannot be asked."""
        if not self.lock_folder() or (self.shared and not self.shared.claim()):
            return False
        self._was_claimed = True
        return True

    def close(self) -> None:
        if shared := vars(self).get("shared"):
            shared.close()
        self._was_claimed = False
        self._lock.release()

    def _read(self, name: str) -> bytes | None:
        if not self.shared:
            return super()._read(name)
        # Earlier releases kept it in the folder whatever the warehouse.
        if content := self.shared.read(name) or super()._read(name):
            self.shared.write(name, content)
        return content

    def save(self, name: str, content: bytes) -> None:
        (self.shared.write if self.shared else super().save)(name, content)


def _sources_of(job: Config | Path) -> Iterable[str]:
    """What a job is known by on any host. An evidence folder's snapshots name their own sources, so its path serves."""
    if isinstance(job, Path):
        return [str(undated(job))]
    return (str(undated(one.origin)) if isinstance(one, Evidence) else name for name, one in job.sources.items())
