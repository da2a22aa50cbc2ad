"""Collect, audit and publish, again and again."""

import gc
import logging
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from workaudit import passwords
from workaudit.audit.configured import audited_config, variables_of
from workaudit.audit.fetching import trims_due
from workaudit.config import Config
from workaudit.errors import WorkauditError, is_interrupt
from workaudit.text import duration, printable
from workaudit.views import words
from workaudit.views.report.live import LivePage
from workaudit.warehouse import Location, duck, open_warehouse
from workaudit.watch import metrics, news, retention, server
from workaudit.watch.access import Access
from workaudit.watch.health import Health
from workaudit.watch.home import Home
from workaudit.watch.lull import Lull
from workaudit.watch.notifier import Notifier
from workaudit.watch.places import Places
from workaudit.watch.readers import Readers
from workaudit.watch.settings import Address, Settings
from workaudit.watch.state import Incidents, State

# Other commands and the page's look-ups get the warehouse between two cycles, however slow those are.
LEAST_PAUSE_SECONDS = 0.3
# Enough for the two cuts that a queue's first reading takes.
FIRST_PATIENCE_SECONDS = 10
# A leader that has not been heard for a cycle, and at least this long, is replaced.
LEAST_LEASE_SECONDS = 10
QUICK_AUDIT_CPU_SECONDS = 2
log = logging.getLogger("workaudit.watch")


class Watch:
    def __init__(self, location: Location, config: Config, settings: Settings, variables: Mapping[str, Any]) -> None:
        self._location, self._settings, self._variables = location, settings, variables
        self._home = Home(location, config, lease=max(settings.every, LEAST_LEASE_SECONDS))
        # The terms in which it last ended a cycle, and last took over.
        self._term: int | None = None
        self._taken_over: int | None = None
        self._reached_at = time.monotonic()
        self._lull: Lull | None = None
        self._was_quick = False
        self._config = retention.with_own_folders(config, self._home.folder)
        self._keep = settings.keep or retention.usual_keep(config)
        labels = variables_of(config, variables).get("workaudit_labels", [])
        self._readers = Readers(self._config, labels, self._home.folder / "scratch", settings.timeout)
        self._access = Access(settings.token, settings.user_header)
        self._page = LivePage(location, max(3 * settings.every, 60), may_decide=self._access.is_on)
        self._turn = self._page.turn
        self.health = Health(settings.every)
        self.address: Address | None = None
        self.stop = threading.Event()

    @contextmanager
    def started(self) -> Iterator[None]:
        """Serve, send, and lead the job or stand by. Whatever is wrong with the options is raised here."""
        settings, home = self._settings, self._home
        with ExitStack() as stack:
            stack.callback(home.close)
            if not (home.lock_folder(wait=2) or home.shared):
                raise WorkauditError("Another watch, or an audit with --notify, is running on these sources.")
            self._notifier = Notifier(settings.notify, home, settings.url, logs=True)
            stack.callback(self._clear_scratch)
            if not self._location.is_target:
                stack.enter_context(duck.watching(self._location.file))
            if settings.listen:
                listener = stack.enter_context(server.bound(settings.listen))
                self.address = replace(settings.listen, port=listener.getsockname()[1])
                registry = metrics.registry_of(self.health, self._notifier, self._problems)
                app = server.application(
                    self._page, registry, self._unhealthy, self.address, settings.url, self._access
                )
                stack.enter_context(server.serving(app, listener))
            self._greet()
            self._claim()
            stack.enter_context(self._notifier.sending())
            stack.callback(self._readers.finish, 2)
            (eye := threading.Thread(target=self._keep_an_eye, name="health", daemon=True)).start()
            stack.callback(eye.join, 2)
            stack.callback(self.stop.set)
            yield

    @property
    def is_reading(self) -> bool:
        return self._readers.are_busy

    def run(self) -> None:
        """Until `stop` is set."""
        while not self.stop.is_set():
            began = time.monotonic()
            self.cycle(may_rest=True)
            gc.collect()
            if self.health.cycles == 1:
                # What has been imported stays, and each cycle's collection need not walk it again.
                gc.freeze()
            time.sleep(LEAST_PAUSE_SECONDS)
            self._pause_until(began + self._settings.every)

    def _pause_until(self, due: float) -> None:
        """Not `stop.wait`, which holds a lock that a signal's handler, on this thread, needs to set it."""
        while not self.stop.is_set() and self._home.term in (None, self._term) and (left := due - time.monotonic()) > 0:
            if self._page.wants_audit.wait(min(left, 0.2)):
                break
        self._page.wants_audit.clear()

    def cycle(self, *, may_rest: bool = False) -> None:
        health, began, term = self.health, time.monotonic(), self._home.term
        if term is None:
            self._stand_by()
            return
        try:
            if term != self._taken_over:
                self._take_over(term)
            failures = self._audit(is_first=term != self._term, may_rest=may_rest)
        except Exception as error:  # Whatever broke may be well again by the next cycle.
            if is_interrupt(error) or self.stop.is_set():
                raise KeyboardInterrupt from None
            failures = {"audit": news.failed_audit(error)}
            health.failed_cycles += 1
        health.failures, health.ended_at, self._term = failures, time.monotonic(), term
        health.cycle_seconds = health.ended_at - began
        health.cycles += 1
        self._publish_problems()

    def _take_over(self, term: int) -> None:
        self.health.failures, self.health.cycle_seconds = {}, None
        self._retention = retention.Retention(self._config, self._home, self._keep)
        self._places = Places(self._config, self._home)
        if self._taken_over is None:
            self._retention.clear_unfinished()
            self._clear_scratch()
        self._taken_over = term

    def _clear_scratch(self) -> None:
        if self._home.lock_folder():
            shutil.rmtree(self._home.folder / "scratch", ignore_errors=True)

    def _stand_by(self) -> None:
        health = self.health
        if health.is_standby:
            self._readers.forget()
            # The leader reports what is wrong with the warehouse. A page that is not refreshed says that it is old.
            with suppress(Exception), self._turn, open_warehouse(self._location, read_only=True) as read:
                self._page.refresh(read)
        elif self._taken_over is not None:  # Cuts of a queue wait on the disk until the warehouse is back.
            self._readers.read(self._settings.every / 2)
        health.failures, health.ended_at = {}, time.monotonic()

    def _audit(self, is_first: bool, may_rest: bool) -> dict[str, news.Problem]:
        began = time.monotonic()
        found = self._readers.read(max(self._settings.every / 2, FIRST_PATIENCE_SECONDS * is_first))
        lull, self._lull = self._lull, None
        if may_rest and not is_first and lull and lull.goes_on(found.outlines):
            self._lull = lull
            return {}
        cuts = {name: paths for name, paths in self._retention.cuts().items() if name not in found.unread}
        audit = audited_config(
            self._location,
            self._config,
            uncollected=found.unread,
            fetched=found.fetched,
            variables=self._variables,
            was_quick=self._was_quick,
        )
        spent = time.process_time()
        with self._turn, audit as (warehouse, loaded):
            self._was_quick = time.process_time() - spent < QUICK_AUDIT_CPU_SECONDS
            incidents = Incidents(warehouse, has_calls=loaded.has_calls)
            state = incidents.state(None if is_first else self.health.state)
            self._notifier.audited(state, incidents, found.starting)
            if self._settings.listen:
                self._page.refresh(warehouse, incidents.statuses)
            self._log_changes(state)
            self.health.state, self.health.audited_at = state, time.time()
            for name, trim in trims_due(warehouse, found.fetched).items():
                self._readers.trim(name, trim)
            self._places.keep(found.fetched)
            try:
                self._retention.drop_cuts(warehouse, cuts)
                self._retention.trim_history(warehouse)
            except (WorkauditError, OSError) as error:
                return {"cleaning": news.failed_audit(error, "Cleaning up fails")}
        self._lull = Lull(state, found.outlines, began, self._settings.every)
        return {}

    def _keep_an_eye(self) -> None:
        """A cycle that hangs, a channel that fails or a leader that has gone is not the loop's to notice."""
        while not self.stop.wait(1):
            self._claim()
            self._publish_problems()

    def _claim(self) -> None:
        health, was_standby = self.health, self.health.is_standby
        try:
            health.is_standby, health.cut_off = not self._home.claim(), None
        except (WorkauditError, OSError) as error:
            health.is_standby, health.cut_off = False, news.cut_off(error)
            # A restart of the warehouse wakes nobody.
            if time.monotonic() - self._reached_at > LEAST_LEASE_SECONDS:
                self._notifier.is_cut_off(health.cut_off)
            return
        self._reached_at = time.monotonic()
        self._notifier.is_cut_off(None)
        if health.is_standby != was_standby:
            log.info("Standing by, since another process leads." if health.is_standby else "Taking over.")

    def _publish_problems(self) -> None:
        # Before the first cycle has ended, it is not known whether an earlier leader's problems are over.
        if self._term == self._home.term or "cycle" in self.health.problems:
            self._notifier.has(lambda: self.health.problems)
        self._page.set_problems(self._problems(), self._readers.late())

    def _problems(self) -> list[str]:
        found = [self.health.cut_off, *(self.health.problems | self._notifier.problems).values()]
        return [printable(problem) for problem in found if problem]

    def _unhealthy(self) -> list[str]:
        """A standby is ready, or a rolling update would never stop the leader."""
        return self._problems() or (
            [] if self.health.cycles or self.health.is_standby else ["Waiting for the first audit."]
        )

    def _greet(self) -> None:
        sources, every = printable(", ".join(self._config.sources)), duration(self._settings.every)
        log.info(
            "Watching %s every %s. Each cycle's record is kept for %s.",
            passwords.hidden(sources),
            every,
            duration(self._keep),
        )
        if self.address:
            log.info("The page is at http://%s/, beside /metrics, /healthz and /livez.", self.address)
        names = [channel.name for channel in self._notifier.channels]
        log.info("Messages go to %s.", " and ".join(names))

    def _log_changes(self, state: State) -> None:
        """A busy queue is often pending for a cycle, which is no news."""
        before = {row["source"]: row["status"] for row in self.health.state.sources} if self.health.state else {}
        for row in state.sources:
            if words.EXIT_CODES[row["status"]] != words.EXIT_CODES.get(before.get(row["source"], "")):
                log.info("%s is %s.", printable(row["source"]), row["status"])
