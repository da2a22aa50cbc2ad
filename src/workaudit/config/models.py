"""What workaudit.yml may say. The mapping of a log or a status table is the same as in the var workaudit_sources."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, SecretStr, model_validator

from workaudit import passwords
from workaudit.config import presets, spellings
from workaudit.config.collectors import Collector, Source
from workaudit.config.document import Document
from workaudit.config.fields import (
    QUESTION,
    Label,
    Local,
    MaxAge,
    MistakeAt,
    Model,
    OneOrMore,
    Origin,
    Pattern,
    Seconds,
    Text,
    likely,
)
from workaudit.record.stores.folder import MARKER


def _zone(name: str) -> str:
    if name not in available_timezones():
        advice = likely(name, sorted(available_timezones()), or_list=False)
        raise ValueError(f"is not the full name of a zone, such as Europe/Berlin. {advice}")
    return name


def _start(text: Any) -> datetime:
    try:
        return text if isinstance(text, datetime) else datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise ValueError("must be a day or a time, such as 2026-01-01 or 2026-01-01T08:00:00Z") from None


_Word = Annotated[Text | None, BeforeValidator(lambda word: word or None)]


class Rows(Model):
    """Files, or a table at a Postgres URL, and which of their columns are which of ours."""

    kind: spellings.Kind
    origin: Origin
    table: Text | None = None
    # For delimited files that have no header line.
    header: list[str] = Field(default_factory=list)
    # None says that a column with a usual name is not that column.
    columns: dict[Text, Annotated[OneOrMore[Text], Field(min_length=1)] | None] = Field(default_factory=dict)
    # Of the times that state none.
    timezone: Annotated[Text, AfterValidator(_zone)] | None = None
    # Numbers in time columns are seconds since then.
    times_from: Annotated[datetime, BeforeValidator(_start)] | None = None
    preset: Annotated[Text, AfterValidator(presets.known)] | None = None
    # Where the rows are in a JSON document.
    rows: Text | None = None
    # For logs: what a record looks like, if it is text, and which other lines are known to be none.
    pattern: OneOrMore[Pattern] | None = None
    ignore: OneOrMore[Pattern] | None = None

    @model_validator(mode="after")
    def _fits_its_origin(self) -> Self:
        is_url = isinstance(self.origin, SecretStr)
        if self.table and isinstance(self.origin, SecretStr) and not self.origin.get_secret_value().startswith("postg"):
            raise MistakeAt(("table",), "`table:` does not go with a Redis URL. Leave it out")
        # With no table, it is a recorder's store.
        if is_url and not self.table and self.kind != "events":
            raise MistakeAt((), "a Postgres URL also needs `table:`, as in `table: public.jobs`")
        others = ("header", "rows") if is_url else ("table",)
        if wrong := next((key for key in others if getattr(self, key)), None):
            raise MistakeAt((wrong,), f"`{wrong}:` does not go with a {'URL' if is_url else 'file'}. Leave it out")
        if self.preset and (kind := presets.kind(self.preset)) != self.kind:
            raise MistakeAt(("preset",), f"this preset goes with `{kind}:`, not `{self.kind}:`")
        if not all(re.compile(pattern).groupindex for pattern in self.pattern or ()):
            raise MistakeAt(("pattern",), r"pattern needs a named group for each column, as in (?P<work_id>\S+)")
        return self

    def column_mistakes(self, labels: list[str]) -> Iterator[MistakeAt]:
        ours = spellings.columns(self.kind)
        for name, headings in self.columns.items():
            if name not in ours and name not in labels:
                is_reversed = bool(headings) and (headings or [""])[0] in ours
                advice = "Our name goes on the left, and yours on the right" if is_reversed else likely(name, ours)
                yield MistakeAt(("columns", name), f'"{name}" is neither one of our columns nor a label. {advice}')
            elif headings == [QUESTION] or (headings is None and name in spellings.required(self.kind)):
                yield MistakeAt(("columns", name), f"which column is {name}? Write its heading here")


class Accepted(Rows):
    kind: Literal["accepted"] = "accepted"
    origin: Origin = Field(alias="from")


class Ended(Rows):
    kind: Literal["ended"] = "ended"
    origin: Origin = Field(alias="from")
    outcome: Text


class Mapped(Rows, Source):
    """An event log or a status table."""

    SETTINGS: ClassVar = ("live", "late", "lease", "start_within", "clock_skew", "retention", "reuse_after")
    _OF_ONE_KIND: ClassVar = {
        "events": ("start_within", "clock_skew", "pattern", "ignore", "broker", "broker_lag", "keep"),
        "jobs": ("accepted", "ended", "retention", "reuse_after"),
    }

    values: dict[Text, OneOrMore[_Word]] = Field(default_factory=dict)
    accepted: Accepted | None = None
    ended: list[Ended] | None = None
    late: Seconds | None = None
    lease: Seconds | None = None
    start_within: Seconds | None = None
    clock_skew: Seconds | None = None
    retention: Seconds | None = None
    reuse_after: Seconds | None = None
    live: bool | None = None
    # Its files are traces or transcripts, whose tool calls make up the log.
    is_traces: bool = False
    # For a recorder's store. A file of an hour that has not passed must not be trimmed.
    broker: SecretStr | None = None
    broker_lag: Seconds | None = None
    keep: Annotated[Seconds, Field(ge=7200)] | None = None

    @property
    def store(self) -> str | None:
        """Where a recorder writes this log, if one does. It may hold a password."""
        if self.kind != "events" or self.table or self.is_traces:
            return None
        if isinstance(self.origin, SecretStr):
            return self.origin.get_secret_value()
        return str(self.origin) if self.broker or self.keep or (self.origin / MARKER).exists() else None

    def other_tables(self) -> Iterator[tuple[tuple[str | int, ...], Rows]]:
        """Its promises and its tables of endings, each with its keys in the file."""
        if self.accepted:
            yield ("accepted",), self.accepted
        yield from ((("ended", at), rows) for at, rows in enumerate(self.ended or ()))

    def mistakes(self, labels: list[str], outcomes: list[str]) -> Iterator[MistakeAt]:
        """Those that depend on the rest of the file."""
        yield from self.column_mistakes(labels)
        for kind, keys in self._OF_ONE_KIND.items():
            for key in (key for key in keys if kind != self.kind and getattr(self, key) is not None):
                yield MistakeAt((key,), f"`{key}:` goes with `{kind}:`, not `{self.kind}:`. Leave it out")
        if self.is_traces and (self.broker or self.columns or not isinstance(self.origin, Path)):
            yield MistakeAt((), "`traces:` takes a file, a folder or a glob, with no `columns:` or `broker:`")
        if self.table and (key := "broker" * bool(self.broker) or "keep" * bool(self.keep)):
            yield MistakeAt((key,), f"`{key}:` goes with a recorder's store, whose URL takes no `table:`")
        for place, rows in self.other_tables():
            yield from (MistakeAt((*place, *mistake.keys), str(mistake)) for mistake in rows.column_mistakes(labels))
        meanings = list(dict.fromkeys([*spellings.words(self.kind), *outcomes]))
        placed: dict[str, str] = {}
        for name, words in self.values.items():
            if name == QUESTION:
                problem = f"what do these words mean? Move each under one of {', '.join(meanings)}"
                yield MistakeAt(("values", name), problem)
            elif name not in meanings:
                usual = spellings.meaning(self.kind, name)
                advice = f"Did you mean {usual}?" if usual else likely(name, meanings)
                yield MistakeAt(("values", name), f'"{name}" is no meaning that a word can have here. {advice}')
            for word in map(str, words):
                if (other := placed.setdefault(word.strip().lower(), name)) != name:
                    yield MistakeAt(("values", name), f'"{word}" is under both {other} and {name}. Keep one')


class Evidence(Source):
    kind: Literal["evidence"]
    origin: Local


class Watch(Model):
    """The options of `workaudit watch`, which has their defaults."""

    every: Annotated[Seconds, Field(gt=0)] | None = None
    listen: Text | None = None
    url: Text | None = None
    user_header: Text | None = None
    keep: Annotated[Seconds, Field(gt=0)] | None = None
    timeout: Annotated[Seconds, Field(gt=0)] | None = None


class Config(Model):
    document: InstanceOf[Document]
    sources: dict[str, InstanceOf[Mapped] | InstanceOf[Evidence] | InstanceOf[Collector]]
    labels: OneOrMore[Label] = Field(default_factory=list)
    max_age: MaxAge | None = None
    # Where collectors keep their snapshots, in a folder for each.
    out: Local = Field("collected", validate_default=True)
    vars: dict[Text, Any] = Field(default_factory=dict)
    # Apprise URLs, which hold tokens.
    notify: OneOrMore[SecretStr] = Field(default_factory=list)
    watch: Watch | None = None

    @property
    def all_labels(self) -> list[str]:
        of_sources = (label for source in self.sources.values() for label in source.labels)
        return list(dict.fromkeys([*self.labels, *of_sources]))

    def max_age_of(self, name: str) -> float | None:
        return self.max_age if (own := self.sources[name].max_age) is None else own

    def folder_of(self, name: str) -> Path:
        """A collector's evidence folder."""
        source = self.sources[name]
        return (source.out if isinstance(source, Collector) else None) or self.out / name

    def mistakes(self) -> Iterator[MistakeAt]:
        policy = self.vars.get("workaudit_terminal_policy")
        outcomes = list(policy) if isinstance(policy, dict) else []
        for name, source in self.sources.items():
            for mistake in source.mistakes(self.all_labels, outcomes) if isinstance(source, Mapped) else ():
                yield MistakeAt(("sources", name, *mistake.keys), str(mistake))
        for name, value in self.vars.items():
            if passwords.hidden(str(value)) != str(value):
                yield MistakeAt(("vars", name), f"{name} holds a password, which dbt would store. Leave that out")
        for key in (key for key in ("sources", "labels") if f"workaudit_{key}" in self.vars):
            yield MistakeAt(("vars", f"workaudit_{key}"), f"in this file, {key} go under `{key}:`")
