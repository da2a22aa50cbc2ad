"""Bring each audit's news, and the job's own problems, to every channel."""

import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from workaudit.watch import channels, news
from workaudit.watch.channels import Channel
from workaudit.watch.home import Folder
from workaudit.watch.news import Problem
from workaudit.watch.state import Incidents, State

LAST_MESSAGES_SECONDS = 10


class Notifier:
    def __init__(self, urls: Sequence[str], home: Folder, page: str | None, *, logs: bool = False) -> None:
        def remembering_in(place: Folder) -> list[Channel]:
            named = [channels.at_url(url, number, place) for number, url in enumerate(dict.fromkeys(urls), 1)]
            return named + [channels.to_the_log(place)] * logs

        self.channels = remembering_in(home)
        # With the warehouse out of reach no process leads, so each one says that for itself.
        self._own = remembering_in(Folder(home.folder / "own"))
        self._page = page
        self._lock = threading.Lock()

    @property
    def problems(self) -> dict[str, Problem]:
        return {channel.name: problem for channel in self._own + self.channels if (problem := channel.problem)}

    @property
    def unsent(self) -> int:
        return sum(len(channel.unsent) for channel in self._own + self.channels if channel.problem)

    def audited(self, state: State, incidents: Incidents, starting: Collection[str] = ()) -> None:
        for channel in self.channels:
            for one in news.of_audit(state, incidents, self._page, starting, channel.recall()):
                channel.hear(one)

    def has(self, current: Callable[[], Mapping[str, Problem]]) -> None:
        """All of the job's problems, asked for in turn so that no thread brings older news."""
        with self._lock:
            for channel in self.channels:
                channel.recall()
            problems, unreachable = current(), self.problems
            for channel in self.channels:
                # Each also hears when another cannot be reached.
                others = {name: problem for name, problem in unreachable.items() if name != channel.name}
                channel.hear(news.of_problems("job", {**problems, **others}, socket.gethostname()))

    def is_cut_off(self, problem: Problem | None) -> None:
        for channel in self._own:
            channel.hear(news.of_problems("job", {"warehouse": problem} if problem else {}, socket.gethostname()))

    def flush(self) -> None:
        for channel in self._own + self.channels:
            channel.flush()

    @contextmanager
    def sending(self) -> Iterator[None]:
        """In a thread for each channel, so that a slow one holds up nothing else."""
        stop, every = threading.Event(), self._own + self.channels

        def send(channel: Channel) -> None:
            channel.keep_sending(stop)
            if not channel.problem:
                channel.flush()

        threads = [threading.Thread(target=send, args=[channel], daemon=True) for channel in every]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for channel in every:
                channel.has_news.set()
            deadline = time.monotonic() + LAST_MESSAGES_SECONDS
            for thread in threads:
                thread.join(max(0, deadline - time.monotonic()))
