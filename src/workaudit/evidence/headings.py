"""Match a file's headings to a relation's columns, however they are spelled."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from workaudit.errors import EvidenceError
from workaudit.evidence.schema import Relation


@lru_cache(maxsize=1024)
def plain(heading: str) -> str:
    """`Work ID`, `workId` and `work_id` are one heading."""
    return re.sub(r"[\W_]", "", heading).lower()


def known(relation: Relation, headings: Iterable[str]) -> list[tuple[str, int]]:
    """The column name and position of each heading that the relation has."""
    names = {plain(column.name): column.name for column in relation.columns}
    return [(names[key], position) for position, key in enumerate(map(plain, headings)) if key in names]


def positions(
    path: Path, relation: Relation, headings: list[str], line: int | None = None, *, complete: bool = True
) -> dict[str, int]:
    """Where each column is. With `complete`, every required one must be there."""
    found: dict[str, int] = {}
    for name, position in known(relation, headings):
        if name in found:
            both = f'"{headings[found[name]]}" and "{headings[position]}"'
            raise EvidenceError(path, f"two headings name this column: {both}", line, name)
        found[name] = position
    for column in relation.columns:
        if complete and column.required and column.name not in found:
            raise EvidenceError(path, "this required column is not in the header", line, column.name)
    return found
