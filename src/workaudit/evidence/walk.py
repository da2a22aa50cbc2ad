"""The one walk of the input. By its name alone, each file is a relation's, ignored, refused or left to the caller."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from workaudit.errors import EvidenceError
from workaudit.evidence.bases import base_of
from workaudit.evidence.headings import is_slip, plain
from workaudit.evidence.schema import LEDGERS, SNAPSHOTS
from workaudit.evidence.streams import COMPRESSED
from workaudit.evidence.tool_calls import TOOL_CALLS

FORMATS = ".csv, .tsv, .txt, .json, .jsonl or .ndjson, each also with .gz or .zst, or .parquet or .xlsx"
MAX_PARTS = 20_000
OF_WORK = [relation.name for relation in (SNAPSHOTS, *LEDGERS)]
_NAMES = [*OF_WORK, TOOL_CALLS.name]
_SUFFIX = rf"(\.(csv|tsv|txt|json|jsonl|ndjson)({COMPRESSED})?|(\.\w+)?\.parquet|\.xlsx)"
# accepted_0_1_0, accepted-000000000001, accepted_page2, accepted0000_part_00. "accepted (1)" is a copy.
_NUMBER = r"([-_.]?(part|page|chunk|shard|batch)?[-_.]?\d)(t?\d|z|[-_.]\d|[-_](part|of)[-_]\d)*"
_PART = re.compile(rf"({'|'.join(_NAMES)})({_SUFFIX}|{_NUMBER}({_SUFFIX}|{COMPRESSED})?)")
_FOLDER_OF_PARTS = re.compile(rf"({'|'.join(_NAMES)}){_SUFFIX}?")
_DAY = re.compile(r"(?<!\d)20\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_t]?\d{4,6}z?(?!\d))?")
_MAY_HOLD_ROWS = re.compile(r"\.(csv|tsv|txt|n?d?jsonl?|parquet|xls.?|ods|avro|orc|zip|gz|zst)\b")
# What logrotate, Python's handlers and their like put after a log's name, or before its suffix.
_ROTATED = re.compile(r"[-._](?:\d[-\d_.:TZ]*|old)|(?:\.\d+|[-._]20\d\d-?[01]\d[-\d_.:TZ]*)(\.[a-z]+)")
_IGNORED = {
    "hidden": re.compile(r"\..*|~\$.*|lost\+found|__MACOSX|Thumbs\.db|desktop\.ini"),
    "a marker or a checksum": re.compile(
        r"_(SUCCESS|(common_|spark_)?metadata|(started|committed)_.*)|.*(manifest|\.md5|\.sha\d*)"
    ),
    "a backup": re.compile(r".*(~|\.bak|\.orig)"),
}


@dataclass(frozen=True, eq=False)
class Folder:
    """By relation: its parts, or why they cannot be read as one."""

    path: Path
    files: dict[str, list[Path]] = field(default_factory=dict)
    refused: dict[str, EvidenceError] = field(default_factory=dict)


@dataclass(frozen=True)
class Walk:
    folders: list[Folder] = field(default_factory=list)
    # Named after no relation.
    others: list[Path] = field(default_factory=list)
    ignored: dict[Path, str] = field(default_factory=dict)
    problems: list[EvidenceError] = field(default_factory=list)
    # Where a snapshot should be and is not, as when an export died before its first file.
    bare: list[Path] = field(default_factory=list)

    def __add__(self, other: "Walk") -> "Walk":
        folders, others, ignored = (
            self.folders + other.folders,
            self.others + other.others,
            self.ignored | other.ignored,
        )
        return Walk(folders, others, ignored, self.problems + other.problems, self.bare + other.bare)


def is_table(path: Path) -> bool:
    """Whether the name alone says so. Only a relation's name makes .txt a table."""
    return bool(re.search(rf"{_SUFFIX}$", path.name.lower())) and ".txt" not in path.name.lower()


def walk(*roots: Path) -> Walk:
    found = Walk()
    seen: set[Path] = set()

    def visit(path: Path, is_expected: bool) -> None:
        if (real := path.resolve()) in seen:
            found.ignored[path] = "a second way to the same folder"
            return
        seen.add(real)
        try:
            folder, subfolders = _sort(path, found)
        except OSError as error:
            found.problems.append(EvidenceError(path, f"cannot be read: {error.strerror}"))
            return
        if folder.files or folder.refused:
            found.folders.append(folder)
        is_expected &= {*folder.files, *folder.refused}.isdisjoint(OF_WORK)
        if is_expected and not subfolders:
            found.bare.append(path)
        for subfolder in subfolders:
            visit(subfolder, is_expected)

    for root in roots:
        if root.is_dir():
            visit(root, is_expected=True)
        else:
            found.others.append(root)
    return found


def files_at(pattern: Path) -> list[Path]:
    """A file, or the files that a folder holds at any depth or a glob matches, but for those plainly to be ignored."""
    seen: set[Path] = set()

    def inside(path: Path) -> Iterator[Path]:
        if not path.is_dir():
            yield path
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            for entry, is_folder in _visible(path, {}):
                yield from inside(entry) if is_folder else [entry]

    matches: Iterable[Path] = [pattern]
    if not (pattern.exists() or pattern.is_symlink()):
        start = next(parent for parent in pattern.parents if parent.is_dir())
        matches = (
            match
            for match in start.glob(re.sub(r"\*\*(?=[^/])", "**/*", str(pattern.relative_to(start))))
            if not any(names.fullmatch(step) for step in match.relative_to(start).parts for names in _IGNORED.values())
        )
    files: set[Path] = set()
    for match in matches:
        for file in inside(match):
            steps = set(file.parts) - set(pattern.parts)
            if "_delta_log" in steps:
                raise EvidenceError(pattern, "is a Delta table, whose folder also holds rows that were replaced")
            if "_temporary" not in steps:  # What Spark has not committed.
                files.add(file)
            _refuse_if_too_many(pattern, len(files))
    return sorted(files)


def with_rotated_parts(files: list[Path]) -> list[Path]:
    named = {file for file in files if file.suffix not in (".parquet", ".xlsx") and file.parent.is_dir()}
    beside = (path for folder in {file.parent for file in named} for path, _ in _visible(folder, {}))
    every = {*files, *(path for path in beside if path.is_file() and not named.isdisjoint(_before_rotation(path)))}
    # Beside its original, a new compressed part is still being written.
    twins = (path for path in every if re.fullmatch(COMPRESSED, path.suffix) and path.with_suffix("") in every)
    return sorted(every - {path for path in twins if time.time() - path.stat().st_mtime < 60})


def current_part(path: Path) -> Path:
    """The file that a rotated part once was. Any other is its own."""
    return next((current for current in _before_rotation(path) if current.exists()), path)


def is_rotated(path: Path) -> bool:
    return current_part(path) != path


def _before_rotation(path: Path) -> Iterator[Path]:
    name = re.sub(rf"({COMPRESSED}|\.xz|\.zip|\.Z)$", "", path.name)
    for separator in re.finditer(r"(?<=.)[-._]", name):
        if mark := _ROTATED.fullmatch(name, separator.start()):
            yield path.with_name(name[: separator.start()] + (mark[1] or ""))


def _refuse_if_too_many(place: Path, parts: int) -> None:
    if parts > MAX_PARTS:
        raise EvidenceError(place, f"has more parts than the limit of {MAX_PARTS:,}. Merge them, or name fewer")


def has_entries(folder: Path) -> bool:
    return folder.is_dir() and bool(_visible(folder, {}))


def holds_only_tables(folder: Path) -> bool:
    """Whether it is the parts of one log or table, and no evidence folder, even a misnamed one."""
    entries = _visible(folder, {})
    names = (entry for entry, is_folder in entries if not is_folder)
    folders = (entry.name for entry, is_folder in entries if is_folder and entry.name != "_temporary")
    if not (entries and all("=" in name for name in folders) and all(map(_may_be_part, names))):
        return False
    found = walk(folder)
    return bool(found.others) and not found.folders and not any(map(_nearly_named, found.others))


def _may_be_part(path: Path) -> bool:
    return is_table(path) or bool(re.search(rf"\.(log|csv|jsonl?)\b|^[^.]*\d[^.]*({COMPRESSED})?$", path.name.lower()))


def _visible(path: Path, ignored: dict[Path, str]) -> list[tuple[Path, bool]]:
    """Each entry that is not plainly to be ignored, and whether it is a folder."""
    with os.scandir(path) as entries:
        listed = sorted((entry.name, entry.is_dir()) for entry in entries)
    ignored |= {path / name: why for name, _ in listed for why, names in _IGNORED.items() if names.fullmatch(name)}
    if ("_SUCCESS", False) in listed and ("_temporary", True) in listed:
        ignored[path / "_temporary"] = "left by Spark"
    return [(path / name, is_folder) for name, is_folder in listed if path / name not in ignored]


def _sort(path: Path, found: Walk) -> tuple[Folder, list[Path]]:
    parts: dict[str, list[Path]] = defaultdict(list)
    subfolders: list[Path] = []
    others: list[Path] = []
    for entry, is_folder in _visible(path, found.ignored):
        match = (_FOLDER_OF_PARTS if is_folder else _PART).fullmatch(entry.name.lower())
        if match and not is_folder:
            parts[match[1]].append(entry)
        elif match and (inside := _parts_in(entry, match[1], found.ignored)):
            parts[match[1]] += inside
        else:
            (subfolders if is_folder else others).append(entry)
    for other in others:
        if parts and (name := _nearly_named(other)):
            parts[name].append(other)
        else:
            found.others.append(other)
    folder = Folder(path)
    for name, paths in parts.items():
        try:
            folder.files[name] = _as_one(path, name, paths)
            if (base := base_of(path, name)).is_file():
                folder.files[name].append(base)
                found.ignored.pop(base.parent, None)
        except EvidenceError as error:
            folder.refused[name] = error
            found.ignored.update(dict.fromkeys(paths, "refused"))
    return folder, subfolders


def _parts_in(path: Path, name: str, ignored: dict[Path, str]) -> list[Path] | None:
    """None for a folder of snapshots that only happens to have a relation's name."""
    parts = []
    for entry, is_folder in _visible(path, ignored):
        inside = _parts_in(entry, name, ignored) if is_folder and not entry.is_symlink() else [entry]
        if inside is None or ((match := _PART.fullmatch(entry.name.lower())) and match[1] != name):
            return None
        parts += inside or [entry]
    return parts


def _nearly_named(path: Path) -> str | None:
    stem = plain(path.name.partition(".")[0])
    near = (name for name in _NAMES if plain(name) in stem or is_slip(plain(name), stem.rstrip("0123456789")))
    return next(near, None) if _MAY_HOLD_ROWS.search(path.name.lower()) else None


def _as_one(folder: Path, name: str, paths: list[Path]) -> list[Path]:
    """Rows that go unread can hide lost work, and so can an older copy's. So doubt is refused."""
    if name == TOOL_CALLS.name and all(map(is_table, paths)):
        return paths  # A call has an id, so to read it twice does no harm.
    _refuse_if_too_many(folder / name, len(paths))
    kinds = set()
    for path in paths:
        *between, file_name = path.relative_to(folder).parts
        if not path.is_file() or not all("=" in step for step in between[1:]):
            problem = "is not a file" if path.parent == folder else "is no part of a plain, finished export"
            raise EvidenceError(path, problem)
        if not re.fullmatch(rf".*({_SUFFIX}|^[^.]*\d[^.]*({COMPRESSED})?)" if between else _PART, file_name.lower()):
            advice = f"If it is a part, name it as in {name}_2.csv. If not, move it away"
            raise EvidenceError(path, f"may hold rows of {name}, and would go unread. {advice}")
        day = None if between else _DAY.search(file_name.lower())
        kinds.add((*between[:1], day and day[0], *re.findall(r"\.\D[^.]*", file_name.lower())))
        if len(kinds) > 1:
            both = " and ".join(str(one.relative_to(folder)) for one in (paths[0], path))
            raise EvidenceError(folder, f"holds {name} twice: {both}. Parts have one format, and one date if any")
    return paths
