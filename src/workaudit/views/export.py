"""Publish the public tables as files that a BI tool or a spreadsheet can hold open."""

import shutil
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen

from workaudit.errors import WorkauditError
from workaudit.text import sql_name, sql_string
from workaudit.views import publisher, tables
from workaudit.warehouse import Warehouse

_ABANDONED_AFTER_SECONDS = 86400
_FORMULA = r"['\x00-\x1f]|[\s\p{Z}]*[-=+@" + "\uff0d\uff1d\uff0b\uff20]"
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|jun|july?|aug(?:ust)?|(?:sep|oct|nov|dec)(?:t?ember|ober)?"
)
_PART = rf"(?:[-+.,:/%()\s\p{{N}}\p{{Z}}\p{{Sc}}etz]|[ap]m?|{_MONTH})"
# Text that a spreadsheet would run, or turn into a number, a date or a truth value, in any letter case. It gets an
# apostrophe in front. So does an apostrophe, so that dropping the first is exact. DuckDB and the page both use these.
MISREAD = rf"^(?:{_FORMULA}|{_PART}*\p{{N}}{_PART}*$|\s*(?:true|false)\s*$)"
SHOWN_AS_IT_IS = "^(?:0|[1-9][0-9]{0,10})$"


def export_tables(warehouse: Warehouse, folder: Path, file_format: str, wanted: Sequence[str]) -> dict[Path, int]:
    """Return each file with its row count. No file changes until all are written."""
    names = [f"workaudit__{name.removeprefix('workaudit__')}" for name in wanted] or list(tables.PUBLIC)
    for name in names if wanted else ():
        if name not in tables.PUBLIC:
            raise WorkauditError(f"{name} is not a public table. Choose from: {', '.join(tables.PUBLIC)}")
        warehouse.require(name)
    present = [name for name in dict.fromkeys(names) if warehouse.has(name)]
    if not present:
        warehouse.require("workaudit__snapshots")

    # Where the files will be, since a rename is atomic only within one file system.
    (home := folder if folder.exists() else folder.parent).mkdir(parents=True, exist_ok=True)
    for left in home.glob(f".export-{'?' * 32}"):
        with suppress(OSError):
            if left.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(left)
    scratch, counts = home.absolute() / f".export-{uuid.uuid4().hex}", {}
    command = [sys.executable, "-I", "-S", publisher.__file__, str(folder.absolute()), str(scratch)]
    with Popen(command, stdin=PIPE, stderr=PIPE, text=True, start_new_session=True) as mover:
        (drafts := scratch / publisher.DRAFTS).mkdir(parents=True)
        for name in present:
            kept = tables.is_remembered(warehouse) if name in tables.OF_DELIVERABLES else "true"
            sql, file = f"select * from {warehouse.table(name)} where {kept}", f"{name}.{file_format}"
            counts[folder / file] = write_rows(warehouse, sql, drafts / file, file_format)
        _, said = mover.communicate(" ".join(f"{name}.{file_format}" for name in dict.fromkeys(names)))
    if mover.returncode:
        raise WorkauditError(f"The files could not be moved into {folder}: {said.strip()}")
    return counts


def write_rows(warehouse: Warehouse, sql: str, path: Path, file_format: str, order: str | None = None) -> int:
    db, pulled = warehouse.workbench, f"pulled_{uuid.uuid4().hex}"
    db.execute("set timezone = 'UTC'")
    rows = warehouse.pull(sql, pulled)
    types = {sql_name(row[0]): row[1] for row in db.execute(f"describe from {rows}").fetchall()}
    cells = ", ".join(f"{_cell(column, kind, file_format)} as {column}" for column, kind in types.items())
    # Unquoted, `a;=1` would become a formula where the list separator is a semicolon.
    texts = ", ".join(column for column, kind in types.items() if kind == "VARCHAR")
    options = f"format csv, header, force_quote ({texts})" if file_format == "csv" else "format parquet"
    ordered = f"(from {rows} order by {order})" if order else rows
    copy = f"copy (select {cells} from {ordered}) to {sql_string(path)} ({options}, preserve_order {bool(order)})"
    [(count,)] = db.execute(copy).fetchall()
    if not warehouse.is_workbench:
        db.execute(f"drop table {pulled}")
    return int(count)


def _cell(column: str, kind: str, file_format: str) -> str:
    if kind == "TIMESTAMP WITH TIME ZONE":  # A lease may end at infinity, which few readers can hold.
        return f"if(isinf({column}), least(greatest({column}, '0001-01-02'), '9999-12-30'), {column})"
    if kind == "VARCHAR" and file_format == "csv":
        is_misread = f"regexp_matches({column}, {sql_string(MISREAD)}, 'i')"
        is_safe = f"regexp_matches({column}, {sql_string(SHOWN_AS_IT_IS)})"
        return f"if({is_misread} and not {is_safe}, '''' || {column}, {column})"
    return column
