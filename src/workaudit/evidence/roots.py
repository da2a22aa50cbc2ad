"""The snapshot folders under each evidence folder of a run, with whose they are."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from workaudit.errors import EvidenceError
from workaudit.evidence import snapshots
from workaudit.evidence.schema import SNAPSHOTS
from workaudit.evidence.snapshots import Declared, StatedCut
from workaudit.evidence.tool_calls import TOOL_CALLS
from workaudit.evidence.walk import FORMATS, OF_WORK, Folder, Walk, walk


@dataclass(frozen=True)
class Root:
    """An evidence folder. `name` is what a config calls it, and is the source of snapshots that state none."""

    path: Path
    cut: StatedCut
    name: str | None = None
    max_age_seconds: float | None = None


def declared_in(
    db: duckdb.DuckDBPyConnection, roots: Sequence[Root], taken: Collection[str]
) -> tuple[Walk, Declared, list[EvidenceError]]:
    found, problems = Walk(), list[EvidenceError]()
    owners: dict[Folder, Root] = {}
    for root in {root.path.resolve(): root for root in roots}.values():
        folders, refused = _snapshot_folders(root, walked := walk(root.path))
        found += walked
        problems += refused
        owners |= dict.fromkeys(folders, root)
    declared, undeclared = snapshots.declared(db, {folder: root.cut for folder, root in owners.items()})
    problems += undeclared
    ages: dict[object, float | None] = {root.name: root.max_age_seconds for root in roots if root.name}
    for folder, stated in list(declared.items()):
        root = owners[folder]
        for snapshot in stated:
            snapshot["source"] = source = snapshot["source"] or root.name
            # A typed cutoff says that old evidence is meant.
            is_old = root.cut.cutoff and not (root.name and SNAPSHOTS.name in folder.files)
            snapshot["max_age_seconds"] = -1 if is_old else ages.get(source, root.max_age_seconds)
            if source in taken and folder in declared:
                del declared[folder]
                problems.append(EvidenceError(folder.path, f'is of the source "{source}", as another is. Rename one'))
    return found, declared, problems


def _snapshot_folders(root: Root, found: Walk) -> tuple[list[Folder], list[EvidenceError]]:
    if not root.path.is_dir():
        return [], [EvidenceError(root.path, "is not a folder")]
    folders, problems = [], list(found.problems)
    for folder in found.folders:
        if refused := [error for name, error in folder.refused.items() if name in OF_WORK]:
            problems += refused
        elif folder.files.keys() & OF_WORK:
            folders.append(folder)
    is_typed = root.cut != StatedCut() and not root.name
    if is_typed and folders and all(SNAPSHOTS.name in folder.files for folder in folders):
        raise EvidenceError(root.path, "has a snapshots file, which states the cut. Leave out --cutoff and --source")
    # It may be the newest export, dead before its first file. Skipping it would pass on older news.
    expected = f"holds no evidence. Expected {', '.join(OF_WORK)}, as {FORMATS}"
    bare = _dead_exports(found) if folders or problems else [root.path]
    return folders, problems + [EvidenceError(path, expected) for path in bare]


def _dead_exports(found: Walk) -> list[Path]:
    """A folder of tool calls alone is none, unless the exports beside it hold calls too."""
    with_calls = {folder.path for folder in found.folders if TOOL_CALLS.name in folder.files | folder.refused}
    with_work = {folder.path for folder in found.folders if (folder.files | folder.refused).keys() & OF_WORK}
    return [path for path in found.bare if path not in with_calls or with_calls & with_work]
