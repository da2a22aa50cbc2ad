"""A check of deliverables as text for a terminal or a log."""

from collections.abc import Iterator

import click

from workaudit.text import printable
from workaudit.verify.run import Verification
from workaudit.views import tables, words
from workaudit.views.summary.show import IDS_PER_VERDICT
from workaudit.views.summary.style import styled
from workaudit.warehouse.base import Row

_RESULTS = {
    0: "every completed id has a deliverable that meets the suite",
    1: "some deliverables are absent or wrong",
    3: "the evidence cannot tell which ids are completed",
}


def as_text(result: Verification) -> str:
    lines = [
        f"{result.completed_count:,} completed ids: {result.absent_count:,} with no deliverable, "
        f"{result.failed_count:,} failing an expectation."
    ]
    if result.ignored_rows:
        lines.append(f"Rows that belong to no completed id, and were not checked: {result.ignored_rows:,}.")
    if result.lookalike_count:
        lines.append(
            "Ids with no deliverable that differ from such a row only by namespace, letter case or a trailing .0: "
            f"{result.lookalike_count:,}."
        )
    for fault in result.faults:
        lines += _fault(fault)
    for snapshot in result.unverifiable:
        lines += ["", f"{styled('UNVERIFIABLE')}  " + printable(f"source {snapshot['source']}: {snapshot['reason']}")]
    lines.append("")
    if result.faults:
        lines.append(f"Next: {words.DELIVERABLE_STEP}")
    if result.data_docs:
        lines.append(printable(f"Data Docs: {result.data_docs}"))
    return "\n".join([*lines, f"Exit {result.exit_code}: {_RESULTS[result.exit_code]}."])


def _fault(fault: Row) -> Iterator[str]:
    count = f"{fault['id_count']:,}" if fault["id_count"] else "the deliverables as a whole"
    yield f"\n{click.style(printable(words.fault(fault)), 'red', bold=True)}: {count}"
    for row in fault["ids"][:IDS_PER_VERDICT]:
        yield "    " + printable(row["work_id"] + ("" if row["namespace"] == "default" else f" in {row['namespace']}"))
    if fault["id_count"] > IDS_PER_VERDICT:
        yield f"    and {fault['id_count'] - IDS_PER_VERDICT:,} more in {tables.FAULTS}"
