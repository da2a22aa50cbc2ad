"""An invoice service that creates its first invoice and then drops the connection without a reply."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any


class InvoiceService(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.invoices: list[dict[str, Any]] = []


class _Handler(BaseHTTPRequestHandler):
    server: InvoiceService

    def do_POST(self) -> None:
        invoice = {
            "id": f"in_{len(self.server.invoices) + 1:03}",
            "created_at": datetime.now(UTC).isoformat(),
            "request": json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            # Kept, so that it can be looked up. Like many services, this one does not deduplicate by it.
            "reference": self.headers["Reference"],
        }
        self.server.invoices.append(invoice)
        if len(self.server.invoices) > 1:
            self._reply(invoice)

    def do_GET(self) -> None:
        self._reply([invoice for invoice in self.server.invoices if invoice["reference"] == self.headers["Reference"]])

    def _reply(self, body: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keep the example's output to its story."""


@contextmanager
def running() -> Iterator[InvoiceService]:
    with InvoiceService() as service:
        threading.Thread(target=service.serve_forever).start()
        try:
            yield service
        finally:
            service.shutdown()
