"""Stopping the server while a request is being answered."""

import socket
import threading
from contextlib import ExitStack

import pytest

from live_queues.base import wait_for
from workaudit.watch import server
from workaudit.watch.settings import Address


@pytest.mark.parametrize("outlasts_the_wait", [False, True])
def test_a_request_in_flight_meets_no_closed_file(outlasts_the_wait, caplog, monkeypatch):
    monkeypatch.setattr(server, "STOP_WAIT_SECONDS", 0 if outlasts_the_wait else 60)
    may_answer, answering = threading.Event(), []

    def app(_request, start):
        answering.append(threading.current_thread())
        may_answer.wait(60)
        start("200 OK", [("Content-Length", "4")])
        return [b"late"]

    with ExitStack() as stack:
        listener = stack.enter_context(server.bound(Address("127.0.0.1", 0)))
        address = listener.getsockname()
        with server.serving(app, listener):
            client = stack.enter_context(socket.create_connection(address, timeout=60))
            client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            wait_for(lambda: answering, 60)
            if not outlasts_the_wait:
                threading.Timer(0.2, may_answer.set).start()
        may_answer.set()
        answering[0].join(60)
        assert stack.enter_context(client.makefile("rb")).read().endswith(b"late") != outlasts_the_wait
    assert not [record for record in caplog.records if record.exc_info]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
