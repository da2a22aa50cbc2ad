"""Text files as DuckDB's CSV reader gives them: as lines, or as cells.

It reads a tidied copy of each. Left alone, it takes a gzip file that was cut short for whole, gives up on mixed line
ends, and cannot start or stop in the middle of a log that is being written.
"""

import glob
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import duckdb

from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence import text_lines, unfinished
from workaudit.evidence.headings import plain
from workaudit.evidence.schema import Relation
from workaudit.evidence.streams import MAX_LINE_BYTES
from workaudit.evidence.text_headers import TextHeader, cells_of
from workaudit.evidence.walk import is_rotated
from workaudit.text import sql_string

TITLE, FILLER = "above the header", "blank, ruled, a total or a repeated header"
UNFINISHED = "an unfinished last line, which waits for the next audit"
# What psql, mysql and sqlcmd print around rows: ----+----, (3 rows), 3 rows in set. And a code fence.
_FILLER = r"|```|[-+=: ]*---[-+=: ]*|\(\d+ [^\d()]+\)|\d+ rows? (in set|selected).*"
# A spreadsheet's row of sums. No time is so short a number.
_TOTAL = r"(Grand |GRAND )?(Totals?|TOTALS?|Sum|SUM):?"
_SUM = r"(-?(\d{1,7}|\d{1,3}([,.\pZ]\d{3})+)([.,]\d+)?)?"
_OPEN_QUOTE = "has a quote that is not closed properly"
_NO_CHARACTER = "\U0010ffff"
# How any of those, or an empty row or a header, could begin.
_ODD_START = rb"\n(?:[^0-9A-Za-z]|T[oO][tT]|S[uU][mM]|G[rR][aA]|[0-9]++ row|%b)"
_PADDING = re.compile(rb' (?:[,;\t|"\n]|(?<![^,;\t|"\n] ))')
_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))")
_REJECTS = """
    select cast(split_part(file_path, '-', -1) as integer), trim(any_value(csv_line), chr(10)),
        bool_and(cast(error_type as varchar) like '%COLUMNS')
    from text_rejects inner join text_scans using (scan_id, file_id)
    group by file_path, line order by 1, line"""
_folders = weakref.WeakKeyDictionary[duckdb.DuckDBPyConnection, tuple[Path, "weakref.finalize[..., object]"]]()


def discard_copies(db: duckdb.DuckDBPyConnection) -> None:
    """Once no query needs them. Otherwise they go with the connection."""
    if db in _folders:
        _folders.pop(db)[1]()


@dataclass
class Text:
    """Files of lines, by number. Reading them fills `left_out` and `strays`."""

    db: duckdb.DuckDBPyConnection
    files: Mapping[int, Path]
    expected: Relation
    # Lines that were no row, by cause.
    left_out: Counter[str] = field(default_factory=Counter)
    # The lines of a log that could not even be split into cells, each with its file's number.
    strays: list[tuple[int, str]] = field(default_factory=list)
    separator: str | None = None

    @cached_property
    def rows(self) -> str:
        """What to write after `from`. It has `line` and `file_number`."""
        for number in self.files:
            self._copy(number, map(_with_whole_escapes, self._blocks(number)))
        lines = self._reader(["line"], f"delim = '{_NO_CHARACTER}', quote = '', escape = ''")
        trimmed = "if(line < '!' or suffix(line, ' ') or suffix(line, '\t'), trim(line, ' \t'), line)"
        return f"(from (select {trimmed} as line, file_number from {lines}) where line <> '')"

    def _blocks(self, number: int, header: TextHeader | None = None) -> Iterator[bytes]:
        path, expected, earlier = self.files[number], self.expected, b""
        start = expected.starts.get(path, 0)
        for block in text_lines.blocks(path, expected, start, header.line if header and not start else 0):
            if expected.is_log and not block.endswith(b"\n") and (last := block.decode().strip()):
                is_over = is_rotated(path)
                is_growing = (expected.is_live or start > 0) and not is_over
                if unfinished.may_be_cut(last, earlier, expected, header, is_growing):
                    self.strays += [(number, last)] * is_over
                    self.left_out[UNFINISHED] += not is_over
                    return
            yield (earlier := block)

    def _copy(self, number: int, blocks: Iterable[bytes], mode: str = "wb") -> None:
        with self._path_of(number).open(mode, buffering=0) as copy:
            for block in blocks:
                try:
                    while block:
                        block = block[copy.write(block) :]
                except OSError as error:
                    raise WorkauditError(f"{copy.name}: {error.strerror}. Set TMPDIR to a folder with room") from None

    def _path_of(self, number: int) -> Path:
        if self.db not in _folders:
            folder = tempfile.mkdtemp(prefix="workaudit-")
            _folders[self.db] = Path(folder), weakref.finalize(self.db, shutil.rmtree, folder, True)
        return _folders[self.db][0] / f"{plain(self.expected.name)}-{number}"

    def _reader(self, names: list[str], options: str) -> str:
        copies = ", ".join(sql_string(glob.escape(str(self._path_of(number)))) for number in self.files)
        columns = ", ".join(f"{name}: 'varchar'" for name in names)
        number = f"{[*self.files]}[cast(file_index as integer) + 1]" if len(self.files) > 1 else min(self.files)
        # Tidying can make a line longer.
        return f"""(
            select *, {number} as file_number
            from read_csv([{copies}], columns = {{{columns}}}, auto_detect = false, header = false, new_line = '\\n',
                hive_partitioning = false, max_line_size = {2 * MAX_LINE_BYTES}, buffer_size = {2 * MAX_LINE_BYTES},
                {options}))"""


def _with_whole_escapes(block: bytes) -> bytes:
    """Half of a surrogate pair stays, as the text of its escape."""
    if b"\\" in block and (b"\\ud" in block or b"\\uD" in block):
        return _ESCAPE.sub(lambda escape: b"\\" * bool(escape[1]) + escape[0], block)
    return block


def _padded(pattern: str) -> str:
    return rf"[\s\pZ]*(?:{pattern})[\s\pZ]*"


class Delimited(Text):
    """Files that have one header."""

    def __init__(self, db: duckdb.DuckDBPyConnection, headers: Mapping[int, TextHeader], expected: Relation) -> None:
        self.headers, self.header = headers, headers[min(headers)]
        super().__init__(db, {n: one.path for n, one in headers.items()}, expected, separator=self.header.separator)
        self.names = [f"cell_{at}" for at in range(len(self.header.cells))]
        # What the bytes show. Most files then need no pass for rejects, and no trimming.
        self._is_regular, self._is_padded, self._has_line_breaks = True, False, False

    def cells(self, names: Iterable[str]) -> str:
        """The rows, with these cells trimmed."""
        rows = self.rows
        clean = ", trimmed({0}) as {0}" if self._is_padded else ", coalesce({0}, '') as {0}"
        return f"(select file_number, line {''.join(map(clean.format, names))} from {rows})"

    @cached_property
    def rows(self) -> str:
        # DuckDB can drop all that follows an open quote without a word. So it must reject this, a copy's last line.
        end, unended = self.header.separator.join(_NO_CHARACTER * (len(self.names) + 1)), dict[int, Path]()
        for number, header in self.headers.items():
            self._copy(number, map(self._surveyed, self._blocks(number, header)))
            self.left_out[TITLE] += header.title_lines * (not self.expected.starts.get(header.path))
            if not self._is_regular:
                self._copy(number, [f"{end}\n".encode()], "ab")
                unended[number] = header.path
        if self._is_regular:
            return self._cells("ignore_errors = false")
        headings = [f'"?\\Q{heading.strip()}\\E"?' for heading in self.header.cells]
        is_filler = f"({self._matching([_FILLER], _FILLER)} or {self._matching(headings)})"
        has_ids_first = plain(self.header.cells[0]).endswith("id")
        is_total = self._matching([_TOTAL], _SUM) if has_ids_first else "false"
        may_be_odd = f"coalesce(cell_0, '') ~ {sql_string(_padded(f'{_FILLER}|{_TOTAL}|{headings[0]}'))}"
        is_odd = f"case when {may_be_odd} then {is_filler} or {is_total} else false end"
        # Where there is one column, an empty line is a row.
        is_counted = "line <> ''" if len(self.names) == 1 else "true"
        odd = self.db.execute(f"""
            drop table if exists temp.text_rejects; drop table if exists temp.text_scans;
            select {is_total}, count(*) filter ({is_counted})
            from {self._cells("store_rejects = true, rejects_table = text_rejects, rejects_scan = text_scans")}
            where {is_odd}
            group by all""").fetchall()
        for number, line, is_ragged in self.db.execute(_REJECTS).fetchall():
            if line == end:
                del unended[number]
            else:
                self._reject(number, line, is_ragged)
        for path in unended.values():
            lines = enumerate(text_lines.lines(path, self.expected), start=1)
            raise EvidenceError(path, _OPEN_QUOTE, max((n for n, line in lines if line.count('"') % 2), default=None))
        self.left_out[FILLER] += sum(count for _, count in odd)
        rows = self._cells("ignore_errors = true")
        if any(is_sum for is_sum, _ in odd):
            self._refuse_unless_sums(f"(from {rows} where not {is_filler})", is_total)
        return f"(from {rows} where not {is_odd})" if odd else rows

    def _surveyed(self, block: bytes) -> bytes:
        block, separator = block + b"\n" * (block[-1:] != b"\n"), self.header.separator.encode()
        marks = block.translate(None, bytes(set(range(256)) - set(b'"\n' + separator)))
        self._has_line_breaks |= b'"' in marks and b'"' in marks.replace(separator, b"").replace(b'""', b"")
        row = b"\n".rjust(len(self.names), separator)
        odd_start = _ODD_START % re.escape(self.header.cells[0].strip().encode())
        if marks != row * (len(marks) // len(row)) or re.search(odd_start, b"\n" + block):
            self._is_regular = False
            # DuckDB passes over empty cells beyond the last column, where an unquoted separator would go unseen.
            block = block.replace(separator + b"\n", separator + b" \n")
        if not self._is_padded:
            has_odd_spaces = self._has_line_breaks or not block.isascii() or (separator != b"\t" and b"\t" in block)
            self._is_padded = has_odd_spaces or bool(_PADDING.search(block))
        return block

    def _cells(self, errors: str) -> str:
        # Its threads must guess where a row begins.
        dialect = f"""delim = '{self.separator}', quote = '"', escape = '"', parallel = {not self._has_line_breaks}"""
        written = ", ".join(f"coalesce({name}, '')" for name in self.names)
        rows = self._reader(self.names, f"{dialect}, {errors}")
        return f"(select concat_ws('{self.separator}', {written}) as line, * from {rows})"

    def _matching(self, cells: Iterable[str], others: str | None = None) -> str:
        """SQL for whether a row begins with these cells, and has no others but those."""
        separator = f"[{self.separator}]"
        pattern = separator.join(map(_padded, cells)) + (f"({separator}{_padded(others)})*" if others else "")
        return f"line ~ {sql_string(pattern)}"

    def _reject(self, number: int, line: str, is_ragged: bool) -> None:
        headings, cells = self.header.cells, cells_of(line, self.header.separator)
        if is_ragged and all(re.fullmatch(_FILLER, cell.strip().strip('"')) for cell in cells):
            self.left_out[FILLER] += 1
        elif self.expected.is_log and "\n" not in line:
            self.strays.append((number, line.strip()))
        else:
            at = text_lines.number_of(path := self.files[number], self.expected, [line])
            if not is_ragged:
                raise EvidenceError(path, _OPEN_QUOTE, at)
            problem = f"has {len(cells)} cells where the header has {len(headings)}"
            heading = headings[min(len(cells), len(headings) - 1)].strip()
            raise EvidenceError(path, f"{problem}. Is the file cut short, or a separator unquoted?", at, heading)

    def _refuse_unless_sums(self, rows: str, is_total: str) -> None:
        """Work may be called Total too. A row of sums has a count for a time, or lacks what every record has."""
        signs = ["false"]
        for heading, name in zip(self.header.cells[1:], self.names[1:], strict=True):
            signs.append(f"bool_and(trimmed({name}) !~ '{_SUM}') filter (not is_total)")
            signs += [f"bool_and(trimmed({name}) <> '') filter (is_total)"] * plain(heading).endswith(("edat", "time"))
        for number, (name, line) in self.db.execute(f"""
            select file_number, min([trimmed(cell_0), line]) filter (is_total) as total
            from (select *, {is_total} as is_total from {rows})
            group by file_number having total is not null and ({" or ".join(signs)}) is not true""").fetchall():
            problem = "may be a row of sums, or an id. Delete the row; or, if it is an id, write JSON Lines or Parquet"
            at = text_lines.number_of(self.files[number], self.expected, [line])
            raise EvidenceError(self.files[number], f'"{name}" {problem}', at, self.header.cells[0].strip())
