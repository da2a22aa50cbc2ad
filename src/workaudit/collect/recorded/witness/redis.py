"""Redis shows the ids themselves. Messages are read a page at a time, and nothing of them but ids is kept."""

import json
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import count

import redis

from workaudit.collect.recorded.witness.base import Holding
from workaudit.errors import WorkauditError
from workaudit.redis_url import client_at, explained
from workaudit.text import printable

_PAGE_BYTES = 1 << 20
_ID_FIELD = re.compile(rb'"(?:id|correlation_id|message_id|task_id|jid)": ?("(?:[^"\\]|\\.)*")')
_UUID = re.compile(rb"[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{12}")


class RedisWitness:
    lag_seconds = 0.0

    def __init__(self, url: str) -> None:
        self._client, self.name = client_at(url, timeout_seconds=60)

    def look(self, place: str, wanted: Set[str]) -> Holding:
        found: set[str] = set()
        unnamed: set[int] = set()
        try:
            for message in self._messages(place) if wanted else ():
                if not (ids := _ids(message)):
                    unnamed.add(hash(message))
                found |= ids & wanted
                if len(found) == len(wanted):
                    break
        except redis.RedisError as error:
            raise WorkauditError(f"cannot read Redis at {self.name}: {explained(error)}") from None
        finally:
            self._client.close()
        return Holding(found, len(unnamed))

    def _messages(self, key: str) -> Iterator[bytes]:
        client, kind = self._client, self._client.type(key)
        length = {b"list": client.llen, b"hash": client.hlen, b"stream": client.xlen}.get(kind, lambda _: 1000)(key)
        # Any of the next few may be far larger than the average. In a long list each command first walks to its place.
        most = max(32, length // 20_000) if kind == b"list" else 32
        page = max(2, min(most, _PAGE_BYTES * length // (client.memory_usage(key) or 1)))
        if kind == b"list":
            # Popping at one end makes a walk from that end skip messages, so it is walked from both.
            for from_head in (True, False):
                for start in count(0, page):
                    span = (start, start + page - 1) if from_head else (-start - page, -start - 1)
                    yield from (messages := client.lrange(key, *span))
                    if len(messages) < page:
                        break
        elif kind == b"hash":
            yield from (message for _, message in client.hscan_iter(key, count=page))
        elif kind == b"zset":
            yield from (member for member, _ in client.zscan_iter(key, count=100))
        elif kind == b"set":
            yield from client.sscan_iter(key, count=page)
        elif kind == b"stream":
            end = b"+"
            while entries := client.xrevrange(key, end, count=page):
                yield from (b"".join(fields.values()) for _, fields in entries)
                end = b"(" + entries[-1][0]


def _ids(message: bytes) -> set[str]:
    """A message is JSON, a bare id, or a pickle, which is searched and never loaded."""
    with suppress(ValueError):
        if fields := _ID_FIELD.findall(message):
            return {printable(json.loads(field)) for field in fields}
        if not message.startswith((b'{"', b"[{")):
            return {printable(message.decode())}
    return {found.decode() for found in _UUID.findall(message)}
