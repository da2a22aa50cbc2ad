"""RabbitMQ's management API. Over AMQP a queue's count leaves out what consumers hold and have yet to start."""

import json
import time
from base64 import b64encode
from collections.abc import Collection, Sequence, Set
from datetime import datetime
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from workaudit.collect.recorded.witness.base import Consumers, Holding
from workaudit.errors import WorkauditError

# With one of these, the broker itself dead-letters a message that no worker has ended.
_LIMITS = ("message-ttl", "max-length", "max-length-bytes", "delivery-limit")
# For how many seconds the server keeps a queue's past lengths, and at what step.
_SAMPLES = ((600, 5), (3600, 60), (28_800, 600), (86_400, 1800))


class RabbitWitness:
    # Counts are published every collect_statistics_interval, which is 5 s unless it was raised.
    lag_seconds, settling_seconds, discards = 30.0, 0.0, True

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._is_secure = parts.scheme in ("amqps", "https")
            if not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            if parts.scheme.startswith("http"):
                port = parts.port or (443 if self._is_secure else 80)
            else:
                port = (parts.port or (5671 if self._is_secure else 5672)) + 10_000
            if port > 65535:
                raise ValueError
        except ValueError:
            raise WorkauditError(
                "not a RabbitMQ URL. Write amqp://USER:PASSWORD@HOST:PORT/VHOST, or http:// and the port of its "
                "management API, with the password percent-encoded."
            ) from None
        login = f"{unquote(parts.username or 'guest')}:{unquote(parts.password or 'guest')}"
        self._headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
        self._address, self._vhost = (parts.hostname, port), quote(unquote(parts.path[1:]) or "/", safe="")
        self.name = f"{parts.hostname}:{port}/{self._vhost}"

    def look(self, places: Sequence[str], wanted: Set[str], since: datetime) -> Holding:
        count = in_flight = 0
        for place in places:
            if (queue := self._queue(place)) is None:
                continue
            settings = {key.removeprefix("x-"): value for key, value in queue["arguments"].items()}
            settings = dict(queue.get("effective_policy_definition") or {}) | settings
            count, in_flight = count + queue["messages"], in_flight + queue.get("messages_unacknowledged", 0)
            if "dead-letter-exchange" in settings and any(limit in settings for limit in _LIMITS):
                count += sum(self._gain(name, since) for name in self._dead_letter_queues(settings) - set(places))
        return Holding(unnamed=count, in_flight=in_flight)

    def consumers(self, queues: Collection[str]) -> dict[str, Consumers]:
        found = {queue: Consumers([]) for queue in queues}
        for consumer in (self._get(f"consumers/{self._vhost}") or ()) if queues else ():
            if consumer["queue"]["name"] in found:
                host = (consumer["channel_details"] or {}).get("peer_host", "an unknown host")
                found[consumer["queue"]["name"]].hosts.append(f"at {host}")
        return found

    def _gain(self, name: str, since: datetime) -> int:
        """How many of its messages may have come since then. Older dead letters cannot be the jobs that are sought."""
        age = time.time() - since.timestamp()
        step = next((step for kept, step in _SAMPLES if age + 2 * step < kept), 0)
        past = f"?lengths_age={int(age // step + 2) * step}&lengths_incr={step}" if step else ""
        if (queue := self._queue(name, past)) is None:
            return 0
        samples = queue.get("messages_details", {}).get("samples", ()) if step and not queue.get("consumers") else ()
        lengths = (one["sample"] for one in samples if one["timestamp"] / 1000 > since.timestamp() - 2 * step)
        return max(0, int(queue["messages"] - min(lengths, default=0)))

    def _dead_letter_queues(self, settings: dict[str, Any]) -> set[str]:
        exchange = settings["dead-letter-exchange"]
        if not exchange:
            return {settings["dead-letter-routing-key"]} if "dead-letter-routing-key" in settings else set()
        bindings = self._get(f"exchanges/{self._vhost}/{quote(exchange, safe='')}/bindings/source") or []
        return {binding["destination"] for binding in bindings if binding["destination_type"] == "queue"}

    def _queue(self, name: str, query: str = "") -> Any:
        queue = self._get(f"queues/{self._vhost}/{quote(name, safe='')}{query}")
        if queue is None and not self._has_vhost:
            raise WorkauditError(f"RabbitMQ at {self.name} has no such virtual host")
        if queue is not None and queue.get("messages") is None:
            raise WorkauditError(f"RabbitMQ at {self.name} gives no count for a queue: is it down, or are metrics off?")
        return queue

    @cached_property
    def _has_vhost(self) -> bool:
        return self._get(f"queues/{self._vhost}?columns=name") is not None

    def _get(self, path: str) -> Any:
        connection = (HTTPSConnection if self._is_secure else HTTPConnection)(*self._address, timeout=20)
        try:
            connection.request("GET", f"/api/{path}", headers=self._headers)
            response = connection.getresponse()
            if response.status not in (200, 404):
                raise HTTPException(f"HTTP {response.status}")
            return json.load(response) if response.status == 200 else None
        except (OSError, HTTPException, ValueError) as error:
            raise WorkauditError(
                f"cannot read RabbitMQ's management API at {self.name}: {error}. It needs the plugin "
                "rabbitmq_management, and a user with the tag `monitoring` who may read the virtual host."
            ) from None
        finally:
            connection.close()
