"""A cut of the keys that hold a queue's state, which never holds Redis up for long.

One script reads the small keys whole, and the ends of the large ones. A large key is also read in steps, before that
and after it. What both readings have was there at the cutoff. What only one has was passing: it came or went meanwhile.
"""

import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import Any, Literal

from workaudit.collect.reading import EPOCH
from workaudit.collect.redis.server import Server
from workaudit.collect.redis.steps import Item, ListWalk, scan
from workaudit.collect.snapshot import Cut
from workaudit.errors import WorkauditError

Holding = Literal["ids", "messages"]
Kind = Literal["list", "zset", "hash"]
_MICROSECONDS_PER_KEY = 2


@dataclass
class Contents:
    """A list's items are oldest first. A sorted set's are (member, score), and a hash's (field, value)."""

    cut: Cut
    taken_by: float
    _kinds: dict[str, str] = field(default_factory=dict)
    _held: dict[str, list[Item]] = field(default_factory=dict)
    _passing: dict[str, list[Item]] = field(default_factory=dict)

    def __contains__(self, key: str) -> bool:
        return key in self._kinds

    def held(self, key: str, kind: Kind) -> list[Item]:
        return self._of_kind(self._held, key, kind)

    def passing(self, key: str, kind: Kind) -> list[Item]:
        """These may have been elsewhere at the cutoff, so they count only for work that is in no other place."""
        return self._of_kind(self._passing, key, kind)

    def add(self, key: str, kind: str, held: list[Item], passing: Sequence[Item] = ()) -> None:
        self._kinds[key], self._held[key], self._passing[key] = kind, held, list(passing)

    def _of_kind(self, items: dict[str, list[Item]], key: str, kind: Kind) -> list[Item]:
        if self._kinds.get(key, kind) != kind:
            raise _unknown_layout(key)
        return items.get(key, [])


def take_cut(server: Server, keys: Sequence[str], holding: Holding) -> Contents:
    if len(keys) * _MICROSECONDS_PER_KEY > server.max_block_ms * 1000:
        raise WorkauditError(
            f"looking at {len(keys):,} keys at one instant would block Redis for over {server.max_block_ms} ms. "
            "Raise --max-block-ms."
        )
    large: dict[str, _Large] = {}
    while True:
        # Those that were read first have had time to grow.
        for one in large.values():
            one.catch_up()
        reply = server.run("cut", server.budget, holding, json.dumps(dict.fromkeys(large, 1)), keys=keys)
        if "unexpected" in reply:
            raise _unknown_layout(reply["unexpected"])
        if "too_much" not in reply:
            break
        for key in _costliest(reply["too_much"], large, server.budget):
            large[key] = _Large(server, key, reply["too_much"][key]["kind"], holding)

    microseconds = int(reply["microseconds"])
    contents = Contents(Cut(EPOCH + timedelta(microseconds=microseconds), f"TIME {microseconds}"), time.monotonic())
    for key, found in reply["found"].items():
        part = partial(_items, found["kind"])
        if key not in large:
            contents.add(key, found["kind"], part(found["items"]))
            continue
        ends = part(found.get("oldest")), part(found.get("newest"))
        contents.add(key, found["kind"], *large[key].at_the_cut(found["size"], *ends))
    if large:
        contents.cut.notes.append(f"{len(large):,} large key(s) were read in steps.")
    return contents


def _costliest(found: dict[str, dict[str, Any]], large: dict[str, "_Large"], budget: int) -> list[str]:
    """At least one, and enough that the rest have room to grow."""
    costs = Counter({key: one["cost"] for key, one in found.items() if key not in large})
    chosen, left = [], costs.total()
    for key, cost in costs.most_common():
        chosen.append(key)
        if (left := left - cost) <= budget / 2:
            break
    return chosen


class _Large:
    def __init__(self, server: Server, key: str, kind: str, holding: Holding) -> None:
        self._server, self._key, self._kind, self._holding = server, key, kind, holding
        self._walk = ListWalk(self._step) if kind == "list" else None
        self._scanned = [] if self._walk else scan(self._step)
        self.catch_up()

    def catch_up(self) -> None:
        if self._walk:
            self._walk.advance()

    def at_the_cut(self, size: int, oldest: list[Item], newest: list[Item]) -> tuple[list[Item], list[Item]]:
        """What it held, and what was passing."""
        if self._walk:
            newest = newest[::-1]
            if (overlap := len(oldest) + len(newest) - size) >= 0:
                return oldest + newest[overlap:], []
            before = self._walk.between(oldest, newest)
            # Unless something has left its middle, a list that joins up with its ends needs no second reading.
            if oldest and newest and len(before) == size and before[: len(oldest)] == oldest:
                return before, []
            (walk := ListWalk(self._step)).advance()
            after, ends = walk.items, Counter(oldest + newest)
        else:
            before, after, ends = self._scanned, scan(self._step), Counter({*oldest, *newest})
        held = Counter(before) & Counter(after) | ends
        return list(held.elements()), list(dict.fromkeys(item for item in chain(after, before) if item not in held))

    def _step(self, start: str) -> tuple[list[Item], int, str]:
        server = self._server
        flat, size, cursor = server.run("step", server.budget, self._holding, self._kind, start, keys=[self._key])
        return _items(self._kind, flat), size, cursor


def _items(kind: str, flat: list[str] | None) -> list[Item]:
    # Lua writes an empty list as {}.
    if not flat or kind == "list":
        return flat or []
    values = map(float, flat[1::2]) if kind == "zset" else flat[1::2]
    # A scan can repeat an entry.
    return list(dict.fromkeys(zip(flat[::2], values, strict=True)))


def _unknown_layout(key: str) -> WorkauditError:
    return WorkauditError(f"the key {key} is not of the type that this queue uses. Check the database and prefix.")
