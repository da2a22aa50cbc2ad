"""Read a key that is too large for one command, in steps, while it changes.

Whatever is in the key from the first step to the last is read. What comes or goes meanwhile may be.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

# A list's item, or a member with its score, or a field with its value.
Item = Any
# From a place or a cursor, to what step.lua returns.
Step = Callable[[str], tuple[list[Item], int, str]]


def scan(step: Step) -> list[Item]:
    found: dict[Item, None] = {}
    cursor = "0"
    while True:
        items, _, cursor = step(cursor)
        found.update(dict.fromkeys(items))
        if cursor == "0":
            return list(found)


class ListWalk:
    """From the oldest item to the newest. Places shift as items leave, so each step begins with some of the last."""

    def __init__(self, step: Step) -> None:
        self.items: list[Item] = []
        self._step = step
        self._places: dict[Item, int] = {}
        self._start = self._overlap = 0

    def advance(self) -> None:
        """Go on to the list's end, or at least past all that is in it now."""
        retreat, enough = 1, None
        while True:
            page, size, _ = self._step(str(self._start))
            known = self._known_part(page, self._overlap)
            if self._start and not known:
                retreat = max(2 * retreat, len(page) // 2)
                self._start, self._overlap = max(0, min(self._start, size) - retreat), 0
                continue
            if not known:
                # All that was read has left, or lies behind items that were put in front.
                self.items, self._places, enough = [], {}, None
            enough = enough or len(self._places) + size
            self._add(page[known:])
            retreat, end = 1, self._start + len(page)
            self._overlap = min(len(page), 2 + len(page) // 16)
            self._start = end - self._overlap
            if end >= size or len(self._places) > enough:
                return

    def between(self, oldest: list[Item], newest: list[Item]) -> list[Item]:
        """What has been read, less what had left ahead of `oldest`, and with what had come by `newest`."""
        remaining = set(oldest)
        first = next((place for place, item in enumerate(self.items) if item in remaining), 0)
        return self.items[first:] + newest[self._known_part(newest, 0) :]

    def _known_part(self, page: list[Item], expected: int) -> int:
        """An item may be in the list twice, so the join is made where two follow each other as they did before."""
        items, places = self.items, self._places
        if expected > 1 and page[expected - 2 : expected] == items[-2:]:
            return expected
        pairs = enumerate(pairwise(page), 2)
        ends = [end for end, (before, item) in pairs if places.get(item) and items[places[item] - 1] == before]
        return next((end for end in ends if page[end - 1] == items[-1]), max(ends, default=0))

    def _add(self, items: list[Item]) -> None:
        self._places.update(zip(items, range(len(self.items), len(self.items) + len(items)), strict=True))
        self.items += items
