"""When to speak: as a concern opens, when it is over, and in between only if it grows or lasts."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

REMIND_AFTER = timedelta(days=1)
GROWTH_FACTOR, GROWTH_AT_LEAST = 2, 10
# Before each further batch of new ids. A quiet hour starts these again.
BATCH_WAITS = [timedelta(minutes=minutes) for minutes in (0, 2, 4, 8, 15, 30)]
# What opens this often, each time soon after it was over, is over again only once it has stayed away.
FLAPS, SOON, STAYED_AWAY = 3, timedelta(hours=1), timedelta(minutes=15)
MOST_AT_ONCE, MOST_LISTED = 8, 15

Name = tuple[str, ...]
Tone = Literal["failure", "warning", "success", "info"]


class Message(msgspec.Struct, frozen=True):
    title: str
    body: str
    tone: Tone
    link: str = ""
    # The same in every message about one concern. A pager opens, updates and closes one page by it.
    key: str = ""
    is_update: bool = False
    closes: bool = False


class Told(msgspec.Struct):
    name: Name
    since: datetime
    at: datetime
    size: int
    causes: list[str]
    openings: int = 1
    gone_at: datetime | None = None
    is_over: bool = False
    newest: datetime | None = None
    # The least that it has been since it was told.
    least: int | None = None
    batches: int = 0

    @property
    def through(self) -> datetime:
        """An id that was confirmed later than this is news."""
        return self.newest or self.at

    @property
    def still_open(self) -> int:
        """At most so many of the ids that were told."""
        return self.size if self.least is None else self.least


@dataclass(frozen=True)
class Concern:
    name: Name
    title: str
    # Given what was told, if it has grown. It may query the warehouse, so it is called only to say something.
    describe: Callable[[Told | None], str]
    since: datetime
    # 0 while a person has acknowledged all of it: that is neither said nor over.
    size: int = 1
    cause: str = ""
    tone: Tone = "warning"
    link: str = ""
    # When its last id was confirmed, if each new one must be told.
    newest: datetime | None = None


@dataclass(frozen=True)
class News:
    """Every concern of one kind, as of now."""

    kind: str
    concerns: Sequence[Concern]
    ending: Callable[[Told], Message]
    # Whether it is too early to call this over, though it is not among the concerns.
    is_undecided: Callable[[Name], bool] = field(default=lambda _: False)


def tell(
    before: Sequence[Told], news: News, now: datetime, *, may_digest: bool = True
) -> tuple[list[Told], list[Message]]:
    """What has then been told, and the messages that tell it."""
    known = {told.name: told for told in before if not (told.is_over and now - told.at > SOON)}
    after: list[Told] = []
    due: list[tuple[str, Callable[[], Message]]] = []
    for concern in news.concerns:
        told = known.pop(concern.name, None)
        standing = told if told and not told.is_over else None
        if (prefix := _occasion(standing, concern, now)) is not None:
            after.append(_having_told(told, concern, now))
            due.append((prefix + concern.title, partial(_opening, news.kind, prefix, concern, standing)))
        elif standing:
            size, least = standing.size if concern.size else 0, min(standing.still_open, concern.size)
            after.append(replace(standing, gone_at=None, size=size, least=least))

    ended: list[Message] = []
    for told in known.values():
        gone_at = told.gone_at or now
        if told.is_over or news.is_undecided(told.name):
            after.append(told)
        elif told.openings >= FLAPS and now - gone_at < STAYED_AWAY:
            after.append(replace(told, gone_at=gone_at))
        else:
            after.append(replace(told, at=now, is_over=True))
            ended.append(replace(news.ending(told), key=_key(news.kind, told.name)))

    opened, over = (
        len(all_) if len(all_) <= MOST_AT_ONCE or not may_digest else MOST_AT_ONCE - 1 for all_ in (due, ended)
    )
    return after, [
        *(write() for _, write in due[:opened]),
        *_digest([title for title, _ in due[opened:]], "failure"),
        *ended[:over],
        *_digest([message.title for message in ended[over:]], "info"),
    ]


def _occasion(told: Told | None, concern: Concern, now: datetime) -> str | None:
    if not concern.size:
        return None
    if not told or not told.size or concern.cause not in told.causes:
        return ""
    has_doubled = concern.size >= max(GROWTH_FACTOR * told.size, told.size + GROWTH_AT_LEAST)
    has_new_ids = concern.newest and (concern.newest > told.through or concern.size > told.still_open)
    if has_doubled or (has_new_ids and now - told.at >= BATCH_WAITS[told.batches]):
        return "Growing: "
    return "Still open: " if now - told.at >= REMIND_AFTER else None


def _having_told(told: Told | None, concern: Concern, now: datetime) -> Told:
    first = Told(concern.name, concern.since, now, concern.size, [concern.cause], newest=concern.newest)
    if not told or told.is_over:
        return replace(first, openings=told.openings + 1 if told else 1)
    return replace(
        first,
        since=min(told.since, concern.since),
        causes=sorted({*told.causes, concern.cause}),
        openings=told.openings,
        batches=0 if now - told.at > SOON else min(told.batches + 1, len(BATCH_WAITS) - 1),
    )


def _opening(kind: str, prefix: str, concern: Concern, told: Told | None) -> Message:
    body = concern.describe(told if prefix == "Growing: " else None)
    return Message(prefix + concern.title, body, concern.tone, concern.link, _key(kind, concern.name), bool(told))


def _key(kind: str, name: Name) -> str:
    return hashlib.sha256(ascii((kind, *name)).encode()).hexdigest()[:20]


def _digest(titles: Sequence[str], tone: Tone) -> Iterator[Message]:
    if titles:
        unlisted = [f"and {len(titles) - MOST_LISTED:,} more"] * (len(titles) > MOST_LISTED)
        body = "\n".join([*titles[:MOST_LISTED], *unlisted])
        yield Message(f"{len(titles):,} more at the same time", body, tone, key=_key(tone, tuple(titles)))
