"""The server: /metrics, /healthz, /livez, and the page at every other path."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from waitress import wasyncore
from waitress.server import create_server

from workaudit.errors import WorkauditError
from workaudit.watch.access import TOKEN_VARIABLE, Access, is_from_another_site
from workaudit.watch.settings import Address

STOP_WAIT_SECONDS = 2


def application(
    page: WSGIApplication,
    registry: CollectorRegistry,
    problems: Callable[[], list[str]],
    at: Address,
    url: str | None,
    access: Access,
) -> WSGIApplication:
    metrics = make_wsgi_app(registry)
    names = {"localhost", socket.gethostname().lower(), at.host.lower(), urlsplit(url or "").hostname}

    def route(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = request.get("PATH_INFO")
        # Scrapers and probes know a container by names that it does not.
        takes_any_name = path in ("/metrics", "/healthz", "/livez") and not at.is_loopback
        if not (takes_any_name or _is_ours(request.get("HTTP_HOST", "localhost"), names)):
            return _text(start, "421 Misdirected Request", "To reach the page by this name, start watch with --url.")
        if path == "/decide" and request["REQUEST_METHOD"] in ("GET", "POST"):
            return decide(request, start)
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _text(start, "405 Method Not Allowed", "This address is only for reading.", ("Allow", "GET, HEAD"))
        if path == "/livez":
            return _text(start, "200 OK", "ok")
        if path == "/healthz":
            found = problems()
            return _text(start, "503 Service Unavailable" if found else "200 OK", "\n".join(found or ["ok"]))
        if path == "/metrics":
            return metrics({**request, "REQUEST_METHOD": "GET"}, start)  # type: ignore[no-any-return]
        return page(request, start)

    def decide(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if not access.is_on:
            return _text(
                start, "403 Forbidden", f"This watch only reads. Start it with {TOKEN_VARIABLE} or --user-header."
            )
        if request["REQUEST_METHOD"] == "POST" and is_from_another_site(request, url):
            return _text(
                start, "403 Forbidden", "This request did not come from the page. Behind a proxy, state --url."
            )
        if user := access.user(request):
            return page({**request, "REMOTE_USER": user}, start)
        if not access.token:
            return _text(
                start, "403 Forbidden", f"This request has no {access.user_header}. Reach the page through its proxy."
            )
        asking = "WWW-Authenticate", 'Basic realm="workaudit", charset="UTF-8"'
        return _text(
            start, "401 Unauthorized", f"Give your name, and the watch's {TOKEN_VARIABLE} as the password.", asking
        )

    return route


def _is_ours(host: str, names: set[str | None]) -> bool:
    """Another site's name can be pointed at this address, and its scripts could then read the page. A number cannot."""
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname
        return bool(name and (name in names or ipaddress.ip_address(name)))
    return False


def _text(start: StartResponse, status: str, text: str, *headers: tuple[str, str]) -> list[bytes]:
    plain = [("Content-Type", "text/plain; charset=utf-8"), ("X-Content-Type-Options", "nosniff")]
    start(status, [*plain, ("Cache-Control", "no-store"), *headers])
    return [f"{text}\n".encode(errors="replace")]


def bound(at: Address) -> socket.socket:
    try:
        return socket.create_server((at.host, at.port), family=socket.AF_INET6 if ":" in at.host else socket.AF_INET)
    except OSError as error:
        problem = (error.strerror or "").partition(" (")[0]
        raise WorkauditError(f"Cannot listen on {at}: {problem}. Give --listen another port, or off.") from None


@contextmanager
def serving(app: WSGIApplication, listener: socket.socket) -> Iterator[None]:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    files: dict[int, Any] = {}
    # Many threads, since a decision waits for an audit and /metrics must still find one.
    server: Any = create_server(
        app, files, sockets=[listener], threads=32, ident="workaudit", max_request_body_size=2**21
    )
    stopped = threading.Event()

    def run() -> None:
        while not stopped.is_set():
            wasyncore.loop(timeout=1, map=files, count=1)

    loop = threading.Thread(target=run, name="server", daemon=True)
    loop.start()
    try:
        yield
    finally:
        # Nothing is closed while a thread may write to it, since its number could pass to another file.
        server.task_dispatcher.shutdown(cancel_pending=False, timeout=STOP_WAIT_SECONDS)
        stopped.set()
        server.pull_trigger()
        loop.join()
        for connection in list(server.active_channels.values()):
            connection.handle_close()
        if not server.task_dispatcher.threads:
            server.close()
