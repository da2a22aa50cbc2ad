"""Where messages go. Each channel remembers what it was told, and what is still to be sent."""

import hashlib
import logging
import secrets
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from workaudit.errors import WorkauditError
from workaudit.views.words import counted, instant
from workaudit.watch.home import Folder
from workaudit.watch.news import Problem
from workaudit.watch.telling import Message, Name, News, Told, tell

# Past the first, only the last word on each concern waits.
MANY_UNSENT, MOST_UNSENT = 50, 1000
RETRY_SECONDS, LONGEST_RETRY_SECONDS = 2, 60
# So many failures in a row say that the channel is down. So many of one message let the next on its concern pass.
TRIES = 3
# On a message that a channel refuses while it takes others.
GIVE_UP_AFTER = timedelta(days=1)
log = logging.getLogger("workaudit.watch")


class _Unsent(msgspec.Struct, eq=False):
    message: Message
    written_at: datetime
    is_late: bool = False
    failures: int = 0


class _Memory(msgspec.Struct):
    told: dict[str, list[Told]] = {}
    unsent: list[_Unsent] = []
    # Part of each key, so that two jobs on one pager, such as staging and production, close only their own pages.
    salt: str = ""


class Channel:
    def __init__(
        self, name: str, send: Callable[[Message], bool], home: Folder, file: str | None, may_digest: bool = True
    ) -> None:
        self.name, self._send, self._home, self._file, self._may_digest = name, send, home, file, may_digest
        self._memory, self._saved = _Memory(), b""
        self._term: int | None = None
        self._lock, self._sending = threading.Lock(), threading.Lock()
        self.has_news = threading.Event()

    @property
    def unsent(self) -> list[_Unsent]:
        return list(self._memory.unsent) if self._term == self._home.term else []

    @property
    def problem(self) -> Problem | None:
        if not (late := [one for one in self.unsent if one.is_late]):
            return None
        detail = f"{counted(len(late), 'message')} waiting since {instant(late[0].written_at)}. It is tried again."
        return Problem(f"Messages do not reach {self.name}", detail)

    def recall(self) -> set[Name]:
        """Catch up with what is stored, and name the concerns that are open."""
        with self._lock:
            self._may_speak()
            return {told.name for kind in self._memory.told.values() for told in kind if not told.is_over}

    def hear(self, news: News) -> None:
        """Only one thread at a time may bring news of one kind."""
        with self._lock:
            if not self._may_speak():
                return
            memory, now = self._memory, datetime.now(UTC)
        told, messages = tell(memory.told.get(news.kind, []), news, now, may_digest=self._may_digest)
        with self._lock:
            if told or news.kind in memory.told:
                memory.told[news.kind] = told
                memory.salt = memory.salt or secrets.token_hex(4)
            memory.unsent += (_Unsent(message, now) for message in messages)
            if len(memory.unsent) > MANY_UNSENT:
                last = {one.message.key: one for one in memory.unsent}
                memory.unsent = [one for one in memory.unsent if one is last[one.message.key]][-MOST_UNSENT:]
            self._save()
        if messages:
            self.has_news.set()

    def flush(self) -> bool:
        """Send in order. One that fails holds up no other concern's, since the channel may refuse that one alone."""
        with self._sending:
            failed: list[_Unsent] = []
            in_a_row = 0
            while in_a_row < TRIES and (due := self._due(failed)):
                one = min(due, key=lambda one: one.failures) if in_a_row else due[0]
                is_sent = self._deliver(one)
                with self._lock:
                    if is_sent:
                        in_a_row, long_ago = 0, datetime.now(UTC) - GIVE_UP_AFTER
                        refused = [other for other in failed if other.failures >= TRIES]
                        done = [
                            one,
                            *(r for r in refused if r.message.key == one.message.key or r.written_at < long_ago),
                        ]
                        self._memory.unsent = [other for other in self._memory.unsent if other not in done]
                    else:
                        in_a_row, one.failures = in_a_row + 1, one.failures + 1
                        failed.append(one)
                        for other in self._memory.unsent:
                            other.is_late |= in_a_row == TRIES or other.message.key == one.message.key
                    self._save()
            return not self.unsent

    def _due(self, failed: Iterable[_Unsent]) -> list[_Unsent]:
        """The next message of each concern."""
        with self._lock:
            passed = {one for one in failed if one.failures >= TRIES}
            waiting = [one for one in self._memory.unsent if one not in passed] if self._may_speak() else []
        first = {one.message.key: one for one in reversed(waiting)}
        return [one for one in waiting if one is first[one.message.key] and one not in failed]

    def _deliver(self, one: _Unsent) -> bool:
        """What has failed before goes without its text, in case that is what the channel refuses."""
        key = one.message.key or hashlib.sha256(one.message.title.encode()).hexdigest()[:20]
        message = replace(one.message, key=f"{self._memory.salt}-{key}")
        note = f"\nWritten {instant(one.written_at)}, when this channel could not be reached." * one.is_late
        if self._send(replace(message, body=message.body + note)):
            return True
        title = message.title.encode("ascii", "replace").decode()[:100]
        bare = replace(message, title=title, body="The rest was refused here. It is in the log of workaudit.", link="")
        return bool(one.failures) and self._send(bare)

    def keep_sending(self, stop: threading.Event) -> None:
        """Whoever sets `stop` must also set `has_news`."""
        pause = RETRY_SECONDS
        while not stop.is_set():
            is_done = self.flush()
            self.has_news.wait(1 if is_done else pause)
            self.has_news.clear()
            pause = RETRY_SECONDS if is_done else min(2 * pause, LONGEST_RETRY_SECONDS)

    def _may_speak(self) -> bool:
        """Another process may have spoken since this one last could."""
        if (term := self._home.term) != self._term:
            try:
                stored = self._home.load(self._file, _Memory) if self._file and term is not None else None
            except (OSError, WorkauditError):  # It is better to say things again than to say nothing.
                stored = None
            self._memory, self._term = stored or _Memory(), term
            self._saved = msgspec.json.encode(self._memory)
        return term is not None and term == self._home.term

    def _save(self) -> None:
        # On a full disk it goes on from memory, and saves once it can.
        state = msgspec.json.encode(self._memory)
        if self._file and state != self._saved and self._term is not None and self._term == self._home.term:
            with suppress(OSError, WorkauditError):
                self._home.save(self._file, state)
                self._saved = state


def to_the_log(home: Folder) -> Channel:
    def write(message: Message) -> bool:
        log.info("%s", "\n    ".join(filter(None, [message.title, *message.body.split("\n"), message.link])))
        return True

    return Channel("the log", write, home, None)


def at_url(url: str, number: int, home: Folder) -> Channel:
    from workaudit.watch.services import service_at

    service, file = service_at(url, number), f"told-{hashlib.sha256(url.strip().encode()).hexdigest()[:16]}.json"
    return Channel(f"channel {number} ({service.name})", service.send, home, file, not service.keeps_pages)
