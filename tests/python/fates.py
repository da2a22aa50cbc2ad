"""The jobs that test presets are named for what becomes of them."""

FATES = {
    "fine": "completed",
    "flaky": "completed",
    "lagged": "completed",
    "broken": "failed",
    "dead": "dead_lettered",
    "removed": "cancelled",
    "waiting": "queued",
    "later": "queued",
    "killed": "EXPIRED_LEASE",
    "twice": "DUPLICATE_STATE",
    "purged": "MISSING",
}
