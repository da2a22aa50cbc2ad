"""How the watch itself is doing. The loop writes it, and the server reads it."""

import time
from dataclasses import dataclass, field

from workaudit.text import duration
from workaudit.watch.news import Problem
from workaudit.watch.state import State

# The first cycle imports and parses dbt, and may read a large history.
FIRST_CYCLE_SECONDS = 600


@dataclass
class Health:
    every: float
    state: State | None = None
    audited_at: float | None = None
    cycle_seconds: float | None = None
    cycles: int = 0
    failed_cycles: int = 0
    # By what has failed: "audit" or "cleaning".
    failures: dict[str, Problem] = field(default_factory=dict)
    # While the warehouse cannot be asked which replica leads.
    cut_off: Problem | None = None
    is_standby: bool = False
    ended_at: float = field(default_factory=time.monotonic)

    @property
    def overdue_after(self) -> float:
        if self.cycle_seconds is None:
            return FIRST_CYCLE_SECONDS
        return max(3 * self.every, 60) + 3 * self.cycle_seconds

    @property
    def problems(self) -> dict[str, Problem]:
        if (waited := time.monotonic() - self.ended_at) < self.overdue_after:
            return dict(self.failures)
        detail = f"No cycle has ended for {duration(waited)}. Check the warehouse, and any folder that a source reads."
        return {**self.failures, "cycle": Problem("The audit hangs", detail)}

    @property
    def is_current(self) -> bool:
        """Whether `state` may be shown as how things stand."""
        return self.state is not None and not self.cut_off and not self.problems.keys() & {"audit", "cycle"}
