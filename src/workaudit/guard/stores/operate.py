"""What an operator does to a store: list attempts, resolve an unknown one, prune finished ones."""

import json
import re
from collections.abc import Iterator
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.action import LOOKS_LIKE
from workaudit.guard.stores.results import UnstorableError, encode_untyped
from workaudit.guard.stores.store import Store, instant
from workaudit.text import printable


def attempts(store: Store, state: str, key_prefix: str = "") -> Iterator[dict[str, Any]]:
    """Oldest first. `state` may be "all"."""
    with store.frozen() as frozen:
        for names, rows in frozen.batches("list", {"state": state, "prefix": key_prefix}):
            for row in rows:
                attempt = dict(zip(names, row, strict=True))
                for name in ("started_at", "ended_at"):
                    attempt[name] = attempt[name] and instant(attempt[name]).isoformat(timespec="microseconds")
                yield attempt


def resolve(
    store: Store,
    key_prefix: str,
    state: str,
    *,
    by: str,
    reason: str,
    result: str | None,
    receipt: str | None,
) -> dict[str, Any]:
    """End an unknown outcome as completed, released or failed, or a lookalike's refusal as distinct.

    Returns the attempt as it was.
    """
    if not by.strip() or not reason.strip():
        raise WorkauditError("say who resolves it and why: --by and --reason cannot be blank")
    attempt = _attempt_to_resolve(store, key_prefix.lower(), is_lookalike=state == "distinct")
    has_no_result = state == "completed" and result is None
    outcome = {
        "state": state,
        "result": None if result is None else _typed_result(result),
        "error": "it was resolved without one" if has_no_result else None,
        "receipt_id": receipt and printable(receipt),
        "resolved_by": printable(by),
        "reason": printable(reason),
    }
    if not store.write("declare_distinct" if state == "distinct" else "resolve", attempt | outcome):
        raise WorkauditError(f"{attempt['key']} changed just now. List it again to see what it has become.")
    return attempt


def prune(store: Store, age_seconds: float, *, tool: str = "", dry_run: bool) -> int:
    """Forget the keys whose attempts all ended that long ago, and return how many."""
    ((now,),) = store.read("now", {})
    ended_before = max(0, now - round(age_seconds * 1e6))
    keys = 0
    # In slices of the key space, so that no commit holds up the tools for long.
    for prefix in range(256):
        part = {"prefix": f"{prefix:02x}", "ended_before": ended_before, "tool": tool}
        ((count,),) = store.read("prunable", part)
        if count and not dry_run:
            store.write("prune", part)
        keys += count
    if store.format > 1 and not dry_run:
        store.write("prune_definitions", {})
    return keys


def _attempt_to_resolve(store: Store, prefix: str, *, is_lookalike: bool) -> dict[str, Any]:
    if not re.fullmatch("[0-9a-f]{8,64}", prefix):
        raise WorkauditError("KEY is a key from `workaudit guard list`, or at least its first 8 digits")
    found = list(attempts(store, "all", prefix))
    keys = {attempt["key"] for attempt in found}
    if len(keys) != 1:
        raise WorkauditError(f"{len(keys) or 'no'} keys start with {prefix} in {store.name}")
    for attempt in found:
        if (attempt["error"] or "").startswith(LOOKS_LIKE) if is_lookalike else attempt["state"] == "unknown":
            return attempt
    states = ", then ".join(attempt["state"] for attempt in found[-3:])
    which = "a call that was refused as a lookalike" if is_lookalike else "an unknown outcome"
    raise WorkauditError(f"only {which} can be resolved so, and {keys.pop()} is {states}")


def _typed_result(text: str) -> str:
    try:
        return encode_untyped(json.loads(text))
    except (ValueError, RecursionError, UnstorableError) as error:
        raise WorkauditError(f'--result must be JSON, such as {{"id": 7}} or \'"sent"\': {error}') from None
