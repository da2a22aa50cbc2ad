"""Redis shows the ids themselves. Messages are read a page at a time, and nothing of them but ids is kept."""

import json
import pickletools
import re
import time
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count

import redis

from workaudit.collect.options import MAX_BLOCK_MS
from workaudit.collect.recorded.witness.base import ANY_QUEUE, Consumers, Holding
from workaudit.collect.redis.server import Server
from workaudit.collect.rq.collector import prefix_of, whereabouts
from workaudit.collect.snapshot import in_batches
from workaudit.errors import WorkauditError
from workaudit.redis_url import client_at, explained
from workaudit.text import printable

_PAGE_BYTES = 1 << 20
# Less than the time between two listings, so that a single command, such as a purge, is never in both.
_POLLED_WITHIN_SECONDS = 1.9
_ID_FIELD = re.compile(rb'"(?:id|correlation_id|message_id|task_id|jid)": ?("(?:[^"\\]|\\.)*")')
_UUID = re.compile(rb"[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{12}")
_TAKING = ("brpop", "blpop", "blmove", "brpoplpush", "bzpopmin", "xreadgroup")
# Before an id, the key of what its run left behind.
_RESULTS = {"arq:result:": "of arq", "celery-task-meta-": "of Celery"}


class RedisWitness:
    # Only a worker drops a message that has expired, and it says so.
    lag_seconds, settling_seconds, discards = 0.0, 0.0, False

    def __init__(self, url: str) -> None:
        self._url = url
        self._client, self.name = client_at(url, timeout_seconds=60)

    def look(self, places: Sequence[str], wanted: Set[str], since: datetime) -> Holding:
        if wanted and (prefix := prefix_of(places)):
            held, stranded, taken = whereabouts(Server(self._url, 60, MAX_BLOCK_MS), prefix, places, wanted)
            return Holding(held, stranded=stranded, taken=taken)
        found: set[str] = set()
        unnamed: set[int] = set()
        with self._reaching():
            for message in (message for place in places if wanted for message in self._messages(place)):
                if not (ids := _ids(message)):
                    unnamed.add(hash(message))
                found |= ids & wanted
                if len(found) == len(wanted):
                    break
            # Celery and Dramatiq, which keep a message in one of several keys, show a busy worker too.
            hides = len(places) == 1 or places[0].startswith("huey.")
            return Holding(found, len(unnamed), taken=dict(self._with_results(wanted - found)), hides_consumers=hides)

    def consumers(self, queues: Collection[str]) -> dict[str, Consumers]:
        with self._reaching():
            found = {queue: self._polling_dramatiq(queue) for queue in queues if queue.endswith(".msgs")}
            with suppress(redis.ResponseError):  # An ACL or a proxy may refuse this.
                found[ANY_QUEUE] = self._waiting_on_a_list()
            return found

    def _polling_dramatiq(self, key: str) -> Consumers:
        """Each of its commands leaves the process's name, and an idle worker sends one every second."""
        seconds, microseconds = self._client.time()
        since = (seconds + microseconds / 1e6 - _POLLED_WITHIN_SECONDS) * 1000
        names = self._client.zrangebyscore(f"{key.rpartition(':')[0]}:__heartbeats__", since, "+inf")
        return Consumers([name.decode(errors="replace") for name in names], are_named=True)

    def _waiting_on_a_list(self) -> Consumers:
        bindings = self._client.smembers("_kombu.binding.celery.pidbox")
        nodes = (re.search(r"([^\x16:]+)\.celery\.pidbox$", one.decode(errors="replace")) for one in bindings)
        # Celery keeps one connection for taking. In any other pool one that is not blocked may be a spare, and a
        # worker that is between two waits is soon blocked again.
        hosts = self._takers("") if bindings else max((self._takers("b", pause) for pause in (0, 0.05, 0.1)), key=len)
        return Consumers(hosts, {node[1] for node in nodes if node})

    def _takers(self, flag: str, pause: float = 0) -> list[str]:
        time.sleep(pause)
        database = str(self._client.connection_pool.connection_kwargs.get("db", 0))
        takers = (one for one in self._client.client_list() if one["db"] == database and one["cmd"] in _TAKING)
        return [f"at {one['addr'].rpartition(':')[0]}" for one in takers if flag in one["flags"]]

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise WorkauditError(f"cannot read Redis at {self.name}: {explained(error)}") from None
        finally:
            self._client.close()

    def _with_results(self, ids: Set[str]) -> Iterator[tuple[str, str]]:
        for batch in in_batches(((one, key) for one in ids for key in _RESULTS), 1000):
            asked = self._client.pipeline(transaction=False)
            for work_id, key in batch:
                asked.exists(key + work_id)
            replies = asked.execute(raise_on_error=False)
            yield from ((one, _RESULTS[key]) for (one, key), reply in zip(batch, replies, strict=True) if reply == 1)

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
            listed = self._listed_by_dramatiq(key) if key.endswith(".msgs") else None
            fields = client.hscan_iter(key, count=page)
            yield from (message for name, message in fields if listed is None or name in listed)
        elif kind == b"zset":
            yield from (member for member, _ in client.zscan_iter(key, count=100))
        elif kind == b"set":
            yield from client.sscan_iter(key, count=page)
        elif kind == b"stream":
            yield from self._undone_in_stream(key, page)

    def _listed_by_dramatiq(self, key: str) -> set[bytes]:
        """Its hash has the messages, but only those run that its list names, or that a worker has taken."""
        namespace, _, queue = key.removesuffix(".msgs").rpartition(":")
        listed = set(self._messages(f"{namespace}:{queue}"))
        taken = self._client.pipeline(transaction=False)
        for worker in self._client.zrange(f"{namespace}:__heartbeats__", 0, -1):
            taken.smembers(b"%s:__acks__.%s.%s" % (namespace.encode(), worker, queue.encode()))
        return listed.union(*taken.execute())

    def _undone_in_stream(self, key: str, page: int) -> Iterator[bytes]:
        """A stream keeps what has been acknowledged, and what came before its group, though neither will run."""
        for group in self._client.xinfo_groups(key) or [{"last-delivered-id": b"0-0", "pending": 0}]:
            start = group["last-delivered-id"]
            while entries := self._client.xrange(key, b"(" + start, count=page):
                yield from (b"".join(fields.values()) for _, fields in entries)
                start = entries[-1][0]
            start = b"-"
            while group["pending"] and (pending := self._client.xpending_range(key, group["name"], start, "+", page)):
                asked = self._client.pipeline(transaction=False)
                for one in pending:
                    asked.xrange(key, one["message_id"], one["message_id"])
                yield from (b"".join(fields.values()) for entries in asked.execute() for _, fields in entries)
                start = b"(" + pending[-1]["message_id"]


def _ids(message: bytes) -> set[str]:
    """A message is JSON, a bare id, or a pickle, which is searched and never loaded."""
    with suppress(ValueError, StopIteration):
        if message.startswith(b"\x80") and b"huey.registry" in message[:32]:
            # The id is its first field. Its arguments may hold other ids.
            codes = pickletools.genops(message)
            values = (value for code, value, _ in codes if re.search(r"UNICODE|INT|LONG\d", code.name))
            return {printable(str(next(value for value in values if value not in ("huey.registry", "Message"))))}
        if fields := _ID_FIELD.findall(message):
            return {printable(json.loads(field)) for field in fields}
        if not message.startswith((b'{"', b"[{")):
            return {printable(message.decode())}
    return {found.decode() for found in _UUID.findall(message)}
