from collections.abc import Set
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Holding:
    """What one queue or key holds, counting messages that are delayed, or delivered and not yet acknowledged."""

    ids: Set[str] = frozenset()
    # Messages whose ids are not known.
    unnamed: int = 0
    # Where there are dead letters: after how many deliveries a message becomes one.
    dead_after: int | None = None


class Witness(Protocol):
    # Without any password.
    name: str
    # How long after a publish the broker is sure to show it.
    lag_seconds: float

    def look(self, place: str, wanted: Set[str]) -> Holding:
        """Raises WorkauditError. It may stop once it has found all that is wanted."""
