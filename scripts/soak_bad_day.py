"""A bad day on Celery, under `workaudit watch`. Each planted loss must be told once, and no healthy job be a finding.

The day has a rolling deploy that adds the recorder, restarts of the store, the broker and watch, a second replica, a
killed worker and a purge. Each process has a temporary folder of its own.
"""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

import local_servers
from live_queues.base import wait_for
from recorded_queues.application import Application
from watcher import Watcher, watcher
from webhook import Webhook, webhook


class Server(ExitStack):
    """A Redis that keeps its data through a restart."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir()
        self._folder, self._port = folder, local_servers.free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"
        self.restart(0)

    def restart(self, seconds: float) -> None:
        self.close()
        time.sleep(seconds)
        durable = ("--dir", str(self._folder), "--appendonly", "yes", "--appendfsync", "always")
        self.enter_context(local_servers.redis(*durable, port=self._port))


class Day:
    def __init__(self, stack: ExitStack, home: Path, hook: Webhook, warehouse: str) -> None:
        self._stack, self._home, self._hook, self._warehouse = stack, home, hook, warehouse
        self._broker, self._store = (stack.enter_context(Server(home / name)) for name in ("broker", "store"))
        self._watches: list[Watcher] = []
        self.planted: list[str] = []
        self.published = 0

    def _host(self, name: str, *, is_recorded: bool = True) -> Application:
        """With no store given, it writes to a folder that nothing reads."""
        app = Application("celery", self._broker.url, self._home / name, self._store.url if is_recorded else None)
        return self._stack.enter_context(app)

    def _worker(self, name: str, *options: str, is_recorded: bool = True) -> Application:
        host = self._host(name, is_recorded=is_recorded)
        host.start_worker("--hostname", f"celery@{name}", "--concurrency", "2", "--loglevel", "info", *options)
        wait_for(lambda: " ready." in (host.home / "worker.log").read_text())
        return host

    def _watch(self) -> None:
        (folder := self._home / f"watch-{len(self._watches)}").mkdir()
        os.environ.update(TMPDIR=str(folder), XDG_CACHE_HOME=str(folder))
        source = ("events", self._store.url, "--broker", self._broker.url, "--source", "shop")
        options = ("--warehouse", self._warehouse, "--every=5s", "--notify", self._hook.url)
        self._watches.append(self._stack.enter_context(watcher(folder, *source, *options)))

    def _cycles(self, count: int = 3) -> None:
        next(watch for watch in self._watches if watch.process.poll() is None).wait_for_cycles(count)

    @contextmanager
    def _load(self, *producers: Application) -> Iterator[None]:
        def publish() -> None:
            while not stop.wait(0.2):
                for producer in producers:
                    self.published += 1
                    producer.publish("ok" if self.published % 10 else "flaky")

        stop, thread = threading.Event(), threading.Thread(target=publish)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _plant(self, *ids: str) -> None:
        self.planted += ids
        wait_for(lambda: all(self.times_told(work_id) for work_id in ids), seconds=600)

    def times_told(self, work_id: str) -> int:
        return sum(work_id in message["message"] for message in self._hook.received)

    def play(self, say: Callable[[str], None]) -> None:
        web, old_web = self._host("web"), self._host("old-web", is_recorded=False)
        old = self._worker("old", is_recorded=False)
        self._watch()
        self._cycles(1)
        say("A rolling deploy adds the recorder.")
        with self._load(web, old_web):
            self._cycles(2)
            self._worker("new")
            self._cycles()
            old.stop_workers()
        with self._load(web):
            self._cycles()
            say("A second replica starts, and a worker is killed.")
            self._watch()
            doomed = self._worker("doomed", "--queues", "slow")
            killed = doomed.hold(self._host("cron").publish("long", queue="slow"))
            doomed.kill_workers()
            self._plant(killed)
            say("The store is down for 9 seconds.")
            self._store.restart(9)
            self._cycles()
            say("The leading watch is killed.")
            os.killpg(self._watches[0].process.pid, signal.SIGKILL)
            self._watches[0].process.wait()
            self._cycles()
        say("The broker restarts, and a queue is purged.")
        self._cycles(1)
        waiting = [web.publish(queue="idle") for _ in range(3)]
        self._broker.restart(5)
        with self._load(web):
            self._cycles()
        web.call("purge", queue="idle")
        self._plant(*waiting)
        say("Watch restarts on a new host.")
        self._watches[1].process.terminate()
        self._watches[1].process.wait()
        self._watch()
        with self._load(web):
            self._cycles()


def main() -> int:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="workaudit-soak-")))
        warehouse = (
            f"postgresql://postgres@127.0.0.1:{stack.enter_context(local_servers.postgres('fsync=off'))}/postgres"
        )
        hook = stack.enter_context(webhook())
        day = Day(stack, home, hook, warehouse)

        def say(step: str) -> None:
            print(*(f"  {title}" for title in hook.titles[shown[0] :]), step, sep="\n", flush=True)
            shown[0] = len(hook.titles)

        shown = [0]
        day.play(say)
        say(f"{day.published:,} jobs were published.")
        with psycopg.connect(warehouse) as db:
            query = "select work_id, verdict, reason from workaudit.workaudit__incidents where confirmed_at is not null"
            incidents = db.execute(query).fetchall()
    outages = [work_id for work_id, *_ in incidents if work_id.startswith("outage:")]
    # On a slow machine the day outlasts the deploy's notice, which then becomes an incident.
    notices = [work_id for work_id, *_ in incidents if work_id.startswith("unrecorded:")][:1]
    faults = [f"{row} is healthy." for row in incidents if row[0] not in (*day.planted, *outages, *notices)]
    faults += [
        f"{one} was told {times} times." for one in (*day.planted, *outages) if (times := day.times_told(one)) != 1
    ]
    faults += [f"The outage is {len(outages)} incidents."] * (len(outages) != 1)
    print(
        "\n".join(faults)
        or f"{len(day.planted)} losses and one outage were each told once, and nothing else was found."
    )
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
