"""The usual names of columns, events and statuses. They stand in the dbt project's macros, and are read from there."""

import functools
import json
import re
from collections.abc import Iterable
from typing import Any, Literal

import jinja2

from workaudit.packaged import PROJECT_DIR

Kind = Literal["events", "jobs", "accepted"]
WORD_COLUMN = {"events": "event", "jobs": "status"}


@functools.cache
def _returned(file: str, macro: str) -> Any:
    template = jinja2.Environment(extensions=["jinja2.ext.do"]).from_string((PROJECT_DIR / "macros" / file).read_text())
    return json.loads(getattr(template.make_module({"return": json.dumps}), macro)())


def required(kind: Kind) -> list[str]:
    return list(_returned("sources/spellings.sql", "required_columns")[kind])


def columns(kind: Kind) -> dict[str, list[str]]:
    """Each of our columns, the required first, with its other spellings."""
    usual: dict[str, list[str]] = _returned("sources/spellings.sql", "usual_columns")[kind]
    return {name: usual[name] for name in required(kind)} | usual


def words(kind: Kind) -> dict[str, list[str]]:
    """Each thing that an event or a status can mean, with its other spellings."""
    return {**_returned("sources/spellings.sql", "usual_words")[kind], **_returned("outcomes.sql", "usual_outcomes")}


def _plain(word: str) -> str:
    return re.sub(r"^cancell?ed_by_.*", "cancelled", re.sub(r"[ .-]", "_", word.strip().lower()))


def _spellings(word: str) -> set[str]:
    return {_plain(word), re.sub("^(job|task)_", "", _plain(word))}


def meaning(kind: Kind, word: str) -> str | None:
    return next((name for name, others in words(kind).items() if _spellings(word) & {name, *others}), None)


def meanings(kind: Kind, found: Iterable[str]) -> dict[str, str | None]:
    """What the models will take each of a source's words for, when no `values` place it."""
    meant = {word: meaning(kind, word) for word in found}
    if kind == "events" and len({_plain(word) for word in meant if meant[word] == "completed"}) > 1:
        vague = set(_returned("outcomes.sql", "vague_completions"))
        meant |= {word: None for word in meant if _spellings(word) & vague}
    return meant
