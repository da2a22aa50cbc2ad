"""Files as DuckDB relations with their own headings. What the headings mean is for readers.py."""

import glob
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import duckdb

from workaudit.errors import EvidenceError
from workaudit.evidence import text_headers, text_lines
from workaudit.evidence.bases import BASE, replaced_in
from workaudit.evidence.headings import Header, plain
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import file_format, opening
from workaudit.evidence.text_files import Delimited, Text
from workaudit.text import sql_name, sql_string

Files = dict[int, Path]
# Each line that fails to parse costs an exception.
_MAY_BE_OBJECT = "starts_with(line, '{') and not starts_with(line, '{''')"


@dataclass(frozen=True)
class Table:
    """Files that can be read in one scan."""

    headers: list[Header]
    # By plain heading: its type, and the SQL for its cell.
    columns: dict[str, tuple[str, str]]
    # What to write after `from`, given the plain headings that are wanted. It also has file_number.
    rows: Callable[[Sequence[str]], str]
    # True if it needs only the files, and so can be stored as a view.
    stands_alone: bool = False
    # A pattern for the numbers whose point may, in these files, be that of thousands.
    doubtful_number: str | None = None
    # For text files, whose rows also have `line`.
    text: Text | None = None

    @property
    def log(self) -> Text | None:
        """Files that may hold lines which are no record."""
        return self.text if self.text and self.text.expected.is_log else None


def left_out(tables: Sequence[Table]) -> Counter[str]:
    """Once they have been read: the lines that were no row, by cause."""
    return sum((table.text.left_out for table in tables if table.text), Counter())


def scan(db: duckdb.DuckDBPyConnection, paths: Sequence[Path], expected: Relation) -> Iterator[Table]:
    """`expected` only tells the header from a title. A file's number is its place in `paths`."""
    alike: dict[tuple[str, ...], Files] = defaultdict(dict)
    partitions = [_partition(path, expected) for path in paths]
    for number, path in enumerate(paths):
        alike["base" if path.parent.name == BASE else format_of(path, expected), *partitions[number]][number] = path
    readers = {"parquet": _parquet, "base": _bases, "jsonl": _json, "text": _text, "delimited": _delimited}
    for (kind, *keys), files in alike.items():
        for table in readers[kind](db, files, expected):
            for key in (key for key in keys if plain(key) not in table.columns):
                values = ", ".join(sql_string(partition.get(key, "")) for partition in partitions)
                table.columns[plain(key)] = ("VARCHAR", f"[{values}][file_number + 1]")
                table.headers[:] = [Header(one.path, [*one.cells, key], one.line) for one in table.headers]
            yield table


def format_of(path: Path, expected: Relation) -> str:
    if (found := file_format(path)) == "parquet":
        return found
    return "text" if expected.patterns else "delimited" if expected.header else found


def _partition(path: Path, expected: Relation) -> dict[str, str]:
    """Spark and DuckDB move a partition's columns out of its files, into a path such as accepted/namespace=eu/."""
    steps = list(takewhile(lambda step: "=" in step, reversed(path.parent.parts)))
    if expected.root and path.is_relative_to(expected.root):
        steps = [step for step in path.relative_to(expected.root).parent.parts if "=" in step]
    elif steps and path.name.lower().startswith(expected.name):  # A snapshot folder's name is only a name.
        steps *= path.parents[len(steps)].name.lower().startswith(expected.name)
    pairs = (step.replace("__HIVE_DEFAULT_PARTITION__", "").split("=", 1) for step in steps)
    return {unquote(key): unquote(value) for key, value in pairs}


def has_no_bytes(path: Path) -> bool:
    return path.stat().st_size == 0 if file_format(path) == "parquet" else not opening(path)


def parquet_scan(paths: Sequence[Path], function: str = "read_parquet") -> str:
    # DuckDB takes brackets in a path for a pattern, and `a=b` for a column.
    listed = ", ".join(sql_string(glob.escape(str(path.absolute()))) for path in paths)
    return f"{function}([{listed}]{', hive_partitioning = false' if function == 'read_parquet' else ''})"


def typed_table(db: duckdb.DuckDBPyConnection, path: Path, rows: str, file_number: str = "0") -> Table:
    """Anything that DuckDB can describe, such as a table pulled from a warehouse. Errors will name `path`."""
    described = db.execute(f"describe from {rows}").fetchall()
    columns = {plain(name): (kind, sql_name(name)) for name, kind, *_ in described}
    numbered = f"(select columns(name -> name <> 'file_number'), {file_number} as file_number from {rows})"
    return Table([Header(path, [row[0] for row in described])], columns, lambda _: numbered, stands_alone=True)


def _parquet(db: duckdb.DuckDBPyConnection, files: Files, _: Relation) -> Iterator[Table]:
    # Files are read together only if alike: unifying types would turn 64-bit ids into floats.
    numbers = {str(path.absolute()): number for number, path in files.items()}
    alike = db.execute(f"""
        select list(file_name) from (
            select file_name, list((name, type, converted_type, logical_type) order by column_id) as shape
            from {parquet_scan(list(files.values()), "parquet_schema")} group by file_name
        ) group by shape""").fetchall()
    for (names,) in alike:
        group = sorted(numbers[name] for name in names)
        number = f"{group}[cast(file_index as integer) + 1]" if len(group) > 1 else str(group[0])
        yield typed_table(db, files[group[0]], parquet_scan([files[n] for n in group]), number)


def _bases(db: duckdb.DuckDBPyConnection, files: Files, _: Relation) -> Iterator[Table]:
    """A base's own snapshot_id is that of the snapshot which first wrote it."""
    for number, path in files.items():
        replaced = f"{parquet_scan([replaced_in(path)])} as replaced on base.file_row_number = replaced.row_number"
        rows = f"(select * exclude (snapshot_id) from {parquet_scan([path])} as base anti join {replaced})"
        yield typed_table(db, path, rows, str(number))


def _delimited(db: duckdb.DuckDBPyConnection, files: Files, expected: Relation) -> Iterator[Table]:
    alike: dict[tuple[str, ...], dict[int, text_headers.TextHeader]] = defaultdict(dict)
    seen: list[str] = []
    for number, path in files.items():
        seen = (header := text_headers.find_header(path, expected, seen)).cells
        alike[header.separator, *header.cells][number] = header
    yield from (_cells(Delimited(db, headers, expected)) for headers in alike.values())


def _cells(text: Delimited) -> Table:
    names = dict(zip(map(plain, text.header.cells), text.names, strict=True))

    def rows(wanted: Sequence[str]) -> str:
        return text.cells(dict.fromkeys(names[key] for key in wanted if key in names))

    columns = {key: ("VARCHAR", f"trimmed_{name}") for key, name in names.items()}
    return Table([text.header], columns, rows, doubtful_number=_doubtful_number(text.header), text=text)


def _doubtful_number(header: text_headers.TextHeader) -> str | None:
    """Semicolons come from places where 86.400 is a whole number. In a workbook, only text keeps such a last zero."""
    if header.path.suffix.lower() == ".xlsx":
        return r"-?[1-9]\d?\d?\.\d\d0"
    return r"-?[1-9]\d?\d?\.\d{3}" if header.separator == ";" else None


def _text(db: duckdb.DuckDBPyConnection, files: Files, expected: Relation) -> Iterator[Table]:
    """The first pattern that matches a line gives its cells."""
    rows = (text := Text(db, files, expected)).rows
    cells: dict[str, list[str]] = defaultdict(list)
    is_unmatched = ["true"]
    for at, pattern in enumerate(map(re.compile, expected.patterns)):
        found = f"regexp_extract(line, {sql_string(pattern.pattern)}, {[f'g{n + 1}' for n in range(pattern.groups)]})"
        rows = f"(select *, case when {' and '.join(is_unmatched)} then {found} end as match_{at} from {rows})"
        for name, number in pattern.groupindex.items():
            cells[name].append(f"nullif(match_{at}.g{number}, '')")
            is_unmatched.append(f"match_{at}.g{number} = ''")
    columns = {plain(name): ("VARCHAR", f"cell_{at}") for at, name in enumerate(cells)}
    picked = ", ".join(f"coalesce({', '.join(some)}) as cell_{at}" for at, some in enumerate(cells.values()))
    rows = f"(select file_number, line, {picked} from {rows})"
    yield Table([Header(files[min(files)], list(cells))], columns, lambda _: rows, text=text)


def _json(db: duckdb.DuckDBPyConnection, files: Files, expected: Relation) -> Iterator[Table]:
    lines = (text := Text(db, files, expected)).rows
    # A key may first appear on the last line, so all are seen before any is read.
    its_keys = f"case when {_MAY_BE_OBJECT} then try(json_keys(line)) end"
    shapes = db.execute(f"select file_number, {its_keys} from {lines} group by all order by all").fetchall()
    objects = [(number, keys) for number, keys in shapes if keys is not None]
    if objects != shapes and not (expected.is_log and (objects or files[min(files)].suffix != ".json")):
        raise _no_object(files[min(number for number, keys in shapes if keys is None)], expected)
    spellings: dict[str, dict[str, None]] = defaultdict(dict)
    of_files: dict[int, Counter[str]] = defaultdict(Counter)
    for number, keys in objects:
        of_files[number] |= Counter(map(plain, keys))
        for key in keys:
            spellings[plain(key)][key] = None
    cells = {heading: f"cell_{at}" for at, heading in enumerate(spellings)}

    def rows(wanted: Sequence[str]) -> str:
        keys = [key for heading in wanted for key in spellings[heading]]
        pointers = ", ".join(sql_string("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
        fields = f"json_extract_string(line, cast([{pointers}] as varchar[]))"
        fields = fields if objects == shapes else f"case when {_MAY_BE_OBJECT} then try({fields}) end"
        picked = "".join(
            f", coalesce({', '.join(f'fields[{keys.index(key) + 1}]' for key in spellings[h])}) as {cells[h]}"
            for h in wanted
            if spellings[h]
        )
        return f"(select file_number, line{picked} from (select *, {fields} as fields from {lines}))"

    alike = {tuple(sorted(found.elements())): number for number, found in of_files.items()}
    headers = [Header(files[number], [min(spellings[h]) for h in found]) for found, number in alike.items()]
    columns = {heading: ("VARCHAR", cell) for heading, cell in cells.items()}
    yield Table(headers, columns, rows, text=text)


def _no_object(path: Path, expected: Relation) -> EvidenceError:
    for number, line in enumerate(text_lines.lines(path, expected), start=1):
        try:
            if line.strip() and not isinstance(json.loads(line.strip()), dict):
                return EvidenceError(path, "is not a JSON object. Write one object on each line", number, "1")
        except json.JSONDecodeError as error:
            return EvidenceError(path, f"is not valid JSON: {error.msg}", number, str(error.colno))
        except RecursionError:
            continue
    return EvidenceError(path, "is not valid JSON")
