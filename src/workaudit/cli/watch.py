"""`workaudit watch`."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from workaudit.cli.options import seconds, with_warehouse
from workaudit.cli.settings import notify_option, vars_option
from workaudit.watch.settings import EVERY_SECONDS, HOST, PORT, TIMEOUT_SECONDS, Address, Settings, page_url

if TYPE_CHECKING:
    from workaudit.warehouse import Location
    from workaudit.watch.loop import Watch


@click.command()
@click.argument("kind_and_url", metavar="[KIND URL | PATH]", nargs=-1)
@click.option("--source", help="With KIND or a file: the name of the system observed.")
@click.option(
    "--broker",
    "broker_url",
    metavar="URL",
    help="With events: the queue, to see purges.  [env var: WORKAUDIT_BROKER_URL]",
)
@notify_option
@click.option("--every", metavar="SPAN", callback=seconds, help=f"Between two audits.  [default: {EVERY_SECONDS}s]")
@click.option("--listen", metavar="[HOST:]PORT|off", help=f"For the page and /metrics.  [default: {HOST}:{PORT}]")
@click.option("--url", "public", metavar="URL", help="Where people reach the page. Messages link to it.")
@click.option(
    "--user-header", metavar="NAME", help="Let people decide from the page, as your proxy names them in this."
)
@click.option("--keep", metavar="SPAN", callback=seconds, help="How long each cycle's record is kept.  [default: 1d]")
@click.option(
    "--timeout",
    metavar="SPAN",
    callback=seconds,
    help=f"When a source that does not answer is an incident.  [default: {TIMEOUT_SECONDS}s]",
)
@vars_option
@with_warehouse
def watch(
    kind_and_url: tuple[str, ...],
    source: str | None,
    broker_url: str | None,
    notify_url: tuple[str, ...],
    public: str | None,
    variables: dict[str, Any],
    location: "Location",
    **typed: Any,
) -> int:
    """Audit again and again. Send one message for each incident, and serve a live page and metrics.

    KIND is rq, celery, pgqueuer, procrastinate or guard, or events for a recorder's store. PATH is anything that
    `workaudit audit` takes. With neither it is workaudit.yml.
    """
    from pydantic import SecretStr

    from workaudit.cli.targets import notify_urls
    from workaudit.cli.watched import config_to_watch
    from workaudit.watch.access import TOKEN_VARIABLE
    from workaudit.watch.loop import Watch

    config = config_to_watch(kind_and_url, source)
    is_of_a_store = len(kind_and_url) == 2 and kind_and_url[0] == "events"
    if broker_url and not is_of_a_store:
        raise click.UsageError("--broker goes with `watch events STORE`. In a config, give the source a `broker:`.")
    if is_of_a_store and (broker := broker_url or os.environ.get("WORKAUDIT_BROKER_URL")):
        sources = {name: one.model_copy(update={"broker": SecretStr(broker)}) for name, one in config.sources.items()}
        config = config.model_copy(update={"sources": sources})
    layers = (config.watch.model_dump() if config.watch else {}), typed | {"url": public}
    stated = {name: value for layer in layers for name, value in layer.items() if value is not None}
    if "listen" in stated:
        stated["listen"] = Address.parse(stated["listen"])
    stated["url"], stated["token"] = page_url(stated.get("url")), os.environ.get(TOKEN_VARIABLE)
    watcher = Watch(location, config, Settings(**stated, notify=notify_urls(notify_url, config)), variables)
    with in_the_foreground(watcher):
        watcher.run()
    if watcher.is_reading:  # Python would end that thread inside DuckDB, which aborts the process.
        os._exit(0)
    return 0


@contextmanager
def in_the_foreground(watcher: "Watch") -> Iterator[None]:
    """Start it, log to standard error, and end the block without an error on Ctrl-C or SIGTERM."""

    def stop(*_: object) -> None:
        watcher.stop.set()  # A library may swallow the exception.
        raise KeyboardInterrupt

    def unless_stopping(ignored: "sys.UnraisableHookArgs") -> None:
        if ignored.exc_type is not KeyboardInterrupt:  # As when the signal lands in a finalizer.
            usual_hook(ignored)

    usual_hook, sys.unraisablehook = sys.unraisablehook, unless_stopping
    log, handler = logging.getLogger("workaudit"), logging.StreamHandler(sys.stderr)
    handler.formatter = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    handler.formatter.converter = time.gmtime
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # Running dbt gives the root logger a handler too.
    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with suppress(KeyboardInterrupt), watcher.started():
            yield
        log.info("Stopped.")
    finally:
        for number, usual in before.items():
            signal.signal(number, usual)
        sys.unraisablehook = usual_hook
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        log.propagate = True
