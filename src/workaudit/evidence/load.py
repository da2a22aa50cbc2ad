"""Fill the raw tables from an evidence directory. A folder is loaded whole or not at all."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence import diagnose, snapshots, tables
from workaudit.evidence.blame import Blame
from workaudit.evidence.cells import prepare
from workaudit.evidence.ledgers import Ledger
from workaudit.evidence.roots import Root, declared_in
from workaudit.evidence.schema import LEDGERS, SNAPSHOTS
from workaudit.evidence.snapshots import Declared, StatedCut
from workaudit.evidence.text_files import discard_copies
from workaudit.evidence.unread import to_read
from workaudit.evidence.walk import OF_WORK, Folder, Walk
from workaudit.warehouse import Warehouse, raw_name

# From this size on, copying a ledger costs more than opening its files for each pass over it.
LINK_FROM_BYTES = 2**20


@dataclass(frozen=True)
class Read:
    """What became of the input. `rows` is those now in the raw ledgers, and those left out."""

    files: int = 0
    rows: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    ignored: dict[Path, str] = field(default_factory=dict)
    ignored_columns: list[str] = field(default_factory=list)
    # Why a log cannot be believed, though it was read.
    doubt: str | None = None

    def __add__(self, other: "Read") -> "Read":
        left_out = dict(Counter(self.left_out) + Counter(other.left_out))
        columns = sorted({*self.ignored_columns, *other.ignored_columns})
        ignored, doubt = self.ignored | other.ignored, self.doubt or other.doubt
        return Read(self.files + other.files, self.rows + other.rows, left_out, ignored, columns, doubt)


@dataclass(frozen=True)
class Loaded:
    snapshots: int
    skipped_folders: int
    problems: list[EvidenceError]
    has_calls: bool = False
    read: Read = field(default_factory=Read)
    walk: Walk = field(default_factory=Walk)
    # The problems that snapshots already lay on their own sources. Any other may be of any source of the job.
    unread: list[EvidenceError] = field(default_factory=list)


def load(
    warehouse: Warehouse,
    root: Path,
    cut: StatedCut,
    *,
    may_link: bool,
    labels: Sequence[str] = (),
    again_since: datetime | None = None,
) -> Loaded:
    """With `may_link`, large Parquet files are checked and then read where they lie, not copied."""
    job = str(snapshots.undated(root))
    return load_roots(warehouse, job, [Root(root, cut)], may_link=may_link, labels=labels, again_since=again_since)


def load_roots(
    warehouse: Warehouse,
    job: str,
    roots: Sequence[Root],
    *,
    may_link: bool,
    labels: Sequence[str] = (),
    again_since: datetime | None = None,
    unread: Mapping[str, str] | None = None,
    taken: Collection[str] = (),
) -> Loaded:
    """`unread` has why a source gave no evidence. `taken` are the run's sources that are loaded in another way."""
    db = warehouse.workbench
    prepare(db)
    found, declared, problems = declared_in(db, roots, taken)
    wanted = dict(to_read(warehouse, declared, again_since))
    skipped = declared.keys() - wanted.keys()
    named = [EvidenceError(Path(name), why) for name, why in (unread or {}).items()]
    others = {*taken, *(unread or ())}
    blame = Blame(warehouse, job, {root.name: root.path for root in roots if root.name}, declared, others)

    while (doubted := blame.sources(problems) | dict(unread or {})) or wanted or taken:
        absent = {Folder(Path(name)): [snapshots.of_unread_source(name, why)] for name, why in doubted.items()}
        ledgers = [Ledger(db, relation.with_labels(labels), wanted) for relation in LEDGERS]
        try:
            _write(warehouse, ledgers, wanted | absent, may_link, job)
        except diagnose.READ_ERRORS:
            faults = [(ledger.folders[fault.path], fault) for ledger in ledgers for fault in ledger.faults()]
            if not faults:
                raise
            for folder, fault in faults:
                problems.append(fault)
                wanted.pop(folder, None)
        else:
            discard_copies(db)
            read, count = _account(found, wanted, skipped, ledgers), sum(map(len, wanted.values()))
            blamed = problems + named if doubted else []
            return Loaded(count, len(skipped), problems + named, read=read, walk=found, unread=blamed)
    raise WorkauditError("\n".join(map(str, problems)))


def _account(found: Walk, wanted: Declared, skipped: set[Folder], ledgers: list[Ledger]) -> Read:
    ignored = found.ignored | dict.fromkeys(found.others, "not named after a ledger")
    files = 0
    for folder in found.folders:
        paths = [path for name in OF_WORK for path in folder.files.get(name, ())]
        if folder in wanted:
            files += len(paths)
        else:
            ignored |= dict.fromkeys(paths, "audited before" if folder in skipped else "in a refused folder")
    left_out = tables.left_out([table for ledger in ledgers for table in ledger.selection.tables])
    columns = sorted({heading for ledger in ledgers for heading in ledger.selection.unknown_headings})
    return Read(files, sum(ledger.rows for ledger in ledgers) + left_out.total(), dict(left_out), ignored, columns)


def _write(warehouse: Warehouse, ledgers: list[Ledger], wanted: Declared, may_link: bool, job: str) -> None:
    with warehouse.replacing() as replace:
        filled: set[Path] = set()
        rows = 0
        for ledger in ledgers:
            selection = ledger.select(list(ledger.folders))
            is_large = sum(path.stat().st_size for path in ledger.filled) >= LINK_FROM_BYTES * len(wanted)
            view = selection.view if may_link and is_large else None
            replace(name := raw_name(ledger.relation.name), view or selection.sql, bool(view))
            ledger.check(None if view else name)
            # A copied row is in memory twice: in its table, and in the audit's group-by.
            rows += ledger.rows * (1 if view else 2)
            filled.update(ledger.filled)

        def is_read(folder: Folder, ledger: str) -> bool | None:
            # Spark writes parts of no bytes, and then its marker.
            paths = folder.files.get(ledger, [])
            return bool(paths) and (
                all(path in filled or path.with_name("_SUCCESS").exists() for path in paths) or None
            )

        # Last, for engines without transactions: until it is there, the ledgers name no snapshot.
        replace(raw_name(SNAPSHOTS.name), snapshots.as_sql(wanted, job, is_read), False)
    warehouse.expect_rows(rows)
