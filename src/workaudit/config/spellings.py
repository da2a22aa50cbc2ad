"""The usual names of columns, events and statuses. They stand in the dbt project's macros, and are read from there."""

import functools
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import jinja2

from workaudit.packaged import PROJECT_DIR

Kind = Literal["events", "jobs", "accepted", "ended"]
WORD_COLUMN = {"events": "event", "jobs": "status"}


@functools.cache
def returned(file: str, macro: str) -> Any:
    return json.loads(getattr(_macros(file), macro)())


@functools.cache
def _macros(file: str) -> object:
    template = jinja2.Environment(extensions=["jinja2.ext.do"]).from_string((PROJECT_DIR / "macros" / file).read_text())
    return template.make_module({"return": json.dumps})


def required(kind: Kind) -> list[str]:
    return list(returned("sources/spellings.sql", "required_columns")[kind])


def columns(kind: Kind) -> dict[str, list[str]]:
    """Each of our columns, the required first, with its other spellings."""
    usual: dict[str, list[str]] = returned("sources/spellings.sql", "usual_columns")[kind]
    return {name: usual[name] for name in required(kind)} | usual


def words(kind: Kind) -> dict[str, list[str]]:
    """Each thing that an event or a status can mean, with its other spellings."""
    return {**returned("sources/spellings.sql", "usual_words")[kind], **returned("outcomes.sql", "usual_outcomes")}


def plain(word: str) -> str:
    return re.sub(r"^cancell?ed_by_.*", "cancelled", re.sub(r"[ .-]", "_", word.strip().lower()))


def _spellings(word: str) -> set[str]:
    return {plain(word), re.sub("^(job|task)_", "", plain(word))}


def meaning(kind: Kind, word: str) -> str | None:
    return next((name for name, others in words(kind).items() if _spellings(word) & {name, *others}), None)


def meanings(kind: Kind, found: Iterable[str]) -> dict[str, str | None]:
    """What the models will take each of a source's words for, when no `values` place it."""
    meant = {word: meaning(kind, word) for word in found}
    if kind == "events" and len({plain(word) for word in meant if meant[word] == "completed"}) > 1:
        vague = set(returned("outcomes.sql", "vague_completions"))
        meant |= {word: None for word in meant if _spellings(word) & vague}
    return meant


def by_word(kind: Kind, values: Mapping[str, Iterable[str | None]]) -> dict[str, str]:
    """The meaning of each plain word, with those that `values` place."""
    usual = {word: name for name, others in words(kind).items() for word in (name, *others)}
    meant = {prefix + word: name for prefix in ("", "job_", "task_") for word, name in usual.items()}
    return meant | {plain(word or ""): name for name, some in values.items() for word in some}


def plain_in_sql(word: str) -> str:
    return f"translate(lower(trim({word})), ' .-', '___')"
