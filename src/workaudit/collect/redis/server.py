"""Read-only access to Redis, in steps that are each over quickly."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Any

import redis

from workaudit.collect.reading import EPOCH
from workaudit.collect.redis.health import Health
from workaudit.errors import WorkauditError
from workaudit.redis_url import SENTINEL_FORM, client_at, explained

ACL = "+@read +@connection +time +info +eval_ro"
NEVER = datetime(9999, 1, 1, tzinfo=UTC)


def instant(seconds: float | str) -> datetime:
    """From a score or a Unix time, in which a negative or infinite value means never."""
    value = float(seconds)
    return datetime.fromtimestamp(value, UTC) if 0 <= value < 253e9 else NEVER


class Attempts:
    """Attempt ids that tell copies apart, as the audit takes identical rows for one claim."""

    def __init__(self) -> None:
        self._copies: Counter[str | None] = Counter()

    def name(self, work_id: str | None, label: object) -> str:
        copy = self._copies[work_id] = self._copies.get(work_id, 0) + 1
        return str(label) if copy == 1 else f"{label} (copy {copy})"


class Server:
    def __init__(self, url: str, timeout_seconds: float, max_block_ms: int) -> None:
        if url.startswith(("amqp", "pyamqp", "sqs")):
            raise WorkauditError("this broker shows an id only to whoever receives it. Use the recorder.")
        # No command is slow, and a TLS handshake with a server that takes none would wait this long.
        timeout_seconds = min(timeout_seconds, 30 + max_block_ms / 1000)
        self.client, self.name = client_at(url, timeout_seconds, decode_responses=True, encoding_errors="replace")
        self.max_block_ms = max_block_ms
        # Microseconds of reading for one script. The rest is room for a slow server, and for messages of unseen size.
        self.budget = max_block_ms * 1000 // 10

    @contextmanager
    def session(self) -> Iterator[None]:
        try:
            mode = self._hello()["mode"]
            if mode == "sentinel":
                raise WorkauditError(f"Redis at {self.name} is a Sentinel. Write {SENTINEL_FORM}.")
            if mode == "cluster":
                raise WorkauditError(f"Redis at {self.name} is in cluster mode, where no one read covers every key.")
            yield
        except redis.RedisError as error:
            needs = f"The collector needs Redis 7 or later, and the ACL {ACL}."
            said = explained(error, needs if isinstance(error, redis.ResponseError) else "")
            raise WorkauditError(f"cannot read Redis at {self.name}: {said}") from None
        finally:
            self.client.close()

    def health(self) -> Health:
        return Health.of(self.client, self.name, is_replica=self._hello()["role"] != "master")

    def _hello(self) -> dict[str, Any]:
        reply = iter(self.client.execute_command("HELLO", 2))
        return dict(zip(reply, reply, strict=True))

    def now(self) -> datetime:
        seconds, microseconds = self.client.time()
        return EPOCH + timedelta(seconds=seconds, microseconds=microseconds)

    def scan(self, prefix: str) -> Iterator[str]:
        """What follows the prefix in each key that has it. This is no cut."""
        pattern = re.sub(r"[*?\[\]\\]", r"\\\g<0>", prefix) + "*"
        # SCAN can repeat a key, and two readings of one result could pass for two results.
        cursor, seen = "0", set[str]()
        while True:
            cursor, keys = self.run("scan", cursor, pattern)
            fresh = set(keys) - seen
            seen |= fresh
            yield from (key[len(prefix) :] for key in fresh)
            if cursor == "0":
                return

    def run(self, name: str, *arguments: str | int, keys: Sequence[str] = ()) -> Any:
        return json.loads(self.client.eval_ro(script(name), len(keys), *keys, *arguments))


@cache
def script(name: str) -> str:
    parts = ("message", "keys", name) if name in ("cut", "step") else (name,)
    return "".join(files(__package__).joinpath("lua", f"{part}.lua").read_text() for part in parts)
