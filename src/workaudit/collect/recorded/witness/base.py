from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Protocol

# In place of a queue's name, where the broker does not say which queue a consumer takes from.
ANY_QUEUE = ""


@dataclass(frozen=True)
class Holding:
    """What a queue holds that can still run: messages that wait, are delayed, or are delivered and unacknowledged."""

    ids: Set[str] = frozenset()
    # Messages whose ids are not known, and how many of those a consumer has.
    unnamed: int = 0
    in_flight: int = 0
    # Where there are dead letters: after how many deliveries a message becomes one.
    dead_after: int | None = None
    # Those that are there, and can never run.
    stranded: Set[str] = frozenset()
    # By id, for those that the broker shows to have been run: who did so.
    taken: Mapping[str, str] = field(default_factory=dict)
    # A consumer may be at work on it that `consumers` does not list.
    hides_consumers: bool = False


class Consumers(NamedTuple):
    # One for each.
    hosts: list[str]
    # The names that they go by, if the broker has those. Some may be of workers that are dead.
    nodes: Set[str] = frozenset()
    # Each host is the very name that its recorder would give.
    are_named: bool = False


def someone_at(place: str) -> str:
    """The name of a consumer that the broker does not show."""
    return f"of {place.rstrip('/').rpartition('/')[2]}"


class Witness(Protocol):
    """Its methods raise WorkauditError."""

    # Without any password.
    name: str
    # How long after a publish the broker is sure to show it.
    lag_seconds: float
    # How long a queue must be empty for that to be believed.
    settling_seconds: float
    # The broker itself drops a message that has expired.
    discards: bool

    def look(self, places: Sequence[str], wanted: Set[str], since: datetime) -> Holding:
        """For jobs of which the oldest has waited `since`. It may stop once it has found all that is wanted."""

    def consumers(self, queues: Collection[str]) -> dict[str, Consumers]: ...
