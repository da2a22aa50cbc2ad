"""One vocabulary: verdicts, statuses, reasons and faults, the same in the terminal and on the page."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from workaudit.packaged import PROJECT_DIR
from workaudit.text import duration, utc

if TYPE_CHECKING:
    from workaudit.warehouse.base import Row

ACCOUNTED_FOR, FINDINGS_FOUND, BROKE, UNVERIFIABLE = 0, 1, 2, 3
# Each status of workaudit__source_status with its exit code, worst first.
EXIT_CODES = {"failing": FINDINGS_FOUND, "stale": UNVERIFIABLE, "unverifiable": UNVERIFIABLE, "pending": 0, "ok": 0}
# Worst first. The models own this order.
_RANKING = (PROJECT_DIR / "macros" / "verdicts.sql").read_text(encoding="utf-8").partition("macro finding_verdicts")[2]
FINDINGS: tuple[str, ...] = tuple(re.findall(r"'(\w+)'", _RANKING.partition("endmacro")[0]))
VERDICTS = (*FINDINGS, "CONSERVED")
EFFECT_FINDINGS = ("CONFIRMED", "POSSIBLE")
KEY_FINDINGS = ("UNSTABLE_KEY", "REUSED_KEY")
# Where the evidence cannot tell: amber, and exit 3.
DOUBTFUL = ("POSSIBLE", "UNVERIFIABLE")
BUCKETS = ("queued", "leased", "terminal")
STATES = ("open", "pending", "acknowledged", "closed")
# What a filter calls the task of work that has none.
NO_TASK = "(no task)"
MEANINGS = {
    "no_claim": "It was accepted, but it is not queued, not leased and has no terminal record.",
    "vanished": "It was open, and is now in no ledger, too soon to have ended and been pruned.",
    "abandoned": "The system gave it up because its worker died or could not run it. It did not fail; it was dropped.",
    "queue_is_empty": "The log shows it waiting, and the broker does not hold it.",
    "events_dropped": "A recorder was absent or lost events, so the log cannot be believed here.",
    "wiped": "The store was emptied or made anew since the snapshot before. Work in between left no trace.",
    "stranded": "It has not ended, and nothing is going to run it.",
    "left_the_evidence": "It was open, and is now in no ledger. Nothing shows whether it ended.",
    "may_be_running": "It is nowhere, but this queue keeps no record of running work.",
    "never_started": "It was enqueued long ago and has not started. A log cannot show that it is still in the queue.",
    "no_rows": "The log or table has no rows.",
    "cut_short": "The log now ends before a cutoff that was audited.",
    "cutoff_ahead": "The cutoff was ahead of the clock, so this snapshot supersedes nothing.",
    "all_after_cutoff": "Every acceptance is later than the cutoff, so a time zone is probably wrong.",
    "untrusted_server": "The server that was read cannot be believed.",
    "cannot_reveal_loss": "This evidence could not show lost work.",
    "second_cut_needed": "It has findings that skew could account for, and no earlier snapshot to compare with.",
    "unauthorized_cancellation": "Its terminal record needs an authorization and names nobody, so it does not count.",
    "unrecognised_outcome": "Its terminal record has an outcome that the terminal policy does not know.",
    "reopened_not_requeued": "Its terminal record was withdrawn for a retry, but it never came back to the queue.",
    "only_rows_after_cutoff": "It was accepted before the cutoff, and shows up elsewhere only after it.",
    "queued_leased_and_terminal": "It has a terminal record, yet it is both in the queue and under a valid lease.",
    "queued_and_leased": "It is under a valid lease and also in the queue, so a second worker can take it.",
    "queued_and_terminal": "It has a terminal record, yet it is in the queue, so it can run again.",
    "leased_and_terminal": "It has a terminal record, yet a worker holds a valid lease, so it may be running again.",
    "two_queue_entries": "It is in the queue twice, so it can run twice.",
    "two_leases": "Two attempts or workers hold valid leases on it at once.",
    "two_outcomes": "It has terminal records with different outcomes.",
    "finished_twice": "It has two terminal records, of different attempts or times.",
    "never_accepted": "A ledger holds it, but nothing says that it was ever accepted.",
    "lease_expired": "Its lease ended before the cutoff, and it is neither back in the queue nor finished.",
    "missed_deadline": "It is accounted for, but it did not end by its deadline.",
    "unanswered": "It was asked for, and the run went on or ended with no result for it.",
    "id_reused": "It was lost, and new work has since taken its id. What becomes of that work does not account for it.",
    "gap_in_log": "A part of the log went away before an audit had stored it. Work in that part may not show.",
    "jobs_behind": "Work is still being accepted, but the jobs table has had no job for any of it for a long time.",
    "incomplete_row": "One of its rows lacks a required value.",
    "outcome_may_be_pruned": "It is nowhere, but it is old enough for the queue to have pruned its outcome.",
    "row_without_work_id": "Some ledger rows have no work_id, and could belong to any id.",
    "rows_of_unknown_snapshot": "Some ledger rows name no known snapshot, and could belong to this one.",
    "no_cutoff": "The evidence does not say which instant it describes.",
    "conflicting_snapshots": "The snapshot has no id of its own.",
    "ledger_not_read": "A ledger was not read.",
    "row_count_differs": "A ledger does not have as many rows as the snapshot states.",
    "skew_above_bound": "The ledgers were read too far apart to describe one instant.",
    "no_snapshot": "The last audit was given no snapshot.",
    "unreadable_evidence": "The last audit could not reach or read a source, so recent losses may not show.",
    "not_recorded": "The last audit did not reach the history, so what is shown is older.",
    "too_old": "The source is stale: its newest snapshot is too old.",
    "in_queue": "It is in the queue, and nowhere else.",
    "valid_lease": "It is under one valid lease, and nowhere else.",
}
_ATTENTION = {
    "starved": "It has been runnable for too long. Check that a worker serves this queue and keeps up.",
    "overdue": "It has been leased for too long. Check that its worker makes progress, and does not only renew.",
    "unserved": "It waits in a queue that no live worker takes from. Start a worker for that queue, or move the work.",
    "may_have_run_twice": "It stalled and was started again, so it may have run twice. Check what it did.",
}
_CLOSINGS = {
    "returned": "back in the queue or running",
    "cleared": "nothing is owed for it any more",
    "redriven": "accepted again under the same id",
    "rules_changed": "no longer a finding, since the mapping or the policy changed",
    "corrected": "no longer a finding, since its records were corrected",
}
_ROW_DETAILS = {
    "happened_at": "at",
    "attempt_id": "attempt",
    "available_at": "runnable from",
    "worker_id": "worker",
    "lease_expires_at": "until",
    "outcome": "outcome",
    "authorized_by": "authorized by",
    "reopened_at": "reopened at",
}
DELIVERABLE_STEP = (
    "Look for the result where the worker wrote it, and check its effect receipts before you run the work again."
)


def meaning(reason: str, bucket: str | None = None) -> str:
    """In the terminal bucket the reason is an outcome, which users may name as they like."""
    return (
        "It has one terminal record, and is nowhere else."
        if bucket == "terminal"
        else MEANINGS.get(reason, _sentence(reason))
    )


def attention(kind: str) -> str:
    """Any other kind is an outcome, which users may name as they like."""
    return _ATTENTION.get(kind, f"It ended as {kind}. Find out why before you redrive it.")


def _sentence(name: str) -> str:
    return f"{plain(name).capitalize()}."


def severity(verdict: str) -> int:
    """Sorts the worst first."""
    ranked = (*FINDINGS, *EFFECT_FINDINGS, "CONSERVED")
    return ranked.index(verdict) if verdict in ranked else len(FINDINGS)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def plain(name: str) -> str:
    return name.lower().replace("_", " ")


def instant(at: datetime) -> str:
    return utc(at.replace(microsecond=0))


def age(at: datetime) -> str:
    seconds = (datetime.now(UTC) - at).total_seconds()
    return f"{duration(abs(seconds))} {'ago' if seconds >= 0 else 'in the future'}"


def urgency(source: "Row") -> tuple[int, int, int, str]:
    """Sorts rows of workaudit__source_status, worst first."""
    status, verdict = list(EXIT_CODES).index(source["status"]), severity(source["verdict"])
    return status, -source["open_incidents"], verdict, source["source"]


def standing(source: "Row") -> str:
    """A row of workaudit__source_status, in a few words."""
    return status(source) + (f" since {instant(source['since'])}" if source["since"] and not is_excused(source) else "")


def status(source: "Row") -> str:
    if is_excused(source):
        decided = "acknowledged" if source["acknowledged_incidents"] else "resolved"
        return f"not failing only because its findings are {decided}"
    return str(source["status"])


def is_excused(source: "Row") -> bool:
    return bool(source["status"] == "ok" and source["verdict"] != "CONSERVED")


def hides_in_totals(snapshot: "Row") -> bool:
    """Whether its lost ids are made up for by surplus ones, so that comparing counts would have shown nothing."""
    surplus = snapshot["duplicate_state_count"] or snapshot["phantom_count"]
    return bool(snapshot["totals_balance"] and snapshot["missing_count"] and surplus)


def doubts(source: "Row") -> Iterator[tuple[str, str | None]]:
    """What a row of workaudit__source_status holds against a source apart from its findings, with any detail."""
    if source["is_stale"]:
        yield "too_old", None
    if source["doubt"]:
        yield source["doubt"], source["doubt_detail"]


def description(finding: "Row") -> str:
    return ", ".join(f"{name} {finding[name]}" for name in ("task", "queue", "labels") if finding[name])


def origin(incident: "Row", beside: Iterable["Row"] = ()) -> str:
    """Less the worker, where the rows `beside` it name one."""
    named = {"worker_id": "last worker", "release": "release", "parent_id": "asked for by"}
    if any(row["worker_id"] for row in beside):
        del named["worker_id"]
    return ", ".join(f"{label} {incident[name]}" for name, label in named.items() if incident.get(name))


def closing(incident: "Row") -> str:
    """How a closed incident ended, and who decided."""
    if incident["resolved_by"]:
        return decision(incident)
    how = incident["resolution"] or "closed"
    return f"ended as {incident['outcome']}" if incident.get("outcome") else _CLOSINGS.get(how, plain(how))


def decision(incident: "Row") -> str:
    if incident["resolved_by"]:
        return f"resolved by {incident['resolved_by']}: {incident['resolved_why']}"
    if not incident["acknowledged_by"]:
        return ""
    if incident["state"] == "acknowledged" and incident["acknowledged_until"] > datetime.now(UTC):
        return acknowledgement(incident)
    return f"acknowledged by {incident['acknowledged_by']} ({incident['acknowledged_why']}), but that has ended"


def acknowledgement(incident: "Row") -> str:
    until = instant(incident["acknowledged_until"])
    return f"acknowledged by {incident['acknowledged_by']} until {until}: {incident['acknowledged_why']}"


def state(finding: "Row") -> str:
    if finding["is_resolved"]:
        return "resolved"
    return "acknowledged" if finding["is_acknowledged"] else "open" if finding["is_confirmed"] else "pending"


def row_details(row: "Row", said: str | None = None) -> str:
    """What a row of workaudit__finding_rows says, apart from its ledger, what it counts as and what was `said`."""
    return ", ".join(
        f"{label} {utc(value) if name.endswith('_at') else value}"
        for name, label in _ROW_DETAILS.items()
        if (value := row[name]) is not None and not (name == "outcome" and value in (row["counted_as"], said))
    )


def fault(row: "Row") -> str:
    if row["fault"] == "no_deliverable":
        return "no deliverable"
    columns = f" on {row['column_name']}" if row["column_name"] else ""
    return f"fails {row['expectation']}{columns}" + (f" ({row['description']})" if row["description"] else "")
