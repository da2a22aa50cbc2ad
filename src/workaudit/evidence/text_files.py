"""Text files as DuckDB's CSV reader gives them: as lines, or as cells.

It reads a plain file where it lies, and a tidied copy of any other. Left alone, it takes a gzip file that was cut
short for whole, gives up on mixed line ends, and cannot start or stop in the middle of a log that is being written.
"""

import errno
import glob
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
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

TITLE, FILLER = "a title or units", "blank, ruled, a total or a repeated header"
UNFINISHED = "an unfinished last line, which waits for the next audit"
# What psql, mysql and sqlcmd print around rows: ----+----, (3 rows), 3 rows in set. And a code fence.
_FILLER = re.compile(r"|```|[-+=: ]*---[-+=: ]*|\(\d+ [^\d()]+\)|\d+ rows? (in set|selected).*")
# A spreadsheet's row of sums. No time is so short a number.
_TOTAL = re.compile(r"(Grand |GRAND )?(Totals?|TOTALS?|Sum|SUM):?")
_SUM = re.compile("(-?(\\d{1,7}|\\d{1,3}([,. \xa0\u2009\u202f]\\d{3})+)([.,]\\d+)?)?")
# The lines that begin as one of those could, or as the header does.
_MAY_BE_ODD = rb"(\n[^\w\n]*+(?:(?=\n)|\d++ row|(?<=\()\d|T[oO][tT]|S[uU][mM]|G[rR][aA]|%b).*)"
_PADDING = re.compile(rb' (?:[,;\t|"\n]|(?<![^,;\t|"\n] ))')
_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))")
_NO_CHARACTER = "\U0010ffff"
_REJECTS = """
    select file_path, trim(any_value(csv_line), chr(10)), bool_and(cast(error_type as varchar) like '%COLUMNS')
    from text_rejects inner join text_scans using (scan_id, file_id)
    group by file_id, file_path, line order by file_id, line"""
_folders = weakref.WeakKeyDictionary[duckdb.DuckDBPyConnection, tuple[Path, "weakref.finalize[..., object]"]]()


def discard_copies(db: duckdb.DuckDBPyConnection) -> None:
    """Once no query needs them. Otherwise they go with the connection."""
    if db in _folders:
        _folders.pop(db)[1]()


class Text:
    """Files of lines, by number. Reading them fills `left_out` and `strays`."""

    separator: str | None = None
    # SQL for a row as it was written.
    line = "line"

    def __init__(self, db: duckdb.DuckDBPyConnection, files: Mapping[int, Path], expected: Relation) -> None:
        self.db, self.files, self.expected = db, files, expected
        # Lines that were no row, by cause.
        self.left_out = Counter[str]()
        # The lines of a log that could not even be split into cells, each with its file's number.
        self.strays: list[tuple[int, str]] = []

    @cached_property
    def rows(self) -> str:
        """What to write after `from`. It has `file_number`."""
        paths = [self._readable(number, map(_escaped, self._blocks(number))) for number in self.files]
        lines = self._reader(paths, ["line"], "delim = '\x1f', quote = '', escape = ''")
        trimmed = "if(line < '!' or suffix(line, ' ') or suffix(line, '\t'), trim(line, ' \t'), line)"
        return f"(from (select {trimmed} as line, file_number from {lines}) where line <> '')"

    def sift(self) -> None:
        """Find the lines that are no row. In a log they are strays, and elsewhere the first is raised."""

    def _blocks(self, number: int, header: TextHeader | None = None) -> Iterator[bytes]:
        path, expected, earlier = self.files[number], self.expected, b""
        start, is_over = expected.starts.get(path, 0), expected.is_log and is_rotated(path)
        for block in text_lines.blocks(path, expected, start, header.line if header and not start else 0):
            if expected.is_log and (last := block[(end := block.rfind(b"\n") + 1) :].decode().strip()):
                is_growing = (expected.is_live or start > 0) and not is_over
                if unfinished.may_be_cut(last, earlier + block[:end], expected, header, is_growing):
                    self.strays += [(number, last)] * is_over
                    self.left_out[UNFINISHED] += not is_over
                    block = block[:end]
            yield (earlier := block)

    def _readable(self, number: int, blocks: Iterator[bytes], header: bytes = b"") -> Path:
        """The file itself, if these are its very bytes, or else a copy. A log may grow or rotate while it is read."""
        with (path := self.files[number].absolute()).open("rb") as own:
            may_stay = not self.expected.is_log and str(path).isprintable()
            same, blocks = 0, chain([header], blocks)
            for block in blocks:
                if not may_stay or own.read(len(block)) != block:
                    break
                same += len(block)
            else:
                if not own.read(1):
                    return path
                block = b""
            if self.db not in _folders:
                folder = tempfile.mkdtemp(prefix="workaudit-")
                _folders[self.db] = Path(folder), weakref.finalize(self.db, shutil.rmtree, folder, True)
            path = _folders[self.db][0] / f"{plain(self.expected.name)}-{number}"
            start = (own.read(min(MAX_LINE_BYTES, same - at)) for at in range(own.seek(0), same, MAX_LINE_BYTES))
            try:
                with path.open("wb") as copy:
                    copy.writelines(chain(start, [block], blocks))
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise WorkauditError(f"{path}: {error.strerror}. Set TMPDIR to a folder with room") from None
                raise
        return path

    def _reader(self, paths: list[Path], names: list[str], options: str) -> str:
        listed = ", ".join(sql_string(glob.escape(str(path))) for path in paths)
        columns = ", ".join(f"{name}: 'varchar'" for name in names)
        number = f"{[*self.files]}[cast(file_index as integer) + 1]" if len(self.files) > 1 else min(self.files)
        # Tidying can make a line longer.
        return f"""(
            select *, {number} as file_number
            from read_csv([{listed}], columns = {{{columns}}}, auto_detect = false, header = false, new_line = '\\n',
                compression = 'none', hive_partitioning = false, max_line_size = {2 * MAX_LINE_BYTES},
                buffer_size = {2 * MAX_LINE_BYTES}, {options}))"""


def _escaped(block: bytes) -> bytes:
    """Half of a surrogate pair stays, as the text of its escape. So does the reader's own separator."""
    if b"\\" in block and (b"\\ud" in block or b"\\uD" in block):
        block = _ESCAPE.sub(lambda escape: b"\\" * bool(escape[1]) + escape[0], block)
    return block.replace(b"\x1f", b"\\u001f") if b"\x1f" in block else block


class Delimited(Text):
    """Files that have one header. Outside a log, a line that is no row fails the query, and `sift` names it."""

    separator: str

    def __init__(self, db: duckdb.DuckDBPyConnection, headers: Mapping[int, TextHeader], expected: Relation) -> None:
        super().__init__(db, {number: one.path for number, one in headers.items()}, expected)
        self.headers, self.header = headers, headers[min(headers)]
        self.separator, self._headings = self.header.separator, [cell.strip() for cell in self.header.cells]
        self.names = [f"cell_{at}" for at in range(len(self._headings))]
        written = ", ".join(f"coalesce({name}, '')" for name in self.names)
        self.line = f"concat_ws('{self.separator}', {written})"
        self._paths, self._totals = list[Path](), list[tuple[int, list[str]]]()
        self._unmarked = bytes(set(range(256)) - set(f'{self.separator}":\r\n'.encode()))
        # What the bytes show. Most files then need no pass for rejects, and no trimming.
        self._may_reject = self._is_padded = self._has_line_breaks = False

    def cells(self, names: Iterable[str]) -> str:
        """The rows, with these cells trimmed, under names such as trimmed_cell_0."""
        rows = self.rows
        clean = ", trimmed({0}) as trimmed_{0}" if self._is_padded else ", coalesce({0}, '') as trimmed_{0}"
        return f"(select * {''.join(map(clean.format, names))} from {rows})"

    @cached_property
    def rows(self) -> str:
        for number, header in self.headers.items():
            with header.path.open("rb") as file:
                first = file.readline(2**16)
            # The first line is skipped, and would take rows with it if it left a quote open.
            is_plain = header.line == 1 and first.isascii() and self._is_regular(first.translate(None, self._unmarked))
            self._paths.append(self._readable(number, self._surveyed(number), first if is_plain else b"-\n"))
            self.left_out[TITLE] += header.title_lines * (not self.expected.starts.get(header.path))
        if self._may_reject and (self.expected.is_log or self._totals):
            self.sift()
        rows = self._cells(f"ignore_errors = {self.expected.is_log and self._may_reject}")
        for number, cells in self._totals:
            self._refuse_unless_sums(rows, number, cells)
        return rows

    def sift(self) -> None:
        rows = self._cells("store_rejects = true, rejects_table = text_rejects, rejects_scan = text_scans")
        self.db.execute("drop table if exists temp.text_rejects; drop table if exists temp.text_scans")
        self.db.execute(f"select count(*) from {rows}").fetchall()
        numbers = dict(zip(map(str, self._paths), self.files, strict=True))
        for path, line, is_ragged in self.db.execute(_REJECTS).fetchall():
            if self.expected.is_log and "\n" not in line:
                self.strays.append((numbers[path], line.strip()))
                continue
            at, width = text_lines.number_of(path := self.files[numbers[path]], self.expected, [line]), len(self.names)
            if not is_ragged:
                raise EvidenceError(path, "has a quote that is not closed properly", at)
            count = len(cells_of(line, self.separator))
            problem = f"has {count} cells where the header has {width}. Is the file cut short, or a separator unquoted?"
            raise EvidenceError(path, problem, at, self._headings[min(count, width - 1)])

    def _surveyed(self, number: int) -> Iterator[bytes]:
        separator, is_regular, is_quoted = self.separator.encode(), True, False
        for block in filter(None, self._blocks(number, self.headers[number])):
            marks = (block := block + b"\n" * (block[-1:] != b"\n")).translate(None, self._unmarked)
            # A line with the two colons of a time is no filler, which spares most files the search.
            if (colons := marks.translate(None, separator + b'"')).count(b"::\n") < colons.count(b"\n"):
                if not (block := self._without_filler(number, block, is_quoted)):
                    continue
                marks = block.translate(None, self._unmarked)
            marks = marks.translate(None, b":")
            if not self._is_regular(marks):
                is_regular = False
                if b'"' in marks.replace(separator, b"").replace(b'""', b""):
                    self._has_line_breaks, is_quoted = True, self._ends_quoted(block, is_quoted)
                # DuckDB passes over empty cells beyond the last column, where an unquoted separator would go unseen.
                block = block.replace(separator + b"\n", separator + b" \n")
            self._may_reject |= not is_regular or b'"' in marks
            if not self._is_padded:
                has_odd_spaces = self._has_line_breaks or not block.isascii() or (separator != b"\t" and b"\t" in block)
                self._is_padded = has_odd_spaces or (b" " in block and bool(_PADDING.search(block)))
            yield block
        if not is_regular:  # DuckDB can drop all that follows an open quote without a word, unless a quote ends it.
            yield f'"{_NO_CHARACTER}"'.encode() + b"\n".rjust(len(self.names), separator)

    def _is_regular(self, marks: bytes) -> bool:
        """Whether each line is plainly one row, by its separators, quotes and line end alone."""
        marks, row = marks.replace(b'""', b""), b"\n".rjust(len(self.names), self.separator.encode())
        return marks == row * (len(marks) // len(row) or 1)

    def _without_filler(self, number: int, block: bytes, is_quoted: bool) -> bytes:
        words = re.findall(rb"\w+", " ".join(self._headings).encode())
        pieces = re.split(_MAY_BE_ODD % (rb"[^\w\n]+".join(words[:3]) or b"$"), b"\n" + block)
        for at in range(1, len(pieces), 2):
            is_quoted = self._ends_quoted(b"".join(pieces[max(at - 2, 0) : at]), is_quoted)
            if not is_quoted and (pieces[at] == b"\n" or self._is_filler(number, pieces[at].decode())):
                self.left_out[FILLER] += pieces[at] != b"\n"
                pieces[at] = b""
        return b"".join(pieces)[1:]

    def _ends_quoted(self, text: bytes, began_quoted: bool) -> bool:
        """A quote opens a cell only at its start, so the one in 5" disk does not."""
        start = f"(?:(?<![^{self.separator}\n])|(?<=[{self.separator}\n] ))"
        closed = f'(?:[^"]++|{start}"(?:[^"]++|"")*+"|(?!{start})")*+'
        return not re.fullmatch(closed.encode(), b'"' * began_quoted + text)

    def _is_filler(self, number: int, line: str) -> bool:
        if line.count('"') % 2:
            return False
        cells = [cell.strip().strip('"').strip() for cell in cells_of(line[1:], self.separator)]
        has_ids_first = len(cells) == len(self.names) and plain(self._headings[0]).endswith("id")
        if has_ids_first and _TOTAL.fullmatch(cells[0]) and all(map(_SUM.fullmatch, cells[1:])):
            self._totals.append((number, cells))
            return True
        return cells == self._headings or all(map(_FILLER.fullmatch, cells))

    def _refuse_unless_sums(self, rows: str, number: int, cells: list[str]) -> None:
        """Work may be called Total too. A row of sums has a count for a time, or lacks what every record has."""
        if any(cell and plain(one).endswith(("edat", "time")) for one, cell in zip(self._headings, cells, strict=True)):
            return
        signs = " or ".join([*(f"bool_and(trimmed({name}) !~ '{_SUM.pattern}')" for name in self.names[1:]), "false"])
        if not self.db.execute(f"select {signs} from {rows} where file_number = {number}").fetchall()[0][0]:
            problem = "may be a row of sums, or an id. Delete the row; or, if it is an id, write JSON Lines or Parquet"
            at = text_lines.number_of(self.files[number], self.expected, [self.separator.join(cells)])
            raise EvidenceError(self.files[number], f'"{cells[0]}" {problem}', at, self._headings[0])

    def _cells(self, errors: str) -> str:
        # Its threads must guess where a row begins.
        dialect = f"""delim = '{self.separator}', quote = '"', escape = '"', parallel = {not self._has_line_breaks}"""
        rows = self._reader(self._paths, self.names, f"{dialect}, skip = 1, {errors}")
        return f"(from {rows} where cell_0 is distinct from '{_NO_CHARACTER}')" if self._may_reject else rows
