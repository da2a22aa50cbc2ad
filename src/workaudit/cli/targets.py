"""What the argument of `audit` or `watch` names: a config, an evidence folder, or rows to be read with no config."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workaudit.audit.run import audited
from workaudit.errors import WorkauditError
from workaudit.evidence.load import Loaded
from workaudit.evidence.snapshots import StatedCut, When
from workaudit.evidence.walk import holds_only_tables
from workaudit.warehouse import Location, Warehouse

if TYPE_CHECKING:  # A folder needs no config, whose models are slow to import.
    from workaudit.config import Config


def config_at(path: Path | None, source: str | None, tell: Callable[[str], None]) -> "Config | Path":
    """An evidence folder needs none, and is returned as it is."""
    if path is None or (path.suffix.lower() in (".yml", ".yaml") and not path.is_dir()):
        if source:
            raise click.UsageError("--source goes with a file or folder. A config names its own sources.")
        from workaudit.config import DEFAULT_PATH, read_config

        return read_config(path or DEFAULT_PATH)
    if str(path).startswith(("postgres:/", "postgresql:/")):
        raise click.UsageError("For a table, run `workaudit init URL --table NAME`, and then `workaudit audit`.")
    if re.match(r"[\w+]{2,}:/", str(path)) and not path.exists():  # Not quoted, since it may hold a token.
        raise click.UsageError(
            "A URL is no PATH. A queue's goes after its kind or in workaudit.yml, a channel's after --notify."
        )
    if not (holds_only_tables(path) if path.is_dir() else path.exists() or path.suffix or "*" in str(path)):
        return path
    from workaudit.audit import drafts

    config, reading = drafts.without_doubt(path, source)
    tell(reading)
    return config


def notify_urls(typed: Sequence[str], target: "Config | Path") -> list[str]:
    """Those that are typed replace the config's."""
    return [*typed] or [url.get_secret_value() for url in (() if isinstance(target, Path) else target.notify)]


def notifying(
    typed: Sequence[str], location: Location, target: "Config | Path", unsent: list[str]
) -> AbstractContextManager[Callable[[Warehouse, Loaded], None]]:
    if not (urls := notify_urls(typed, target)):
        return nullcontext(lambda *_: None)
    from workaudit.watch import once
    from workaudit.watch.settings import page_url

    page = page_url(target.watch.url) if not isinstance(target, Path) and target.watch else None
    return once.notifying(urls, location, target, page, unsent)


def audit_of(
    location: Location,
    target: "Config | Path",
    source: str | None,
    when: When,
    variables: Mapping[str, Any],
    on_step: Callable[[str], None],
) -> AbstractContextManager[tuple[Warehouse, Loaded]]:
    if isinstance(target, Path) and not when.backfill_seconds:
        return audited(location, target, StatedCut(when.cutoff, source), variables, on_step)
    from workaudit.audit.configured import audited_config
    from workaudit.config import Collector, Mapped

    if isinstance(target, Path) or (
        when.backfill_seconds and not any(isinstance(one, Mapped) for one in target.sources.values())
    ):
        raise click.UsageError("--backfill needs an event log or a status table. Folders have their own cutoffs.")
    uncollected = {}
    for name in (name for name, one in target.sources.items() if isinstance(one, Collector)):
        from workaudit.collect.configured import collect_source

        on_step(f"Collecting {name}")
        try:
            collect_source(target, name)
        except WorkauditError as error:
            uncollected[name] = error
    return audited_config(location, target, uncollected=uncollected, when=when, variables=variables, on_step=on_step)
