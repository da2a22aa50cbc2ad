"""Open what a mapping names. A fault in it comes out with its file, line and heading."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import duckdb

from workaudit.config import Rows, presets, spellings
from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence import diagnose
from workaudit.evidence.mapped import strays
from workaudit.evidence.mapped.parts import Bookmark
from workaudit.evidence.schema import Column, Relation
from workaudit.evidence.tables import Table, has_no_bytes, scan
from workaudit.evidence.text_files import discard_copies
from workaudit.evidence.walk import files_at, with_rotated_parts

T = TypeVar("T")
_NO_ROWS = (".md", ".yml", ".yaml")


class Origins(ExitStack):
    """A database stays open, in one transaction, until this closes."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        super().__init__()
        self.db = db
        self.callback(discard_copies, db)
        self._database = functools.cache(self._connect)

    def read(
        self,
        rows: Rows,
        use: Callable[[list[Table]], T],
        check: Callable[[list[Table]], object] | None = None,
        only: Sequence[Path] = (),
        new: Bookmark | None = None,
    ) -> T:
        """Give the rows to `use`. If that fails on a file, `check` is run on fewer and fewer to find which."""
        if not isinstance(rows.origin, Path):
            table = self._database(rows.origin.get_secret_value())(rows.table, new)
            try:
                return use([table])
            except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
                raise diagnose.without_line(table.headers[0].path, error) from None
        files, expected = only or files_of(rows), replace(expected_of(rows), starts=new.starts if new else {})

        def opened(paths: Sequence[Path]) -> list[Table]:
            return list(scan(self.db, [path for path in paths if not has_no_bytes(path)], expected))

        def checked(paths: Sequence[Path]) -> None:
            if some := opened(paths):
                (check or use)(some)

        try:
            if tables := opened(files):
                return use(tables)
        except diagnose.READ_ERRORS:
            if faults := diagnose.unreadable(self.db, expected, files, checked):
                raise faults[0] from None
            raise
        finally:
            with suppress(duckdb.Error):
                self.db.execute(f"drop table if exists {strays.TABLE}")
        raise EvidenceError(rows.origin, "is empty, as an export that failed leaves it")

    def _connect(self, url: str) -> Callable[[str | None, Bookmark | None], Table]:
        if not (find_spec("psycopg") and find_spec("psycopg2")):
            raise WorkauditError("a Postgres URL needs workaudit installed with its `postgres` extra")
        from workaudit.evidence.mapped.postgres import database

        return self.enter_context(database(self.db, url))


def files_of(rows: Rows) -> list[Path]:
    """None for a table at a URL."""
    if not isinstance(origin := rows.origin, Path):
        return []
    files = [path for path in files_at(origin) if path == origin or path.suffix.lower() not in _NO_ROWS]
    if rows.kind == "events":
        parts = with_rotated_parts(files or [origin])
        # For a moment after a rotation, only the older parts exist.
        files = [path for path in parts if path != origin or path.exists() or (files and len(parts) == 1)]
    if not files:
        is_glob = bool(set(str(origin)) & set("*?["))
        problem = "holds no file" if origin.is_dir() else "matches no file" if is_glob else "does not exist"
        raise EvidenceError(origin, problem)
    if wrong := next((path for path in files if not path.is_file()), None):
        raise EvidenceError(wrong, "is not a file")
    return files


def expected_of(rows: Rows) -> Relation:
    """The header is the line with most of the headings that we could use. None is sure, so every line is tried."""
    names = dict.fromkeys(_usable_headings(rows))
    columns = (Column("no such heading", required=True), *map(Column, names))
    origin = rows.origin if isinstance(rows.origin, Path) else Path()
    root = next((folder for folder in (origin, *origin.parents) if folder.is_dir()), None)
    is_log, is_live = rows.kind == "events", bool(getattr(rows, "live", False))
    words = frozenset(spellings.by_word("events", getattr(rows, "values", {})))
    header, patterns = tuple(rows.header), tuple(rows.pattern or ())
    return Relation(rows.kind, columns, header, patterns, rows.rows, root, is_log, is_live, words)


def _usable_headings(rows: Rows) -> Iterator[str]:
    for headings in (*rows.columns.values(), *presets.columns(rows.preset).values()):
        yield from headings or ()
    for name, others in spellings.columns(rows.kind).items():
        # A row may hold "created" too.
        yield from (heading for heading in (name, *others) if not spellings.meaning("events", heading))
