"""The rules again, as plain sets, for one coherent snapshot. It shares no code with the models."""

from datetime import timedelta
from itertools import combinations

REQUIRED = {
    "accepted": ["accepted_at"],
    "leased": ["lease_expires_at"],
    "terminal": ["outcome", "recorded_at"],
}
OWN_TIME = {
    "accepted": "accepted_at",
    "queued": "enqueued_at",
    "leased": "leased_at",
    "terminal": "recorded_at",
}
TELLING = {"queued": ["enqueued_at"], "leased": ["worker_id"], "terminal": ["outcome", "recorded_at"]}
SPELLINGS = {"canceled": "cancelled", "success": "completed", "timed out": "failed"}
HOUR = timedelta(hours=1)


def judge(snapshot, ledgers):
    """{(namespace, work_id): (verdict, bucket, attention)}"""
    by_id = {}
    for name, rows in ledgers.items():
        for row in rows:
            key = (row["namespace"] or "default", row["work_id"])
            by_id.setdefault(key, {ledger: [] for ledger in OWN_TIME})[name].append(row)
    judged = {key: _judge_id(snapshot, rows) for key, rows in by_id.items()}
    return {key: result for key, result in judged.items() if result}


def _judge_id(snapshot, rows):
    t0 = snapshot["cutoff_at"]
    if any(not row[column] for name, columns in REQUIRED.items() for row in rows[name] for column in columns):
        return "UNVERIFIABLE", None, None
    seen = {name: [row for row in rows[name] if (row[time] or t0) <= t0] for name, time in OWN_TIME.items()}
    if not seen["accepted"]:
        return ("PHANTOM", None, None) if any(seen.values()) and not rows["accepted"] else None

    live = [row for row in seen["leased"] if row["lease_expires_at"] > t0]
    ended = [row | {"outcome": _meaning(row)} for row in seen["terminal"] if not _is_reopened(row, t0)]
    outcomes = [
        row
        for row in ended
        if row["outcome"] in {"completed", "failed", "dead_lettered"}
        or (row["outcome"] == "cancelled" and row["authorized_by"])
    ]
    held = {"queued": seen["queued"], "leased": live, "terminal": outcomes}
    claims = [(bucket, row) for bucket, rows_held in held.items() for row in rows_held]

    completed_at = min((row["recorded_at"] for row in outcomes if row["outcome"] == "completed"), default=None)
    ran_again = completed_at and any((row["leased_at"] or completed_at) > completed_at for row in seen["leased"])
    if ran_again or any(_are_two(*one, *other) for one, other in combinations(claims, 2)):
        return "DUPLICATE_STATE", None, None
    if claims:
        bucket, row = claims[0]
        return "CONSERVED", bucket, _attention(t0, seen["queued"], live, row.get("outcome"))
    if any(row["outcome"] is None for row in ended):
        return "UNVERIFIABLE", None, None
    if any(row["outcome"] == "abandoned" for row in ended):
        return "MISSING", None, None
    if seen["leased"]:
        return "EXPIRED_LEASE", None, None
    if all(row["acknowledged"] is False for row in seen["accepted"]):
        return None
    horizon = snapshot["terminal_complete_since"]
    is_prunable = horizon and min(row["accepted_at"] for row in seen["accepted"]) < horizon
    return "UNVERIFIABLE" if is_prunable else "MISSING", None, None


def _is_reopened(row, t0):
    return row["reopened_at"] and row["reopened_at"] <= t0


def _meaning(row):
    word = row["outcome"].lower()
    return word if word in {"completed", "failed", "dead_lettered", "cancelled", "abandoned"} else SPELLINGS.get(word)


def _are_two(bucket, row, other_bucket, other):
    return (
        bucket != other_bucket
        or row["attempt_id"] != other["attempt_id"]
        or any(row.get(name) and other.get(name) and row[name] != other[name] for name in TELLING[bucket])
    )


def _attention(t0, queued, leased, outcome):
    runnable = [max(filter(None, (row["enqueued_at"], row["available_at"])), default=t0) for row in queued]
    if any(t0 - since > HOUR for since in runnable):
        return "starved"
    if any(t0 - (row["leased_at"] or t0) > HOUR for row in leased):
        return "overdue"
    return outcome if outcome in {"failed", "dead_lettered"} else None
