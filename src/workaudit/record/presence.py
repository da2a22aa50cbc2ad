"""A lock in a folder store that the kernel holds while a worker lives, even one whose heartbeat cannot run.

Each worker locks one byte of its user's file. No child inherits such a lock.
"""

import os
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from workaudit.record.stores import Store
from workaudit.record.stores.folder import FolderStore

_PREFIX = ".workers_"


def announce(store: Store, worker_id: str) -> None:
    """Where this fails, a silent worker is taken for dead."""
    if folder := folder_of(store):
        with suppress(OSError):
            # Never closed: that would drop every lock that this process has on the file.
            descriptor = os.open(folder / f"{_PREFIX}{os.geteuid()}", os.O_WRONLY | os.O_CREAT, 0o666)
            _at_byte_of(worker_id, descriptor, os.F_TLOCK)


def alive_among(store: Store, worker_ids: Collection[str]) -> set[str]:
    alive = set()
    for path in folder.glob(f"{_PREFIX}*") if worker_ids and (folder := folder_of(store)) else ():
        with suppress(OSError), path.open("rb") as file:
            for worker_id in worker_ids:
                try:
                    _at_byte_of(worker_id, file.fileno(), os.F_TEST)
                except (BlockingIOError, PermissionError):
                    alive.add(worker_id)
    return alive


def folder_of(store: Store) -> Path | None:
    """None where there can be no lock. A connection to a server is no substitute: it outlasts a dead machine."""
    return store.folder if isinstance(store, FolderStore) and hasattr(os, "lockf") else None


def _at_byte_of(worker_id: str, descriptor: int, command: int) -> None:
    os.lseek(descriptor, zlib.crc32(worker_id.encode()) >> 2, os.SEEK_SET)
    os.lockf(descriptor, command, 1)
