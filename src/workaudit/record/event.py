"""One row of the recorder's log. docs/recorder.md describes it for other writers."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Literal

import msgspec

from workaudit.text import printable

Outcome = Literal["completed", "failed", "cancelled", "abandoned"]


class Event(msgspec.Struct, omit_defaults=True, gc=False):
    event: str
    occurred_at: datetime
    work_id: str | None = None
    task: str | None = None
    queue: str | None = None
    attempt_id: str | None = None
    worker_id: str | None = None
    lease_expires_at: datetime | None = None
    available_at: datetime | None = None
    due_at: datetime | None = None
    release: str | None = None
    parent_id: str | None = None
    labels: dict[str, str] | None = None
    # The rest is for the audit's witness. When the broker may discard the message, and its keys or queues there.
    expires_at: datetime | None = None
    held_in: tuple[str, ...] = ()
    # Of a run: its message stays in the broker until it ends; and the host that the message says it came from.
    is_unacked: bool = False
    published_by: str | None = None
    # Work that cannot be published until this has completed, and the work that this completion counts towards.
    precedes: tuple[str, ...] = ()
    next_id: str | None = None
    next_task: str | None = None


# These are on the path of every publish, so neither is a function of ours.
as_lines = msgspec.json.Encoder().encode_lines
now = partial(datetime.now, UTC)


def dropped(what: str, at: datetime | None = None) -> Event:
    """Events may have been lost. This is an id of its own, which a person resolves."""
    return Event("events_dropped", at or now(), what, task="recorder")


def outage(since: datetime, until: datetime) -> Event:
    """What was found lost before `available_at` is not put in doubt by it."""
    event = dropped(f"outage:{since:%Y-%m-%dT%H:%M:%SZ}/{until:%Y-%m-%dT%H:%M:%SZ}", until)
    event.available_at = since
    return event


def name(value: object) -> str | None:
    """Text that every store can hold, which a NUL or a lone surrogate is not."""
    if value is None:
        return None
    text = str(value)
    return text if text.isprintable() else printable(text)


def named(labels: Mapping[str, object] | None) -> dict[str, str] | None:
    pairs = ((name(key), name(value)) for key, value in (labels or {}).items())
    return {key.lower(): value for key, value in pairs if key and value is not None} or None


def instant(value: datetime | None) -> datetime | None:
    """As everywhere in Python, a time with no zone is local."""
    return value and value.astimezone(UTC)
