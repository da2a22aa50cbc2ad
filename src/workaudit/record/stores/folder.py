"""A file for each hour, machine and user. One kernel orders the appends to it, so this holds on NFS too."""

import errno
import os
import re
import socket
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from workaudit.forks import start_now_and_after_fork
from workaudit.record.stores import Cursor, WipedError

# Tells the audit that the folder is a recorder's, and so is complete up to now.
MARKER = ".recorder"
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
_HOURLY = re.compile(r"\d{4}-\d\d-\d\dT\d\d_")
# Each worker locks one byte of its user's file. The kernel holds that while it lives, and no child inherits it.
_LOCKS = ".workers_"
_CHUNK_BYTES = 1 << 22


class _File:
    """Closed once no thread is using it. It serves for a second, since a deleted file would swallow what follows."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.until = descriptor, time.monotonic() + 1

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        close(self.descriptor)


class FolderStore:
    is_remote = False

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, str(folder)
        start_now_and_after_fork(self)

    def start_afresh(self) -> None:
        # A child that becomes a daemon closes every descriptor, and the number could come to mean another file.
        self._file: _File | None = None
        self._unannounced: str | None = None

    close = start_afresh

    def append(self, lines: bytes) -> None:
        file = self._file
        if file is None or file.until < time.monotonic():
            file = self._file = self._open()
        if os.write(file.descriptor, lines) < len(lines):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if worker_id := self._unannounced:
            self._unannounced = None
            with suppress(OSError):
                # Never closed: that would drop every lock that this process has on the file.
                locks = os.open(self.folder / f"{_LOCKS}{os.geteuid()}", os.O_WRONLY | os.O_CREAT, 0o666)
                _at_byte_of(worker_id, locks, os.F_TLOCK)

    def _open(self) -> _File:
        if not (self.folder / MARKER).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / MARKER).touch()
        host = re.sub(r"[^\w.-]", "_", socket.gethostname())
        user = os.geteuid() if hasattr(os, "geteuid") else os.getpid()
        return _File(os.open(self.folder / f"{datetime.now(UTC):%Y-%m-%dT%H}_{host}_{user}.jsonl", _APPEND, 0o666))

    def read(self, cursor: Cursor) -> Iterator[tuple[datetime, bytes]]:
        """The cursor has, for each file, how much was read, a checksum of the end of that, and its time."""
        paths, before = self._files(), dict(cursor)
        if before and not any(_resumes_at(path, before) for path in reversed(paths)):
            raise WipedError(max(before))
        cursor.clear()
        for path in paths:
            changed_at = _changed_at(path)
            if before.get(path.name, [])[::2] == [path.stat().st_size, changed_at.timestamp()]:
                cursor[path.name] = before[path.name]
                continue
            with path.open("rb") as file:
                end = file.seek(_resumes_at(path, before))
                while lines := file.readlines(_CHUNK_BYTES):
                    unended = b"" if lines[-1].endswith(b"\n") else lines.pop()
                    end += len(whole := b"".join(lines))
                    # A line with no end is being written now, unless its file has been still for a while.
                    yield changed_at, whole + (unended if time.time() - _last_written(path) >= 1 else b"")
                    if unended:
                        break
                if end:
                    cursor[path.name] = [end, _checksum(file, end), changed_at.timestamp()]

    def announce(self, worker_id: str) -> None:
        self._unannounced = worker_id if hasattr(os, "lockf") else None

    def alive_among(self, worker_ids: Collection[str]) -> set[str]:
        alive = set()
        for path in self.folder.glob(f"{_LOCKS}*") if hasattr(os, "lockf") else ():
            with suppress(OSError), path.open("rb") as file:
                for worker_id in worker_ids:
                    try:
                        _at_byte_of(worker_id, file.fileno(), os.F_TEST)
                    except (BlockingIOError, PermissionError):
                        alive.add(worker_id)
        return alive

    def started_at(self) -> None:
        return None

    def delete_before(self, arrival: datetime) -> None:
        for path in self._files():
            # The folder may have been someone's before it was ours.
            if _HOURLY.match(path.name) and _changed_at(path) < arrival:
                path.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(path for path in self.folder.iterdir() if path.suffix == ".jsonl" and path.name[0] != ".")


def _last_written(path: Path) -> float:
    # A file that was copied here may keep its old time of modification.
    status = path.stat()
    return max(status.st_mtime, status.st_ctime)


def _changed_at(path: Path) -> datetime:
    """An hour's file is written to for a moment longer, and must still be trimmed with the others of its hour."""
    seconds = _last_written(path)
    is_over = seconds % 3600 < 60 and path.name.startswith(time.strftime("%Y-%m-%dT%H_", time.gmtime(seconds - 60)))
    return datetime.fromtimestamp(seconds - seconds % 3600 - 0.001 if is_over else seconds, UTC)


def _resumes_at(path: Path, cursor: Cursor) -> int:
    if path.name not in cursor:
        return 0
    end, checksum, _ = cursor[path.name]
    with path.open("rb") as file:
        return int(end) if _checksum(file, end) == checksum else 0


def _checksum(file: BinaryIO, end: int) -> int:
    return zlib.crc32(file.read(end - file.seek(max(0, end - 1024))))


def _at_byte_of(worker_id: str, descriptor: int, command: int) -> None:
    os.lseek(descriptor, zlib.crc32(worker_id.encode()) >> 2, os.SEEK_SET)
    os.lockf(descriptor, command, 1)
