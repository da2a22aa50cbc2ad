"""An explanation as text for a terminal."""

from collections.abc import Callable, Iterator
from datetime import datetime

import click

from workaudit.text import printable, utc
from workaudit.views import words
from workaudit.views.explain.read import Explanation, Place
from workaudit.views.summary import style
from workaudit.warehouse.base import Row

MAX_ROWS = 50
MAX_SPELLS = 20
_NO_FINDING = "no finding"
_STATES = {
    "open": "It is confirmed.",
    "pending": "It is pending: the next audit confirms it, unless skew accounts for it.",
    "acknowledged": "It did not fail that audit, as it was acknowledged then.",
    "resolved": "It has been resolved.",
}


def as_plain_text(explanation: Explanation) -> str:
    """Without colour, and for a reader that wraps lines itself."""
    return click.unstyle(as_text(explanation, lambda text, indent=2: [" " * indent + printable(text)]))


def as_last_seen(work_id: str, incidents: list[Row]) -> str:
    """What is known of an id without the warehouse: its incidents, with their rows."""
    lines = [line for row in incidents for line in _incident(row)] or [f"{work_id} has no incident"]
    note = "  This is as of the last audit. The warehouse is busy, and the rest follows when it is free."
    return "\n".join(map(printable, [*lines, "", note]))


def _incident(row: Row) -> Iterator[str]:
    verdict = row["verdict"] + (", now closed" if row["closed_at"] else "")
    yield f"{verdict}  {row['work_id']}  (source {row['source']}, namespace {row['namespace']})"
    yield f"  {row['reason']}: {words.meaning(row['reason'])}"
    yield f"  First found at {_when(row['opened_at'])}."
    state = words.closing(row) if row["closed_at"] else words.decision(row)
    yield from (f"  {said}" for said in (row["detail"], words.description(row), words.origin(row), state) if said)
    yield from (f"    {kept['counted_as']}  {words.row_details(kept, row['detail'])}" for kept in row["rows"])
    if not row["closed_at"]:
        yield f"  Next: {row['next_step']}"


def as_text(explanation: Explanation, paragraph: Callable[..., list[str]] = style.paragraph) -> str:
    blocks = ["\n".join(_place(explanation.work_id, place, paragraph)) for place in explanation.places]
    if explanation.places_left_out:
        blocks.append(f"It is in {explanation.places_left_out:,} more places. Name one with --namespace or --source.")
    return "\n\n".join(blocks)


def _when(instant: datetime | None) -> str:
    return f"{utc(instant)} ({words.age(instant)})" if instant else "not stated"


def _place(work_id: str, place: Place, paragraph: Callable[..., list[str]]) -> Iterator[str]:
    now, finding = place.now, place.last_finding
    title = printable(f"{work_id}  (source {place.source}, namespace {place.namespace})")
    yield f"{style.styled(now['verdict']) if now['verdict'] else _NO_FINDING.upper()}  {title}"
    if now["verdict"]:
        detail = f" ({now['detail']})" if now["detail"] else ""
        yield from paragraph(f"{now['reason']}{detail}: {words.meaning(now['reason'], now['bucket'])}")
    else:
        yield "  Nothing is owed for it in the newest snapshot."
    yield printable(f"  Snapshot {now['snapshot_id']}, cutoff {_when(now['cutoff_at'])}.")
    yield f"  The source is {words.standing(place.source_status)}."
    for reason, about in words.doubts(place.source_status):
        yield from paragraph(f"{reason}{f' ({about})' if about else ''}: {words.meaning(reason)}", 4)
    if finding and (described := words.description(finding)):
        yield printable(f"  It is of {described}.")
    for incident in place.incidents[-MAX_SPELLS:]:
        which = f"The incident of {utc(incident['opened_at'])}"
        if decided := words.decision(incident):
            yield from paragraph(f"{which} was {decided}")
        if incident["closed_at"] and not incident["resolved_by"]:
            yield from paragraph(f"{which} closed at {utc(incident['closed_at'])}: {words.closing(incident)}.")
    for incident in place.incidents[-1:]:
        if origin := words.origin(incident | {"parent_id": None}):
            yield from paragraph(f"It ran on: {origin}.")
        if incident["due_at"]:
            yield f"  Its deadline is {_when(incident['due_at'])}."
    for number, parent in enumerate(place.parents):
        judged = f"{parent['verdict']} ({parent['reason']})" if parent["verdict"] else "not known to the audit"
        yield from paragraph(f"{'That' if number else 'It'} was asked for by {parent['work_id']}, which is {judged}.")
    if finding:
        yield from _finding(finding, now)
    if finding or len(place.history) > 1:
        yield from _history(place.history)

    steps = [now["next_step"]] if now["next_step"] and now["state"] != "resolved" else []
    if now["attention"]:
        yield from paragraph(f"Needs attention ({now['attention']}): {words.attention(now['attention'])}")
    if place.deliverable_faults:
        yield f"\n  Deliverable, checked {_when(place.deliverable_faults[0]['verified_at'].replace(microsecond=0))}:"
        yield from (f"    {printable(words.fault(row))}" for row in place.deliverable_faults)
        steps.append(words.DELIVERABLE_STEP)
    for step in steps:
        yield ""
        yield from paragraph(f"Next: {step}")


def _finding(finding: Row, now: Row) -> Iterator[str]:
    if now["state"]:
        yield f"  First found at {_when(finding['first_seen_at'])}. {_STATES[now['state']]}"
    else:
        yield printable(f"  It was last {finding['verdict']} at {utc(finding['cutoff_at'])}: {finding['reason']}.")
        yield f"  First found at {_when(finding['first_seen_at'])}."
    ends = [row["lease_expires_at"] for row in finding["rows"] if row["lease_expires_at"]]
    if finding["verdict"] == "EXPIRED_LEASE" and ends:
        yield f"  Its lease ended at {_when(max(ends))}."
    yield "\n" + printable(f"  Its last known rows as of snapshot {finding['snapshot_id']}, and what each counts as:")
    rows = finding["rows"][:MAX_ROWS]
    width = max((len(row["counted_as"]) for row in rows), default=0)
    for row in rows:
        details = words.row_details(row, finding["detail"])
        yield printable(f"    {row['ledger']:8}  {row['counted_as']:{width}}  {details}").rstrip()
    if left_out := len(finding["rows"]) - len(rows):
        yield f"    and {left_out:,} more, which --json lists"


def _history(spells: list[Row]) -> Iterator[str]:
    yield "\n  Verdicts:"
    for number, spell in enumerate(spells):
        if 0 < number <= len(spells) - MAX_SPELLS:
            if number == 1:
                yield f"    {len(spells) - MAX_SPELLS:,} more changes, which --json lists"
            continue
        start, end = (utc(spell[name]) if spell[name] else "no cutoff" for name in ("from", "to"))
        verdict = f"{spell['verdict']} ({spell['reason']})" if spell["verdict"] else _NO_FINDING
        span = f", in {spell['snapshots']:,} snapshots until {end}" if spell["snapshots"] > 1 else ""
        yield printable(f"    {start}  {verdict}{span}")
