"""The stream workaudit:events. Each entry has one field, which holds one or more lines."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Self

from redis import ResponseError

from workaudit.forks import start_now_and_after_fork
from workaudit.record.event import as_lines, dropped
from workaudit.record.stores import Cursor, WipedError, session_name
from workaudit.redis_url import client_at

STREAM = "workaudit:events"
_ENTRIES_PER_CALL = 2000


class RedisStore:
    is_remote = True

    def __init__(
        self, connect: Callable[[], tuple[Any, str]], name: Callable[[], str], keep: timedelta | None = None
    ) -> None:
        """`connect` gives a client and its keys' prefix. With `keep`, old entries go as new ones come."""
        self._connect, self._name, self._keep = cache(connect), name, keep
        self._mark: bytes | None = None
        start_now_and_after_fork(self)

    def start_afresh(self) -> None:
        self._session_name: str | None = None

    @classmethod
    def at(cls, url: str, prefix: str = "") -> Self:
        client, name = client_at(url, timeout_seconds=10)
        return cls(lambda: (client, prefix), lambda: f"redis://{name}")

    @property
    def name(self) -> str:
        return self._name()

    @property
    def _client(self) -> Any:
        return self._connect()[0]

    @property
    def _key(self) -> str:
        return self._connect()[1] + STREAM

    def append(self, lines: bytes) -> None:
        if self._keep:
            # This log is in a broker, whose collector sees a wipe.
            oldest = int((time.time() - self._keep.total_seconds()) * 1000)
            self._client.xadd(self._key, {"events": lines}, minid=oldest)
            return
        # The first to write leaves a mark. Whoever then finds another knows that Redis has lost the log.
        write = self._client.pipeline(transaction=False).setnx(f"{self._key}:mark", secrets.token_hex(6))
        write.get(f"{self._key}:mark").xadd(self._key, {"events": lines})
        if self._session_name:
            write.client_setname(self._session_name)  # A proxy or an ACL may refuse this.
        _, mark, entry, *_ = write.execute(raise_on_error=False)
        for refusal in (reply for reply in (entry, mark) if isinstance(reply, Exception)):
            raise refusal
        if self._mark and mark != self._mark:
            self._client.xadd(self._key, {"events": as_lines([dropped(f"wiped:{self._mark.decode()}")])})
        self._mark = mark

    def read(self, cursor: Cursor) -> Iterator[tuple[datetime, bytes]]:
        if cursor and not self._client.xrange(self._key, cursor["entry"], cursor["entry"]):
            raise WipedError(cursor["mark"] or cursor["entry"])
        mark = self._client.get(f"{self._key}:mark")
        while True:
            entries = self._client.xrange(self._key, f"({cursor['entry']}" if cursor else "-", count=_ENTRIES_PER_CALL)
            for entry, fields in entries:
                yield datetime.fromtimestamp(int(entry.split(b"-")[0]) / 1000, UTC), b"\n".join(fields.values())
            if entries:
                cursor.update(entry=entries[-1][0].decode(), mark=mark and mark.decode())
            if len(entries) < _ENTRIES_PER_CALL:
                return

    def announce(self, worker_id: str) -> None:
        self._session_name = session_name(worker_id)

    def alive_among(self, worker_ids: Collection[str]) -> set[str]:
        try:
            names = {client.get("name") for client in self._client.client_list()}
        except ResponseError:
            return set()
        return {worker_id for worker_id in worker_ids if session_name(worker_id) in names}

    def started_at(self) -> datetime | None:
        try:
            info = self._client.info("server")
            seconds = info.get("server_time_usec", time.time() * 1e6) // 10**6 - info["uptime_in_seconds"]
        except (ResponseError, KeyError):
            return None
        return datetime.fromtimestamp(seconds, UTC)

    def delete_before(self, arrival: datetime) -> None:
        self._client.xtrim(self._key, minid=int(arrival.timestamp() * 1000), approximate=False)

    def close(self) -> None:
        self._client.close()
