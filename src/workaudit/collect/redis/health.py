"""Whether a Redis server can be believed, from what it says of itself."""

from dataclasses import dataclass
from typing import Any

import redis

from workaudit.collect.snapshot import Cut

# A primary pings its replicas every 10 s unless it is told otherwise.
SILENT_SECONDS = 15


@dataclass(frozen=True)
class Health:
    server: str
    is_replica: bool
    # Empty if the user may not run INFO.
    info: dict[str, Any]

    @classmethod
    def of(cls, client: Any, server: str, is_replica: bool) -> "Health":
        try:
            info = client.info("replication", "stats", "memory")
        except redis.ResponseError:
            info = {}
        return cls(server, is_replica, info)

    @property
    def has_evicted(self) -> bool:
        return bool(self.info.get("evicted_keys")) and self._policy != "noeviction"

    def report(self, cut: Cut, needs_expiring_keys: bool) -> None:
        """A volatile policy evicts only keys that expire, which hides no loss unless the queue's record is in them."""
        cut.distrust = cut.distrust or self._doubt()
        if not self.info:
            cut.notes.append(f"A wipe or an eviction at {self.server} cannot be seen: add +info to the user's ACL.")
        if self.has_evicted:
            evicted = (
                f"Redis at {self.server} has evicted {self.info['evicted_keys']:,} key(s) under {self._policy}, "
                "and any of them may have been a job. Set maxmemory-policy to noeviction."
            )
            if needs_expiring_keys or not self._policy.startswith("volatile"):
                cut.blind_spot = cut.blind_spot or evicted
            else:
                cut.notes.append(evicted)

    @property
    def _policy(self) -> str:
        return str(self.info.get("maxmemory_policy", ""))

    def _doubt(self) -> str | None:
        if not self.is_replica:
            return None
        replica = f"Redis at {self.server} is a replica"
        if not self.info:
            return f"{replica}, and its link cannot be checked. Add +info to the user's ACL, or read the primary."
        if self.info.get("master_link_status") != "up":
            return f"{replica} whose link to its primary is down. Mend the link, or read the primary."
        if (silent := self.info["master_last_io_seconds_ago"]) > SILENT_SECONDS:
            return f"{replica} that has not heard from its primary for {silent} s. Mend the link, or read the primary."
        return None
