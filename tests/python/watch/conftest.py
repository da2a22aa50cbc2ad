from urllib.parse import urlsplit

import pytest
from apprise.plugins import opsgenie, pagerduty
from apprise.plugins.base import NotifyBase
from requests.adapters import HTTPAdapter

import pagers
from webhook import webhook


@pytest.fixture
def hook():
    with webhook() as served:
        yield served


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """The vendors' hosts are built into Apprise. No test here names a vendor to another process."""
    send, strayed = HTTPAdapter.send, []

    def checked(adapter, request, **options):
        if (host := urlsplit(request.url).hostname) != "127.0.0.1":
            strayed.append(host)
            raise ConnectionError(host)
        return send(adapter, request, **options | {"proxies": None})

    monkeypatch.setattr(HTTPAdapter, "send", checked)
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
    yield
    assert not strayed


@pytest.fixture(params=[f"pagerduty://{pagers.KEY}@unused", f"opsgenie://{pagers.KEY}"], ids=["pagerduty", "opsgenie"])
def pager(request, monkeypatch):
    """A mock, whose `url` reaches it from this process alone."""
    with pagers.pagers() as mock:
        for hosts, path in (
            (pagerduty.PAGERDUTY_API_LOOKUP, pagers.PAGERDUTY_PATH),
            (opsgenie.OPSGENIE_API_LOOKUP, pagers.OPSGENIE_PATH),
        ):
            for region in hosts:
                monkeypatch.setitem(hosts, region, mock.address + path)
        mock.url = request.param
        yield mock
        assert not mock.refused
