"""Hand one message to one service. Its URL holds a token, so no message, log or file has any part of that."""

import logging
from typing import Any
from urllib.parse import quote

import apprise
import requests
from apprise.plugins import opsgenie, pagerduty

from workaudit.errors import WorkauditError
from workaudit.watch.telling import Message


class Service:
    """One that shows each message as it comes, as a chat does."""

    keeps_pages = False

    def __init__(self, services: apprise.Apprise) -> None:
        self._services = services
        self._plugin: Any = services[0]
        self.name = str(self._plugin.service_name)
        if self._plugin.overflow_mode == apprise.OverflowMode.UPSTREAM:
            self._plugin.overflow_mode = apprise.OverflowMode.TRUNCATE

    def send(self, message: Message) -> bool:
        try:
            return self._send(message)
        except Exception:  # A plugin's error must not end the sending, and its text may hold the token.
            return False

    def _send(self, message: Message) -> bool:
        return self._notify(message, self._fitted(message))

    def _fitted(self, message: Message) -> str:
        """Apprise would cut the end off, where the link is."""
        plugin, link = self._plugin, message.link and f"\n{message.link}"
        shares_room = plugin.title_maxlen <= 0 or plugin.overflow_amalgamate_title
        room = plugin.body_maxlen - len(link) - (len(message.title) + 2 if shares_room else 0)
        if 0 < room < len(message.body) and plugin.overflow_mode == apprise.OverflowMode.TRUNCATE:
            return f"{message.body[: room - 1]}…{link}"
        return message.body + link

    def _notify(self, message: Message, body: str) -> bool:
        return bool(self._services.notify(body, message.title, message.tone, apprise.NotifyFormat.TEXT))


class Pager(Service):
    """One that holds a page open under each key. A key in its URL goes before ours."""

    keeps_pages = True

    def _send(self, message: Message) -> bool:
        if message.closes:
            return self._close(message)
        return self._open(message) if message.tone in ("failure", "warning") else True

    def _open(self, message: Message) -> bool:
        raise NotImplementedError

    def _close(self, message: Message) -> bool:
        raise NotImplementedError


class PagerDuty(Pager):
    def __init__(self, services: apprise.Apprise) -> None:
        super().__init__(services)
        self._prefix, self._click = (self._plugin.dedup or "workaudit")[:200], self._plugin.click

    def _open(self, message: Message) -> bool:
        self._plugin.details["message"], self._plugin.click = message.body, message.link or self._click
        return self._event("trigger", message)

    def _close(self, message: Message) -> bool:
        return self._event("resolve", message)

    def _event(self, action: str, message: Message) -> bool:
        self._plugin.action, self._plugin.dedup = action, f"{self._prefix}-{message.key}"
        return self._notify(message, message.body.partition("\n")[0])


class Opsgenie(Pager):
    def __init__(self, services: apprise.Apprise) -> None:
        super().__init__(services)
        self._prefix = (self._plugin.alias or "workaudit")[:200]
        # A second request under one alias would only be counted, and its responder never told.
        self._plugin.action, self._plugin.batch_size = "new", self._plugin.default_batch_size

    def _open(self, message: Message) -> bool:
        """An alert that is open keeps its first text, so what has changed goes in a note."""
        self._plugin.alias = f"{self._prefix}-{message.key}"
        return self._notify(message, self._fitted(message)) and (not message.is_update or self._post("notes", message))

    def _close(self, message: Message) -> bool:
        return self._post("close", message)

    def _post(self, action: str, message: Message) -> bool:
        """Apprise finds an alert only by what this process remembers of it."""
        plugin, alias = self._plugin, quote(f"{self._prefix}-{message.key}", safe="")
        return requests.post(
            f"{opsgenie.OPSGENIE_API_LOOKUP[plugin.region_name]}/{alias}/{action}",
            params={"identifierType": "alias"},
            json={"source": "workaudit", "note": f"{message.title}\n{self._fitted(message)}"},
            headers={"Authorization": f"GenieKey {plugin.apikey}"},
            timeout=plugin.request_timeout,
            verify=plugin.verify_certificate,
        ).ok


def service_at(url: str, number: int) -> Service:
    # Their warnings quote URLs and servers' replies.
    for library in map(logging.getLogger, ("apprise", "urllib3", "requests_oauthlib")):
        library.propagate, library.handlers = False, [logging.NullHandler()]
    services = apprise.Apprise(asset=apprise.AppriseAsset(app_id="workaudit", app_desc="workaudit"))
    if not services.add([url.strip()]):
        raise WorkauditError(
            f"Notification URL {number} is not one that Apprise can use. Write it as in slack://TOKEN/TOKEN/TOKEN, "
            "or jsons://HOST/PATH for a webhook. `apprise --details` lists the services."
        )
    pagers = {pagerduty.NotifyPagerDuty: PagerDuty, opsgenie.NotifyOpsgenie: Opsgenie}
    return pagers.get(type(services[0]), Service)(services)
