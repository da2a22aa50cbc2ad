"""Decide which files hold tool calls, and which of those need reading."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workaudit.errors import EvidenceError
from workaudit.evidence.calls import traces
from workaudit.evidence.diagnose import READ_ERRORS
from workaudit.evidence.tool_calls import TOOL_CALLS
from workaudit.evidence.walk import FORMATS, OF_WORK, Walk, is_table, walk

# A file this close to the newest is read again. A call's spans may lie in two files that rotation cut apart.
_RECENT_SECONDS = {"table": 3600, "trace": 2 * 86400}
# Raise it when a release finds more in the same file, so that each file is read once more.
_READER = 2
_MAY_HOLD_CALLS = re.compile(r"\.(csv|tsv|n?d?jsonl?|parquet|xls.?|ods|avro|orc|zip|gz|zst|pb|binpb)\b")
_HEADING = re.compile(rb"(?i)\btool.?name\b.*\bcall.?id\b|\bcall.?id\b.*\btool.?name\b")
_JSON_ROWS, _TOOL_NAME = re.compile(rb'\[?\s*\{\s*"'), re.compile(rb"(?i)tool.?name")


@dataclass
class CallFiles:
    # Each is a "table" or a "trace".
    kinds: dict[Path, str] = field(default_factory=dict)
    ignored: dict[Path, str] = field(default_factory=dict)
    problems: list[EvidenceError] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.kinds or self.problems)


def at(paths: Sequence[Path]) -> CallFiles:
    """These files, and the tables and traces anywhere in these folders."""
    walked = walk(*paths)
    found = in_evidence(walked)
    found.problems += walked.problems
    found.ignored |= {path: why for path, why in walked.ignored.items() if why != "refused"}
    for folder in walked.folders:
        found.ignored |= {path: "a ledger" for name in OF_WORK for path in folder.files.get(name, ())}
    snapshots = {folder.path for folder in walked.folders if not folder.files.keys().isdisjoint(OF_WORK)}
    for path in walked.others:
        _sort(found, path, is_named=path in paths, is_beside_ledgers=path.parent in snapshots)
    return found


def in_evidence(walked: Walk) -> CallFiles:
    """The tool_calls of every snapshot folder. An old folder may hold calls that the guard has since pruned."""
    found = CallFiles()
    for folder in walked.folders:
        if problem := folder.refused.get(TOOL_CALLS.name):
            found.problems.append(problem)
        for path in folder.files.get(TOOL_CALLS.name, ()):
            _sort(found, path, is_named=True, is_part=True)
    return found


def _sort(
    found: CallFiles, path: Path, *, is_named: bool, is_part: bool = False, is_beside_ledgers: bool = False
) -> None:
    """Traces are known by their content, since rotation gives them any name."""
    try:
        if not path.is_file():
            raise EvidenceError(path, "is not a file")
        opening = traces.opening(path)
    except EvidenceError as error:
        found.problems.append(error)
    except READ_ERRORS as error:
        found.problems.append(EvidenceError(path, f"cannot be read: {getattr(error, 'strerror', None) or error}"))
    else:
        has_headings = _HEADING.search(opening.partition(b"\n")[0])
        if traces.is_trace(opening):
            found.kinds[path] = "trace"
        elif not opening and not is_named and ".json" in path.name.lower():
            found.ignored[path] = "empty"  # An exporter opens its next file before it has a span for it.
        elif is_beside_ledgers and not (is_named or has_headings):
            found.ignored[path] = "beside ledgers, and not named tool_calls"
        elif is_table(path) and not is_part and _JSON_ROWS.match(opening) and not _TOOL_NAME.search(opening):
            problem = "is JSON, but holds no spans or messages of a known format, and no rows with a tool_name"
            found.problems.append(EvidenceError(path, problem))
        elif is_part or is_table(path):
            found.kinds[path] = "table"
        elif is_named or _MAY_HOLD_CALLS.search(path.name.lower()) or has_headings:
            problem = f"is neither a trace or transcript in UTF-8 JSON, nor a table of calls named {FORMATS}"
            found.problems.append(EvidenceError(path, problem))
        else:
            found.ignored[path] = "neither a trace nor a table"


def fingerprints(found: CallFiles, settings: object) -> dict[Path, str]:
    """Equal for as long as reading a file again would give the same calls."""
    stats, how = {path: path.stat() for path in found.kinds}, (settings, _READER)
    return {
        path: hashlib.sha256(repr((path.resolve(), stat.st_size, stat.st_mtime_ns, how)).encode()).hexdigest()
        for path, stat in stats.items()
    }


def needless(found: CallFiles, prints: dict[Path, str], audited: Collection[str]) -> set[Path]:
    """The files whose calls are all in the history already. Never the newest."""
    times = {path: path.stat().st_mtime for path in found.kinds}
    newest = max(times.values(), default=0)
    return {
        path
        for path, kind in found.kinds.items()
        if prints[path] in audited and times[path] < newest - _RECENT_SECONDS[kind]
    }
