"""What the argument of `audit` or `watch` names: a config, an evidence folder, or rows to be read with no config."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import click

from workaudit.audit import drafts
from workaudit.audit.configured import audited_config
from workaudit.audit.run import audited
from workaudit.config import DEFAULT_PATH, Collector, Config, Mapped, read_config
from workaudit.config.collectors import COLLECTORS
from workaudit.config.document import Document
from workaudit.config.reading import validated
from workaudit.errors import WorkauditError
from workaudit.evidence.load import Loaded
from workaudit.evidence.mapped.load import When
from workaudit.evidence.snapshots import StatedCut
from workaudit.evidence.walk import holds_only_tables
from workaudit.warehouse import Location, Warehouse


def config_at(path: Path | None, source: str | None, tell: Callable[[str], None]) -> Config | Path:
    """An evidence folder needs none, and is returned as it is."""
    if path is None or (path.suffix.lower() in (".yml", ".yaml") and not path.is_dir()):
        if source:
            raise click.UsageError("--source goes with a file or folder. A config names its own sources.")
        return read_config(path or DEFAULT_PATH)
    if str(path).startswith(("postgres:/", "postgresql:/")):
        raise click.UsageError("For a table, run `workaudit init URL --table NAME`, and then `workaudit audit`.")
    if re.match(r"[\w+]{2,}:/", str(path)) and not path.exists():  # Not quoted, since it may hold a token.
        raise click.UsageError(
            "A URL is no PATH. A queue's goes after its kind or in workaudit.yml, a channel's after --notify."
        )
    if not (holds_only_tables(path) if path.is_dir() else path.exists() or path.suffix or "*" in str(path)):
        return path
    config, reading = drafts.without_doubt(path, source)
    tell(reading)
    return config


def config_to_watch(arguments: Sequence[str], source: str | None) -> Config:
    kinds = [*(kind for kind in COLLECTORS if kind != "sql"), "events"]
    if len(arguments) == 1 and arguments[0] in kinds and not Path(arguments[0]).exists():
        arguments = [*arguments, os.environ.get("WORKAUDIT_QUEUE_URL", "")]
    if len(arguments) > 1:
        if len(arguments) > 2 or arguments[0] not in kinds or not arguments[1]:
            raise click.UsageError(
                f"Give a PATH, or one of {', '.join(kinds)} and its URL. --notify goes before each other URL."
            )
        return _of_one_source(arguments[0], arguments[1], source)
    target = config_at(Path(arguments[0]) if arguments else None, source, lambda reading: click.echo(reading, err=True))
    if isinstance(target, Config):
        return target
    if not target.is_dir():
        raise WorkauditError(f"{target}: is not a folder")
    return validated(
        {"sources": {source or drafts.source_name(target): {"evidence": str(target.absolute())}}},
        Document(target.absolute()),
    )


def _of_one_source(kind: str, origin: str, source: str | None) -> Config:
    """It has the name that `collect` gives it, so that their history is one, and two servers' is not."""
    try:
        config = validated({"sources": {source or kind: {kind: origin}}}, Document(Path(kind)))
    except WorkauditError as error:
        raise click.UsageError(str(error).removeprefix(f"{kind}: ")) from None
    [one] = config.sources.values()
    name = source or _usual_name(kind, origin)
    plain = re.sub(r"[^\w.@-]+", "-", name).strip("-.")
    if isinstance(one, Collector):
        one = one.model_copy(update={"out": config.out / plain})
    return config.model_copy(update={"sources": {name: one}, "document": Document(Path(f"watch-{plain}"))})


def _usual_name(kind: str, origin: str) -> str:
    from workaudit.collect.kinds import KINDS

    if kind in KINDS:
        return KINDS[kind](origin).source
    if url := re.fullmatch(r"\w+://(?:.*@)?([^?@]*)(\?[^@]*)?", origin, re.DOTALL):
        return f"{kind}@{url[1].strip('/')}"
    return drafts.source_name(Path(origin))


def notify_urls(typed: Sequence[str], target: Config | Path) -> list[str]:
    """Those that are typed replace the config's."""
    return [*typed] or [url.get_secret_value() for url in (target.notify if isinstance(target, Config) else ())]


def notifying(
    typed: Sequence[str], location: Location, target: Config | Path, unsent: list[str]
) -> AbstractContextManager[Callable[[Warehouse, Loaded], None]]:
    if not (urls := notify_urls(typed, target)):
        return nullcontext(lambda *_: None)
    from workaudit.watch import once
    from workaudit.watch.settings import page_url

    page = page_url(target.watch.url) if isinstance(target, Config) and target.watch else None
    return once.notifying(urls, location, target, page, unsent)


def audit_of(
    location: Location,
    target: Config | Path,
    source: str | None,
    when: When,
    variables: Mapping[str, Any],
    on_step: Callable[[str], None],
) -> AbstractContextManager[tuple[Warehouse, Loaded]]:
    sources = {} if isinstance(target, Path) else target.sources
    if when.backfill_seconds and not any(isinstance(one, Mapped) for one in sources.values()):
        raise click.UsageError("--backfill needs an event log or a status table. Folders have their own cutoffs.")
    if isinstance(target, Path):
        return audited(location, target, StatedCut(when.cutoff, source), variables, on_step)
    uncollected = {}
    for name in (name for name, one in sources.items() if isinstance(one, Collector)):
        from workaudit.collect.configured import collect_source

        on_step(f"Collecting {name}")
        try:
            collect_source(target, name)
        except WorkauditError as error:
            uncollected[name] = error
    return audited_config(location, target, uncollected=uncollected, when=when, variables=variables, on_step=on_step)
