"""A source of traces or transcripts. It is audited as the event log that it amounts to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from workaudit.config import Mapped, Rows
from workaudit.config.fields import MistakeAt
from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence.calls import files, traces, work
from workaudit.evidence.diagnose import READ_ERRORS
from workaudit.evidence.load import Read
from workaudit.evidence.mapped.load import load_source
from workaudit.evidence.mapped.survey import survey
from workaudit.record.event import as_lines
from workaudit.warehouse import Warehouse
from workaudit.warehouse.duck import scratch_duckdb


@dataclass(frozen=True)
class Traced:
    name: str
    log: Mapped

    def load(self, warehouse: Warehouse, labels: Sequence[str]) -> tuple[dict[str, Any], Read]:
        return load_source(warehouse, self.name, self.log, labels, may_link=False)

    @property
    def facts(self) -> Mapping[str, Any]:
        return {}


def fetch_traces(name: str, source: Mapped, folder: Path) -> Traced:
    found = files.at(_matches(Path(str(source.origin))))
    if found.problems:
        raise found.problems[0]
    if table := next((path for path, kind in found.kinds.items() if kind != "trace"), None):
        raise WorkauditError(f"{table}: is neither a trace nor a transcript")
    if not found.kinds:
        raise WorkauditError(f"{source.origin}: holds no trace or transcript")
    # A killed agent leaves no last span, so only the clock can show that its call is overdue.
    is_live = source.live is not False
    with scratch_duckdb(folder) as scratch, (folder / "events.jsonl").open("wb") as log:
        events = work.events_in(scratch.workbench, list(found.kinds), is_live=is_live)
        while batch := list(islice(events, 10_000)):
            log.write(as_lines(batch))
    # What is unanswered was decided from all the spans at once, so no row of this log is late.
    settings = {"origin": Path(log.name), "is_traces": False, "late": source.late or 0, "live": is_live}
    return Traced(name, source.model_copy(update=settings))


def _matches(origin: Path) -> list[Path]:
    whole = origin.absolute()
    return [origin] if origin.exists() else sorted(Path(whole.anchor).glob(str(whole.relative_to(whole.anchor))))


def holds_traces(rows: Rows) -> bool:
    """By its first file. A log of jobs may have messages in its payloads, and is still a log."""
    matches = _matches(Path(str(rows.origin)))
    paths = (file for path in matches for file in (sorted(path.iterdir()) if path.is_dir() else [path]))
    first = next((path for path in paths if path.is_file() and path.name[0] != "." and path.stat().st_size), None)
    try:
        if not (first and traces.is_trace(traces.opening(first))):
            return False
    except (EvidenceError, *READ_ERRORS):
        return False
    try:
        return bool(survey(rows).matched.doubts)
    except (WorkauditError, MistakeAt):
        return True
