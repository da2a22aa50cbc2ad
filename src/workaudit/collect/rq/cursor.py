"""The jobs that the last cut read. One is read again only if its stamp has changed."""

from collections import Counter
from collections.abc import Iterator
from itertools import count

import msgspec

from workaudit.collect.cursor import Cursor
from workaudit.collect.redis.server import Server, script
from workaudit.collect.rq.jobs import JOBS_PER_CALL, Entry, Job
from workaudit.collect.snapshot import SnapshotFolder

# SORT_RO would change how Redis holds a small registry, and would save little on it.
FROM_ENTRIES = 200


class _Kept(msgspec.Struct):
    keys: list[str]
    jobs: dict[str, Job]


class KnownJobs:
    def __init__(self, server: Server, prefix: str, folder: SnapshotFolder) -> None:
        self._server, self._prefix = server, prefix
        self._cursor = Cursor(folder, _Kept, script("rq_jobs"))

    def unchanged(self) -> Iterator[tuple[str, Job]]:
        """One command checks hundreds of jobs. Any that a moving list hides from it is simply read again."""
        kept = self._cursor.load() or _Kept([], {})
        for key in kept.keys:
            for start in count(0, JOBS_PER_CALL):
                cells = self._server.run("rq_stamps", self._prefix, start, JOBS_PER_CALL, keys=[key])
                if not cells:
                    break
                for at in range(0, len(cells), 5):
                    job = kept.jobs.get(cells[at])
                    if job and job.stamp == [cell or "" for cell in cells[at + 1 : at + 5]]:
                        yield cells[at], job

    def save(self, jobs: dict[str, Job], entries: dict[str, list[Entry]]) -> None:
        sizes = Counter(mentions[0].key for mentions in entries.values())
        keys = [key for key, size in sizes.items() if size >= FROM_ENTRIES]
        # Earlier results can expire, and a running job can move on, with no change to the stamp.
        still = {name: job for name, job in jobs.items() if not job.success_ids and job.status != "started"}
        self._cursor.save(_Kept(keys, still) if keys else None)
