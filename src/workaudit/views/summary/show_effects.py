"""The audit of effects as text."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from workaudit.text import printable, utc
from workaudit.views.summary.read_effects import EFFECT_VERDICTS, Effects
from workaudit.views.summary.style import paragraph, styled
from workaudit.warehouse.base import Row

MAX_NAMES = 20
_TITLES = {
    "CONFIRMED": "actions done more than once",
    "POSSIBLE": "actions that may have been done more than once",
    "UNVERIFIABLE": "groups of calls that cannot be judged",
    "UNSTABLE_KEY": "actions under several keys",
    "REUSED_KEY": "keys used for different arguments",
}
_BLIND_SPOTS = {
    "no_calls": "the evidence holds no tool calls",
    "no_write_tools": "no write tool is named",
    "unreadable_evidence": "{detail} could not be read",
    "since_is_ahead": "--since is in the future, which would excuse every duplicate",
    "tool_never_called": "no call is to the write tool {tool_name}",
    "field_never_occurs": "no call to {tool_name} has the field {detail}",
}


def effects_as_text(effects: Effects) -> str:
    lines = [*_what_was_read(effects), *_coverage(effects.tools)]
    for verdict in EFFECT_VERDICTS:
        rows = [row for row in (*effects.duplicates, *effects.unstable_keys) if row["verdict"] == verdict]
        if rows:
            lines += _findings(verdict, rows, effects.counts[verdict])
    for row in effects.gate:
        if row["reason"] in _BLIND_SPOTS:
            lines.append(f"  {styled('UNVERIFIABLE')}  {printable(_BLIND_SPOTS[row['reason']].format(**row))}")
            lines += paragraph(f"Next: {row['next_step']}", 4)
    lines += _suggestions(effects.tools)
    if effects.open_elsewhere:
        lines.append(f"Open incidents of other sources: {effects.open_elsewhere:,}, in workaudit__effect_incidents.")
    return "\n".join([*lines, ""])


def effects_result(effects: Effects) -> str:
    """What exit 0 means for the tool calls."""
    if effects.gate:
        return "no judged action was repeated, but the warnings above need a look"
    if any(effects.counts.values()):
        return "each finding about tool calls is acknowledged"
    return "no judged action was repeated"


def _what_was_read(effects: Effects) -> Iterator[str]:
    if not effects.files:
        return
    read = [file for file in effects.files if file["state"] == "read"]
    rows, loaded, enclosing = (sum(file[f"{name}_count"] for file in read) for name in ("row", "call", "enclosing"))
    causes = {
        "spans that are no tool call": rows - loaded,
        "other records of the same call": enclosing,
        "exported again": loaded - enclosing - sum(tool["call_count"] for tool in effects.tools),
    }
    left_out = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
    unread = Counter(file["state"] for file in effects.files if file["state"] != "read")
    passed_over = ", ".join(f"{count:,} {state}" for state, count in unread.items())
    yield (
        f"Files of calls read: {len(read):,}, with {rows:,} rows."
        + (f" Rows left out: {left_out}." if left_out else "")
        + (f" Files not read: {passed_over}." if unread else "")
    )
    unremarkable = ("audited before", "refused", "hidden", "a ledger", "a marker or a checksum")
    if barren := [
        file["path"] for file in effects.files if not file["call_count"] and file["state"] not in unremarkable
    ]:
        yield from paragraph(f"No call came from: {_first(barren)}")


def _first(names: list[str]) -> str:
    return ", ".join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else "")


def _suggestions(tools: list[Row]) -> Iterator[str]:
    if suggested := [tool for tool in tools if tool["suggested_fields"]][:MAX_NAMES]:
        yield "For each of these tools that changes something, check that its fields identify one action, and add:"
    for tool in suggested:
        option = shlex.quote(f"{tool['tool_name']}={tool['suggested_fields'].replace(', ', ',')}")
        yield printable(f"  --tool {option}")


def _coverage(tools: list[Row]) -> Iterator[str]:
    calls, judged = (sum(tool[count] for tool in tools) for count in ("call_count", "judged_count"))
    latest = max((tool["last_started_at"] for tool in tools if tool["last_started_at"]), default=None)
    yield f"Tool calls: {calls:,}, of which {judged:,} judged." + (
        f" The latest is from {utc(latest)}." if latest else ""
    )
    for judged_by, label in (
        ("fields", "Judged by their fields"),
        ("key", "Judged by key alone, so a key that changes on a retry goes unseen"),
        (None, "Not audited"),
    ):
        names = [
            f"{t['tool_name']} ({t['call_count']:,})" for t in tools if t["judged_by"] == judged_by and t["tool_name"]
        ]
        if names:
            yield from paragraph(f"{label}: {_first(names)}")


def _findings(verdict: str, rows: list[Row], total: int) -> Iterator[str]:
    yield f"  {styled(verdict)}  {_TITLES[verdict]}: {total:,}"
    is_of_keys = "field_kind" in rows[0]
    findings = (
        [list(fields) for _, fields in groupby(rows, lambda row: (row["source"], row["tool_name"], row["call_ids"]))]
        if is_of_keys
        else [[row] for row in rows]
    )
    for fields in findings:
        row = fields[0]
        places = [row["scope"] and f"scope {row['scope']}", row["source"] != "default" and f"source {row['source']}"]
        where = "".join(f", {place}" for place in places if place)
        what = _differences(fields) if is_of_keys else ": ".join(filter(None, (row["reason"], row["absent_fields"])))
        state = ", acknowledged" if row["is_acknowledged"] else ""
        yield "    " + printable(f"{row['tool_name'] or 'no tool_name'}{where}  ({what}{state})")
        if verdict != "UNVERIFIABLE" and (action := row.get("identifying_values") or row.get("identifying_fields")):
            yield "      " + printable(f"{'action' if row['identifying_values'] else 'fields'}: {action}")
        start = f" from {utc(row['first_started_at'])}" if row["first_started_at"] else ""
        yield "      " + printable(f"calls ({row['call_count']:,}{start}): {row['call_ids'] or 'no ids'}")
        if row.get("found_in"):
            yield "      " + printable(f"in {row['found_in']}")
        if row.get("receipt_ids"):
            yield "      " + printable(f"receipts: {row['receipt_ids']}")
        if row.get("work_id"):
            yield "      " + printable(
                f"incident {row['work_id']}, open since {utc(row['opened_at'].replace(microsecond=0))}"
            )
        if row["idempotency_key"] and not row["idempotency_key"].startswith("digest:"):
            yield f"      key: {row['idempotency_key']}"
    if total > len(findings):
        table = "workaudit__unstable_keys" if is_of_keys else "workaudit__duplicate_effects"
        yield f"    and {total - len(findings):,} more in {table}"
    for step in dict.fromkeys(row["next_step"] for row in rows):
        yield from paragraph(f"Next: {step}", 4)
    if not is_of_keys and not all(row["is_acknowledged"] for row in rows):
        yield "    Once it is dealt with: workaudit resolve INCIDENT --by WHO --why TEXT"


def _differences(fields: list[Row]) -> str:
    if fields[0]["field_name"] is None:
        return "the keys differ and no argument does"
    named = [f"{field['field_name']}: {field['field_kind']}" for field in fields[:MAX_NAMES]]
    return "differs in " + ", ".join(named) + (", and more" if len(fields) > MAX_NAMES else "")
