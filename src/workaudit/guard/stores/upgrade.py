"""Catch up with rows of format 1: those from before the upgrade, and those that older programs still write."""

from workaudit.guard.keys.definition import names_text
from workaudit.guard.keys.intent import read_label
from workaudit.guard.keys.likeness import likeness_of_label, scope_likeness
from workaudit.guard.stores.store import Parameters, Store

# Few enough that no commit holds up other processes for long.
ROWS_AT_ONCE = 2000


def catch_up(store: Store) -> None:
    """Give each such row its likeness, and learn its tool's key. Safe to interrupt, and to run in many processes."""
    while rows := store.read("rows_of_format_1", {"rows": ROWS_AT_ONCE}):
        keys = set()
        updates: list[Parameters] = []
        # In one order everywhere, so that two processes cannot deadlock.
        for key, attempt_id, state, tool, scope, label in sorted(rows):
            likeness = "" if state == "refused" else likeness_of_label(tool, label, store.salt)
            scoped = likeness and likeness + scope_likeness(scope, store.salt)
            updates.append({"key": key, "attempt_id": attempt_id, "likeness": scoped})
            keys.add((tool, names_text(read_label(label))))
        store.write_many("define", [{"tool": t, "part": f"key {names}", "value": names} for t, names in sorted(keys)])
        store.write_many("set_likeness", updates)
        if len(rows) < ROWS_AT_ONCE:
            return
