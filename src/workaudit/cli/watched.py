"""What the arguments of `watch` name, as a config."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import click

from workaudit.audit import drafts
from workaudit.cli.targets import config_at
from workaudit.config import Collector, Config
from workaudit.config.collectors import COLLECTORS
from workaudit.config.document import Document
from workaudit.config.reading import validated
from workaudit.errors import WorkauditError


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
