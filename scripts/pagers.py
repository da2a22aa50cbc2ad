"""Mocks of PagerDuty's Events API v2 and Opsgenie's Alert API on loopback, with the limits that those document."""

import json
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

KEY = "0123456789abcdef0123456789abcdef"
PAGERDUTY_PATH, OPSGENIE_PATH = "/v2/enqueue", "/v2/alerts"
_OPSGENIE_LIMITS = {"message": 130, "alias": 512, "description": 15_000, "source": 100, "note": 25_000}


@dataclass
class Page:
    """Like a real one, it keeps the text that opened it."""

    title: str
    text: str
    request: dict[str, Any]
    updates: list[str] = field(default_factory=list)
    is_open: bool = True


@dataclass
class Pagers:
    address: str = ""
    refused: int = 0
    pages: list[Page] = field(default_factory=list)
    _open: dict[str, Page] = field(default_factory=dict)

    @property
    def open_titles(self) -> list[str]:
        return sorted(page.title for page in self.pages if page.is_open)

    def pagerduty(self, event: dict[str, Any]) -> bool:
        key, payload = event.get("dedup_key") or secrets.token_hex(), event.get("payload", {})
        if event["routing_key"] != KEY or len(key) > 255 or len(json.dumps(event)) > 512 * 1024:
            return False
        if event["event_action"] == "resolve":
            return "dedup_key" in event and self._close(key)
        is_whole = payload.get("source") and payload.get("severity") in ("critical", "error", "warning", "info")
        if not (is_whole and 0 < len(payload["summary"]) <= 1024):
            return False
        text = payload.get("custom_details", {}).get("message", "")
        if key in self._open:
            self._open[key].updates.append(text)
        return self._raise(key, Page(payload["summary"].splitlines()[0], text, event))

    def opsgenie(self, path: str, request: dict[str, Any]) -> bool:
        if any(len(request.get(name, "")) > limit for name, limit in _OPSGENIE_LIMITS.items()):
            return False
        if path == OPSGENIE_PATH:
            page = Page(request["message"], request["description"], request)
            return self._raise(request.get("alias") or secrets.token_hex(), page)
        # It accepts a request about an alert that it does not have, and does nothing.
        if named := re.fullmatch(rf"{OPSGENIE_PATH}/([^/]+)/(close|notes)\?identifierType=alias", path):
            if named[2] == "close":
                self._close(unquote(named[1]))
            elif page_noted := self._open.get(unquote(named[1])):
                page_noted.updates.append(request["note"])
        return True

    def _raise(self, key: str, page: Page) -> bool:
        if self._open.setdefault(key, page) is page:
            self.pages.append(page)
        return True

    def _close(self, key: str) -> bool:
        if key in self._open:
            self._open.pop(key).is_open = False
        return True


@contextmanager
def pagers() -> Iterator[Pagers]:
    mock = Pagers()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == PAGERDUTY_PATH:
                status = 202 if mock.pagerduty(request) else 400
            elif self.headers["Authorization"] == f"GenieKey {KEY}":
                status = 202 if mock.opsgenie(self.path, request) else 422
            else:
                status = 401
            mock.refused += status != 202
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"requestId": secrets.token_hex()}).encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        mock.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
