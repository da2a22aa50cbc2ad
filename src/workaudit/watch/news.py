"""The wording of every message."""

import json
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlencode

from workaudit import passwords
from workaudit.text import printable
from workaudit.views import words
from workaudit.warehouse.base import Row
from workaudit.watch.state import MANY_TASKS, Group, Incidents, Key, State
from workaudit.watch.telling import Concern, Message, Name, News, Told

FIRST_IDS, LONGEST_NAME_IN_A_LINK = 5, 200
# Some services render markup in what they are sent as plain text. An @ stays only within an address or a name.
_LIVE = re.compile(
    r"[<`]|(?<=\])\(|(?<![a-z0-9])@|@(?=(everyone|here)|(all|channel|room)\b|\d{6}|[^a-z0-9])", re.ASCII | re.IGNORECASE
)
# What a service would make a link of. The dotted name of a task is none.
_ADDRESS = re.compile(
    r"://[^\s/]*|\bmailto:|(?<![\w@.-])(www\.[\w.-]+|([\w-]+\.)+([a-z]{2,}(?=(:\d+)?[/?])|(com|net|org)\b(?!\.\w)))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Problem:
    """Something wrong with the job itself. It may hold users' text, and no secret."""

    title: str
    detail: str

    def __str__(self) -> str:
        return f"{self.title}: {self.detail}"


def failed_audit(error: BaseException, title: str = "The audit fails") -> Problem:
    return Problem(title, passwords.hidden(" ".join(str(error).split()) or type(error).__name__)[:500])


def cut_off(error: BaseException) -> Problem:
    return failed_audit(error, "The warehouse cannot be reached")


def as_text(value: object, limit: int = 100) -> str:
    """Users' text, which then mentions nobody, opens no markup, links nowhere and forges no line."""
    text = _ADDRESS.sub(lambda address: re.sub(r"[:.]", r"[\g<0>]", address[0]), printable(str(value)[: limit + 1]))
    text = _LIVE.sub(lambda live: f"\\x{ord(live[0]):02x}", text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def of_audit(
    state: State, incidents: Incidents, page: str | None, starting: Collection[str], told: Collection[Name]
) -> list[News]:
    """`told` names the concerns that a channel holds open."""
    groups, warnings = _folded(state.groups, told), _folded(state.warnings, told)
    standing = {group.key for group in groups + warnings}
    unread = {source["source"] for source in state.sources if any(words.doubts(source))}
    # A source can be read again, and still have ids that nobody can account for.
    unverified = {source["source"] for source in state.sources if source["status"] == "unverifiable"}
    unverified |= {group.key.source for group in groups if group.open and group.key.verdict == "UNVERIFIABLE"}
    doubted = [one for source in state.sources if source["source"] not in starting for one in _doubt(source, page)]
    of_the_run = {
        row["reason"]: Problem(f"The run is UNVERIFIABLE ({row['reason']})", row["next_step"]) for row in state.doubts
    }

    def is_folded(name: Name) -> bool:
        return Key(*name).folded in standing

    return [
        News(
            "incidents",
            [_incidents(group, incidents, page) for group in groups],
            partial(_group_is_over, state, incidents),
            is_folded,
        ),
        News("sources", doubted, partial(_doubt_is_over, state), lambda name: name[0] in {*unverified, *starting}),
        of_problems("run", of_the_run),
        News(
            "warnings",
            [_warning(group, incidents, page) for group in warnings],
            partial(_warning_is_over, state),
            lambda name: name[0] in unread or is_folded(name),
        ),
    ]


def of_problems(kind: str, problems: Mapping[str, Problem], host: str = "") -> News:
    where = f"workaudit on {as_text(host)}" if host else "workaudit"

    def concern(name: str, one: Problem) -> Concern:
        return Concern(
            (name, one.title), f"{where}: {one.title}", lambda _: as_text(one.detail, 700), datetime.now(UTC)
        )

    def ending(told: Told) -> Message:
        return Message(f"Over: {where}: {told.name[1]}", _began(told), "success", closes=True)

    return News(kind, [concern(*named) for named in problems.items()], ending)


def _folded(groups: Iterable[Group], told: Collection[Name]) -> list[Group]:
    """What was told as one group of many tasks stays one until it is over, however few are left."""
    parts: dict[Key, list[Group]] = {}
    for group in groups:
        parts.setdefault(group.key.folded if group.key.folded in told else group.key, []).append(group)
    return [
        Group(
            key,
            sum(one.open for one in some),
            sum(one.acknowledged for one in some),
            min(one.since for one in some),
            max((one.newest for one in some if one.newest), default=None),
        )
        for key, some in parts.items()
    ]


def _where(key: Key, part: str = "task") -> str:
    which = f"(many {part}s)" if key.task == MANY_TASKS else key.task and f"{part} {as_text(key.task)}"
    return f"in {as_text(key.source)}" + (f", {which}" if which else "")


def _some(values: Iterable[object], limit: int = 3) -> str:
    distinct = [value for value in dict.fromkeys(values) if value]
    return ", ".join(as_text(value, 60) for value in distinct[:limit]) + (" and others" if distinct[limit:] else "")


def _began(told: Told) -> str:
    return f"It began {words.instant(told.since)}."


def _count(group: Group) -> str:
    return f"{words.counted(group.open, 'id')} since {words.instant(group.since)}"


def _link(page: str | None, **selection: str) -> str:
    query = urlencode({name: value for name, value in selection.items() if len(value) <= LONGEST_NAME_IN_A_LINK})
    return f"{page}?{query}" if page else ""


def _selection(key: Key) -> dict[str, str]:
    return {name: value or words.NO_TASK for name, value in key._asdict().items() if value != MANY_TASKS}


def _ids(rows: list[Row], total: int) -> str:
    def labelled(row: Row) -> str:
        labels = (f"{name}={value}" for name, value in json.loads(row["labels"] or "{}").items() if value is not None)
        return as_text(row["work_id"]) + (f" ({shown})" if (shown := _some(labels)) else "")

    return f"Ids: {', '.join(map(labelled, rows))}" + (f", and {total - len(rows):,} more" if total > len(rows) else "")


def _incidents(group: Group, incidents: Incidents, page: str | None) -> Concern:
    return Concern(
        group.key,
        f"{group.open:,} {group.key.verdict} {_where(group.key)}",
        partial(_described, group, incidents),
        group.since,
        group.open,
        tone="warning" if group.key.verdict == "UNVERIFIABLE" else "failure",
        link=_link(page, **_selection(group.key)),
        newest=group.newest or group.since,
    )


def _described(group: Group, incidents: Incidents, told: Told | None) -> str:
    """Of a group that has grown, it describes the new ids."""
    key, after = group.key, told.through if told and group.newest and group.newest > told.through else None
    kinds = incidents.kinds(key, after)
    commonest: Row = kinds[0] if kinds else {"reason": "", "detail": "", "next_step": "", "all_ids": 0}
    described = int(commonest["all_ids"])
    new = told and max(described if after else 0, group.open - told.still_open)
    tasks, queues = (_some(row[name] for row in kinds) for name in ("task", "queue"))
    options = " ".join(f"--{name} {shlex.quote(value)}" for name, value in _selection(key).items())
    lines = [
        _count(group)
        + (f", {new:,} of them since the last message" if new else "")
        + (f", and {group.acknowledged:,} acknowledged." if group.acknowledged else "."),
        _ids(incidents.first_ids(key, FIRST_IDS), group.open),
        *(
            f"{title}: {as_text(row['shared'])}" + (f", for {row['ids']:,} of {described:,}" if described > 1 else "")
            for title, column in (("Worker", "worker_id"), ("Release", "release"))
            for row in incidents.commonest(column, key, after)
            if 2 * row["ids"] > described
        ),
        f"Tasks: {tasks}" if key.task == MANY_TASKS else None,
        queues and f"Queue: {queues}",
        f"Why: {_some(row['reason'] for row in kinds)}. {words.MEANINGS.get(commonest['reason'], '')}".strip(),
        commonest["detail"] and f"Detail: {as_text(commonest['detail'], 200)}",
        f"Next: {commonest['next_step']}",
    ]
    if all(as_text(name) == name for name in key):  # One that had to be spelled out would select nothing.
        lines.append(f"To take it: workaudit acknowledge --all {options} --by WHO --why TEXT --for 1d")
    return "\n".join(filter(None, lines))


def _group_is_over(state: State, incidents: Incidents, told: Told) -> Message:
    """Ids may only have changed their verdict, so it also says what is still open."""
    key = Key(*told.name)
    endings = [f"{row['ids']:,} {_ending(row)}" for row in incidents.endings(key, told.since)]
    others = [group for group in state.groups if group.key.source == key.source]
    left = _some(
        (f"{group.open + group.acknowledged:,} {group.key.verdict} {group.key.task}".strip() for group in others), 5
    )
    lines = [
        _began(told),
        f"Closed: {'; '.join(endings)}." if endings else f"No id is {key.verdict} now, though none was seen to close.",
        left and f"Still open in this source: {left}.",
    ]
    may_have_moved = any(group.key.task in (key.task, MANY_TASKS) or key.task == MANY_TASKS for group in others)
    is_over = endings and not may_have_moved
    title = f"{'Over:' if is_over else 'No longer'} {key.verdict} {_where(key)}"
    closes = bool(endings or _status(state, key.source))
    return Message(title, "\n".join(filter(None, lines)), "success" if is_over else "info", closes=closes)


def _ending(row: Row) -> str:
    if row["resolved_by"]:
        return f"resolved by {as_text(row['resolved_by'], 40)} ({as_text(row['resolved_why'])})"
    return words.closing(row)


def _warning(group: Group, incidents: Incidents, page: str | None) -> Concern:
    key = group.key

    def describe(_: Told | None) -> str:
        ids = _ids(incidents.first_warned(key, FIRST_IDS), group.open)
        return f"{_count(group)}.\n{ids}\n{words.attention(key.verdict)}"

    title = f"Warning: {group.open:,} {as_text(words.plain(key.verdict))} {_where(key, 'queue')}"
    return Concern(key, title, describe, group.since, group.open, link=_link(page, source=key.source))


def _warning_is_over(state: State, told: Told) -> Message:
    if not _status(state, (key := Key(*told.name)).source):
        return _no_longer_audited(key.source)
    # The work may have been lost and not served, so this claims no more than it knows.
    title = f"No longer {as_text(words.plain(key.verdict))} {_where(key, 'queue')}"
    return Message(title, f"{_began(told)} The source is now {_status(state, key.source)}.", "info", closes=True)


def _doubt(source: Row, page: str | None) -> Iterator[Concern]:
    """A source that is failing may be unreadable too, which its status does not show."""
    if doubts := list(words.doubts(source)):
        name, cause, verified = source["source"], doubts[-1][0], source["last_verified_at"]
        lines = [
            *(f"Why: {as_text(detail, 500) if detail else words.meaning(reason)}" for reason, detail in doubts),
            f"Last verified: {words.instant(verified) if verified else 'never'}. A loss since then may not show.",
            source["reason"] == cause and f"Next: {source['next_step']}",
        ]
        title, body = f"{as_text(name)} cannot be verified ({cause})", "\n".join(filter(None, lines))
        yield Concern((name,), title, lambda _: body, datetime.now(UTC), cause=cause, link=_link(page, source=name))


def _doubt_is_over(state: State, told: Told) -> Message:
    [name] = told.name
    if not (status := _status(state, name)):
        return _no_longer_audited(name)
    body = f"It could not be verified from {words.instant(told.since)}. Its status is now {status}."
    if words.EXIT_CODES[status]:
        return Message(f"{as_text(name)} can be read again, and is {status}", body, "info", closes=True)
    return Message(f"Over: {as_text(name)} is verified again", body, "success", closes=True)


def _no_longer_audited(source: str) -> Message:
    """That closes no page, since nothing shows that the trouble has ended."""
    return Message(f"{as_text(source)} is no longer audited", "This job no longer answers for it.", "info")


def _status(state: State, source: str) -> str | None:
    return next((row["status"] for row in state.sources if row["source"] == source), None)
