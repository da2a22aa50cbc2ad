"""The quick way with large values that are plain JSON already, such as a list of order lines.

Each level of the value is checked as a whole, with no Python call for each item, and msgspec then writes it.
"""

import math
from itertools import chain
from typing import Any

from msgspec.json import Encoder

from workaudit.guard.keys.values import MAX_NESTING, canonical_text

_PLAIN = frozenset((dict, list, str, int, float, bool, type(None)))
_CONTAINERS = (list, dict)
_MOST_ITEMS = 100_000
_MOST_CHARACTERS = 1_000_000
_write = Encoder().encode
_write_sorted = Encoder(order="sorted").encode

ByType = dict[type, list[Any]]


def plain_json(value: object) -> str | None:
    """JSON that reads back as this very value. None if that takes a closer look."""
    leaves = _leaves(value)
    return _write(value).decode() if leaves and math.isfinite(sum(leaves[float])) else None


def quick_canonical_text(value: Any) -> str:
    """As canonical_text. Keys are never made this way: they must not depend on a library's spelling."""
    if type(value) in _CONTAINERS and (leaves := _leaves(value)) and _are_usual(leaves[int], leaves[float]):
        written = _write_sorted(value).decode()
        if not any(map(float.is_integer, leaves[float])):
            return written
        # 5.0 is to be written 5, and no text may be touched.
        if "-0.0" not in written and ".0" not in "".join(leaves[str]):
            return written.replace(".0,", ",").replace(".0]", "]").replace(".0}", "}")
    return canonical_text(value)


def _leaves(value: object) -> ByType | None:
    """Its numbers, and its texts and names, if it has only JSON's own types, only ASCII, and a modest size."""
    found: ByType = {cls: [] for cls in _PLAIN}
    level, names, room = [value], set[Any](), _MOST_ITEMS
    for _ in range(MAX_NESTING):
        dicts: list[Any] = []
        lists: list[Any] = []
        found[dict], found[list] = dicts, lists
        try:
            for item in level:
                found[type(item)].append(item)
        except KeyError:
            return None
        if not dicts and not lists:
            break
        room -= sum(map(len, dicts)) + sum(map(len, lists))
        if room < 0:
            return None
        names.update(*dicts)
        level = [*chain.from_iterable(map(dict.values, dicts)), *chain.from_iterable(lists)]
    else:
        return None
    if not all(type(name) is str and name[:1] != "$" and len(name) < 100 for name in names):
        return None
    texts = found[str]
    texts += names
    return found if sum(map(len, texts)) < _MOST_CHARACTERS and "".join(texts).isascii() else None


def _are_usual(integers: list[int], floats: list[float]) -> bool:
    """Whether every writer of JSON spells them alike: exact as floats, finite, and with no exponent."""
    sizes = [*map(abs, filter(None, floats))]
    return sum(map(abs, integers)) < 2**53 and sum(sizes) < 1e15 and min(sizes, default=1) >= 1e-4
