"""The messages of a single audit, for cron. It shares what it remembers with a watch of the same job."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from workaudit.config import Config
from workaudit.errors import WorkauditError, is_interrupt
from workaudit.evidence.load import Loaded
from workaudit.warehouse import Location, Warehouse
from workaudit.watch import news
from workaudit.watch.home import Home
from workaudit.watch.notifier import Notifier
from workaudit.watch.state import Incidents


@contextmanager
def notifying(
    urls: Sequence[str], location: Location, job: Config | Path, page: str | None, unsent: list[str]
) -> Iterator[Callable[[Warehouse, Loaded], None]]:
    """Yield what to call with the audit's result. A block that fails is news too. `unsent` gains what went wrong."""
    cut_off: news.Problem | None = None

    def speaks() -> bool:
        """Not while a watch of this job is running, or another audit of it."""
        nonlocal cut_off
        try:
            cut_off = None
            return home.claim()
        except WorkauditError as error:
            cut_off = news.cut_off(error)
            return False

    def audited(warehouse: Warehouse, loaded: Loaded) -> None:
        if speaks():
            incidents = Incidents(warehouse, has_calls=loaded.has_calls)
            notifier.audited(incidents.state(), incidents)
            notifier.has(dict)

    with closing(Home(location, job)) as home:
        notifier = Notifier(urls, home, page)
        try:
            yield audited
        except Exception as error:
            if not is_interrupt(error) and speaks():
                notifier.has({"audit": news.failed_audit(error)}.copy)
            raise
        finally:
            if home.lock_folder():
                notifier.is_cut_off(cut_off)
                notifier.flush()
                unsent += map(str, filter(None, [cut_off, *notifier.problems.values()]))
