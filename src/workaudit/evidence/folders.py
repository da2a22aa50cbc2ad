"""Find the snapshot folders under a directory, and the file of each relation in them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workaudit.errors import EvidenceError
from workaudit.evidence.schema import Relation

MAX_DEPTH = 4
_FILE_NAME = re.compile(
    r"(?P<relation>[a-z_]+?)(?P<part>[-_. ]*(?:part)?[-_ (]*\d{1,5}\)?)?\.(?:(?:csv|tsv|jsonl)(?:\.gz)?|parquet)"
)
_SYSTEM_FOLDERS = {"lost+found", "__MACOSX"}


@dataclass(frozen=True, eq=False)
class Folder:
    path: Path
    files: dict[str, Path]


def find_folders(root: Path, relations: Sequence[Relation]) -> tuple[list[Folder], list[EvidenceError]]:
    """Return the folders that hold evidence, and an error for each that should and does not."""
    if not root.is_dir():
        raise EvidenceError(root, "is not a folder")
    names = [relation.name for relation in relations]
    folders: list[Folder] = []
    problems: list[EvidenceError] = []
    seen: set[tuple[int, int]] = set()

    def visit(path: Path, depth: int, is_expected: bool) -> None:
        try:
            status = path.stat()
            if (status.st_dev, status.st_ino) in seen:  # A link such as `latest` is no second snapshot.
                return
            seen.add((status.st_dev, status.st_ino))
            files, subfolders = _list(path, names)
        except EvidenceError as error:
            problems.append(error)
            return
        except OSError as error:
            problems.append(EvidenceError(path, f"cannot be read: {error.strerror}"))
            return
        if files:
            folders.append(Folder(path, files))
        elif is_expected and (not subfolders or depth == MAX_DEPTH):
            # It may be the newest export, dead before its first file. Skipping it would pass on older news.
            wanted = f"{', '.join(names)}, each as .csv, .tsv, .jsonl (also .gz) or .parquet"
            problems.append(EvidenceError(path, f"holds no evidence. Expected {wanted}"))
        for subfolder in subfolders if depth < MAX_DEPTH else ():
            visit(subfolder, depth + 1, is_expected and not files)

    visit(root, 0, is_expected=True)
    if not folders and len(problems) > 1:
        return [], [EvidenceError(root, f"holds no readable evidence. For example, {problems[0]}")]
    return folders, problems


def _list(path: Path, names: Sequence[str]) -> tuple[dict[str, Path], list[Path]]:
    files: dict[str, Path] = {}
    subfolders: list[Path] = []
    with os.scandir(path) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            match = _FILE_NAME.fullmatch(entry.name.lower())
            if match and (name := match["relation"]) in names:
                if match["part"]:
                    raise EvidenceError(path / entry.name, f"looks like a part or a copy of {name}. Keep one file")
                if name in files:
                    raise EvidenceError(path, f"holds {name} twice: {files[name].name} and {entry.name}")
                if not entry.is_file():
                    raise EvidenceError(path / entry.name, "is not a file")
                files[name] = path / entry.name
            elif entry.is_dir() and not entry.name.startswith(".") and entry.name not in _SYSTEM_FOLDERS:
                subfolders.append(path / entry.name)
    return files, subfolders
