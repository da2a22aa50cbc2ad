"""Moves an export's files into their folder, or clears them away.

Several renames are not atomic, so this runs as a program of its own, which a kill of the command does not reach.
It waits for the files' names on its input. If that ends without them, the export was stopped.
"""

import shutil
import sys
from pathlib import Path

INCOMPLETE = "_INCOMPLETE"
DRAFTS = "new"


def publish(files: list[str], folder: Path, scratch: Path) -> None:
    """All of them or none. The folder itself stays: it may hold other files, or be mounted in a container."""
    if not folder.exists():
        (scratch / DRAFTS).rename(folder)
        return

    def take(origin: Path, file: str) -> None:
        if (origin / file).exists():
            (origin / file).replace(folder / file)
        else:
            (folder / file).unlink(missing_ok=True)  # Left by another export, it would pass for part of this one.

    for file in files:
        if (folder / file).exists():
            try:
                (scratch / file).hardlink_to(folder / file)
            except OSError:  # Not every file system has links.
                shutil.copy2(folder / file, scratch / file)
    marker = folder / INCOMPLETE
    was_whole = not marker.exists()
    try:
        marker.touch()  # Only the end of the whole machine or container leaves it behind.
        for file in files:
            take(scratch / DRAFTS, file)
    except BaseException:
        for file in files:
            take(scratch, file)
        if was_whole:
            marker.unlink(missing_ok=True)
        raise
    marker.unlink(missing_ok=True)


if __name__ == "__main__":
    folder, scratch = map(Path, sys.argv[1:])
    try:
        if names := sys.stdin.read().split():
            publish(names, folder, scratch)
    except OSError as error:
        sys.exit(str(error))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
