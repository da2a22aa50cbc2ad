"""A summary as text for a terminal or a log, or as JSON."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import TYPE_CHECKING

from workaudit.text import printable, utc
from workaudit.views import tables, words
from workaudit.views.summary.read import Summary
from workaudit.views.summary.show_effects import effects_as_text, effects_result
from workaudit.views.summary.style import paragraph, styled
from workaudit.views.words import VERDICTS, counted
from workaudit.warehouse.base import Row

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

IDS_PER_VERDICT = 10
MAX_SNAPSHOTS = 20
_RESULTS = {
    0: "every accepted id is accounted for",
    1: "confirmed findings",
    2: "some evidence could not be read",
    3: "the evidence cannot tell",
}
_UNKNOWN_FILE = "not named after a ledger"


def as_json(result: "DataclassInstance") -> str:
    # Not asdict, which would first copy every value of every finding.
    def plain(value: "datetime | Decimal | DataclassInstance") -> object:
        if isinstance(value, datetime):
            return utc(value)
        return float(value) if isinstance(value, Decimal) else vars(value)

    return json.dumps(result, default=plain, indent=2)


def snapshots_as_text(summary: Summary) -> str:
    lines: list[str] = []
    sources, gate = {row["source"]: row for row in summary.sources}, tables.grouped(summary.gate, "source")
    for name, snapshots in tables.grouped(summary.snapshots[:MAX_SNAPSHOTS], "source").items():
        lines += [*_source(sources[name], snapshots, gate[name]), ""]
    if rest := summary.snapshots[MAX_SNAPSHOTS:]:
        counts = [f"{n:,} {v}" for v in VERDICTS if (n := sum(row["verdict"] == v for row in rest))]
        lines += [f"{len(rest):,} more snapshots ({', '.join(counts)}) are in workaudit__snapshots.", ""]
    notes = [line for problem in gate[None] for line in _doubt(problem)]
    if count := summary.older_with_findings:
        notes.append(f"Older snapshots in this run that were not conserved: {count:,}. See workaudit__incidents.")
    if others := summary.other_sources:
        listed = ", ".join(f"{row['source']} ({row['status']})" for row in others[:IDS_PER_VERDICT])
        more = f" and {len(others) - IDS_PER_VERDICT:,} more" if len(others) > IDS_PER_VERDICT else ""
        notes.append(printable(f"Other sources in this warehouse, which do not decide this run: {listed}{more}."))
    if summary.read:
        notes.append(printable(_what_was_read(summary.read)))
    return "\n".join([*lines, *notes])


def _what_was_read(read: Row) -> str:
    text = f"Read {counted(read['files'], 'file')}, {counted(read['rows'], 'row')}"
    text += "".join(f", {rows:,} left out ({cause})" for cause, rows in read["left_out"].items()) + "."
    unknown = [path for path, reason in read["ignored"].items() if reason == _UNKNOWN_FILE]
    parts = [
        f"{counted(count, 'file')} ({reason}{': ' + ', '.join(unknown[:5]) if reason == _UNKNOWN_FILE else ''})"
        for reason, count in Counter(read["ignored"].values()).items()
    ]
    if columns := read["ignored_columns"]:
        parts.append(f"{counted(len(columns), 'column')} ({', '.join(columns[:IDS_PER_VERDICT])})")
    return text + (f" Ignored {', '.join(parts)}." if parts else "")


def as_text(summary: Summary) -> str:
    parts = [snapshots_as_text(summary)] if summary.snapshots or not summary.effects else []
    if summary.effects:
        parts.append(effects_as_text(summary.effects))
    return "\n".join([*parts, f"Exit {summary.exit_code}: {_result(summary)}."])


def _result(summary: Summary) -> str:
    if summary.exit_code:
        return _RESULTS[summary.exit_code]
    results = []
    if any(row["verdict"] != "CONSERVED" for row in summary.snapshots):
        results.append("each finding is pending, acknowledged or resolved")
    elif summary.snapshots:
        is_early = all(row["rows_after_cutoff"] and not row["conserved_count"] for row in summary.snapshots)
        results.append("no id has been judged yet, as its rows lie after the cutoff" if is_early else _RESULTS[0])
    if summary.effects:
        results.append(effects_result(summary.effects))
    return "; ".join(results)


def _source(source: Row, snapshots: list[Row], raised: list[Row]) -> Iterator[str]:
    for row in snapshots:
        verdict = source["verdict"] if row is snapshots[0] else row["verdict"]
        if row is snapshots[0] or row["verdict"] != "CONSERVED":
            yield f"{styled(verdict)}  " + printable(f"source {row['source']}, snapshot {row['snapshot_id']}")
            yield from _snapshot(row, source if row is snapshots[0] else None)
    for problem in raised:
        if problem["first_ids"] is None:
            yield from _doubt(problem)
        elif problem["verdict"] == "CONSERVED":
            more = ", ..." if problem["occurrences"] > problem["first_ids"].count(", ") + 1 else ""
            yield printable(
                f"  Needs attention: {problem['occurrences']:,} {problem['reason']} ({problem['first_ids']}{more})"
            )
    if source["source"] == "default" and any(_is_absent(finding) for row in snapshots for finding in row["findings"]):
        yield from paragraph("Hint: no source is named. If these snapshots are of several systems, name each one.")


def _is_absent(finding: Row) -> bool:
    return finding["reason"] in ("vanished", "left_the_evidence") or finding["detail"] == "no longer in the evidence"


def _doubt(problem: Row) -> Iterator[str]:
    detail = problem["detail"] or (f"{problem['occurrences']:,}" if problem["occurrences"] > 1 else None)
    yield f"  {styled('UNVERIFIABLE')}  " + printable(problem["reason"] + (f" ({detail})" if detail else ""))
    yield from paragraph(words.meaning(problem["reason"]), 4)
    yield from paragraph(f"Next: {problem['next_step']}", 4)


def _snapshot(row: Row, source: Row | None) -> Iterator[str]:
    if row["cutoff_at"]:
        skew = f", skew {row['skew_seconds']:f}".rstrip("0").rstrip(".") + " s" if row["skew_seconds"] else ""
        yield f"  cutoff {utc(row['cutoff_at'])} ({words.age(row['cutoff_at'])}){skew}"
    if source and source["status"] != "ok":
        yield f"  The source is {words.standing(source)}."
    if not row["is_in_evidence"]:
        yield "  This snapshot is from an earlier run."
    if row["is_coherent"]:
        yield from _counts(row)
    if row["note"]:
        yield from paragraph(f"Note: {row['note']}")
    for verdict, findings in groupby(row["findings"], key=lambda finding: finding["verdict"]):
        yield from _findings(verdict, list(findings), row[f"{verdict.lower()}_count"])


def _counts(row: Row) -> Iterator[str]:
    buckets = ", ".join(f"{row[f'{bucket}_count']:,} {bucket}" for bucket in words.BUCKETS)
    yield f"  {row['conserved_count']:,} conserved: {buckets}"
    if row["left_out_count"]:
        yield f"  {row['left_out_count']:,} left out: they come after the cutoff, or were never acknowledged."
    if count := row["rows_after_cutoff"]:
        yield f"  {counted(count, 'row')} {'lies' if count == 1 else 'lie'} after the cutoff, for the next audit."
    if words.hides_in_totals(row):
        yield f"  Totals balance ({row['accepted_rows']:,} accepted, as many placed), but the ids do not."
    for pair in row["lookalikes"]:
        yield f"  Missing ids that differ from a phantom only by {pair['difference']}: {pair['missing_ids']:,}."


def _findings(verdict: str, findings: list[Row], total: int) -> Iterator[str]:
    yield f"  {styled(verdict)}  {total:,}"
    for finding in findings:
        namespace = "" if finding["namespace"] == "default" else f" in {finding['namespace']}"
        reason = finding["reason"] + (f": {finding['detail']}" if finding["detail"] else "")
        state = "" if words.state(finding) == "open" else f", {words.state(finding)}"
        yield (
            "    "
            + printable(f"{finding['work_id']}{namespace}  ({reason}{state})  {words.description(finding)}").rstrip()
        )
    if total > len(findings):
        yield f"    and {total - len(findings):,} more in workaudit__findings"
    for step in dict.fromkeys(finding["next_step"] for finding in findings if not finding["is_resolved"]):
        yield from paragraph(f"Next: {step}", 4)
