"""The stream that record_acceptance writes in the broker. It only grows, so a cut reads on from the last one."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from workaudit.collect.cursor import Cursor
from workaudit.collect.reading import EPOCH
from workaudit.collect.redis.server import Server, script
from workaudit.collect.snapshot import SnapshotFolder

FROM_ENTRIES = 1000


class _Entries(msgspec.Struct):
    ids: list[str] = []
    lines: list[str] = []


def read_stream(server: Server, key: str, folder: SnapshotFolder) -> Iterator[tuple[datetime, bytes]]:
    """When each entry arrived, and its lines."""
    cursor = Cursor(folder, _Entries, script("stream"))
    with server.session():
        entries = _still_there(server, key, cursor.load())
        while True:
            start = f"({entries.ids[-1]}" if entries.ids else "-"
            ids, lines = server.run("stream", server.budget, start, keys=[key])
            if not ids:
                break
            entries.ids += ids
            entries.lines += lines
    cursor.save(entries if len(entries.ids) >= FROM_ENTRIES else None)
    for name, text in zip(entries.ids, entries.lines, strict=True):
        yield EPOCH + timedelta(milliseconds=_order(name)[0]), text.encode()


def _still_there(server: Server, key: str, kept: _Entries | None) -> _Entries:
    """All but what has been trimmed. After a flush, a failover that lost entries, or an XDEL, nothing."""
    if not kept or server.run("stream", 0, kept.ids[-1], keys=[key]) != [kept.ids[-1:], kept.lines[-1:]]:
        return _Entries()
    stream = server.client.xinfo_stream(key)
    first = _order(stream["recorded-first-entry-id"])
    if _order(stream["max-deleted-entry-id"]) >= first:
        return _Entries()
    trimmed = bisect_left(kept.ids, first, key=_order)
    return _Entries(kept.ids[trimmed:], kept.lines[trimmed:])


def _order(entry_id: str) -> tuple[int, int]:
    milliseconds, _, sequence = entry_id.partition("-")
    return int(milliseconds), int(sequence)
