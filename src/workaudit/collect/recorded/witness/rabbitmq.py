"""RabbitMQ's management API. Over AMQP a queue's count leaves out what consumers hold and have yet to start."""

import json
from base64 import b64encode
from collections.abc import Set
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from workaudit.collect.recorded.witness.base import Holding
from workaudit.errors import WorkauditError

# With one of these, the broker itself dead-letters a message that no worker has ended.
_LIMITS = ("message-ttl", "max-length", "max-length-bytes", "delivery-limit")


class RabbitWitness:
    # Counts are published every collect_statistics_interval, which is 5 s unless it was raised.
    lag_seconds = 30.0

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

    def look(self, place: str, wanted: Set[str]) -> Holding:
        queue = self._queue(place)
        if queue is None:
            return Holding()
        settings = {key.removeprefix("x-"): value for key, value in queue["arguments"].items()}
        settings = dict(queue.get("effective_policy_definition") or {}) | settings
        count = queue["messages"]
        if "dead-letter-exchange" in settings and any(limit in settings for limit in _LIMITS):
            dead = (self._queue(name) for name in self._dead_letter_queues(settings) - {place})
            count += sum(queue["messages"] for queue in dead if queue)
        return Holding(unnamed=count)

    def _dead_letter_queues(self, settings: dict[str, Any]) -> set[str]:
        exchange = settings["dead-letter-exchange"]
        if not exchange:
            return {settings["dead-letter-routing-key"]} if "dead-letter-routing-key" in settings else set()
        bindings = self._get(f"exchanges/{self._vhost}/{quote(exchange, safe='')}/bindings/source") or []
        return {binding["destination"] for binding in bindings if binding["destination_type"] == "queue"}

    def _queue(self, name: str) -> Any:
        queue = self._get(f"queues/{self._vhost}/{quote(name, safe='')}")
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
                "rabbitmq_management, and a user with the tag `monitoring`."
            ) from None
        finally:
            connection.close()
