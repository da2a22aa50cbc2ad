"""Traces and transcripts, as tool calls."""

import codecs
import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from workaudit.errors import EvidenceError, WorkauditError
from workaudit.evidence.calls import requests, shapes, transcripts
from workaudit.evidence.calls.messages import Json, role_of
from workaudit.evidence.calls.project_macros import Macros
from workaudit.evidence.diagnose import READ_ERRORS
from workaudit.evidence.streams import NOT_UTF8, open_bytes
from workaudit.record.agents.placeholders import PLACEHOLDER
from workaudit.text import sql_string

# A line is a whole batch of spans, prompts and all.
MAX_LINE_BYTES = 64 * 2**20
MAX_INDENTED_BYTES = 2**30
# One indented value, or one chat, is parsed whole, into several times its size.
MAX_VALUE_BYTES = 256 * 2**20
# After this, a last line that is unfinished will stay so, and its spans are lost.
_GROWING_SECONDS = 60
_OPENING_BYTES = 2**20
_BATCH_BYTES = 4 * 2**20
_OTLP = re.compile(rb'\s*\{\s*"resourceSpans"\s*:\s*\[')
_LIBRARY_SPANS = re.compile(rb'"instrumentationLibrary(Spans)?"(?=\s*:)')
_OPENING_VALUES = 100
_NEXT_VALUE = re.compile(r"[\s,]*(?=\{)")
_TRACE_KEY = re.compile(
    r'"(resource_?[sS]pans|batches|traceID|span_data|parentObservationId|role|part_kind|tool_calls)\\?"\s*:'
)
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_SPACE = re.compile(r"\s*")
_VALUE_END = re.compile(r"\n[]}]")
_NOT_JSON = "is not valid JSON. Is the file cut short, still being written, or edited by hand?"
_STRUCTURE = b'"kvlistValue"'


def _fault(path: Path, line: int, problem: str) -> EvidenceError:
    """In a .json file, EvidenceError would call it a row."""
    return EvidenceError(path, f"line {line}: {problem}")


def _too_long(path: Path, line: int, what: str, limit: int) -> EvidenceError:
    problem = f"{what} longer than the limit of {limit >> 20} MiB"
    return _fault(path, line, f"{problem}. Export smaller batches or chats, one on each line")


def _sql(name: str) -> str:
    return files(__package__).joinpath(f"{name}.sql").read_text()


def opening(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(_OPENING_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()


def is_trace(opening: bytes) -> bool:
    """Whether a file holds spans or messages: by its first JSON values, or by the keys of one that runs on."""
    text = re.sub(r"^(\[\s*|\{\s*\}\s*)*", "", opening.decode(errors="replace"))
    decoder, sequence, end = json.JSONDecoder(), transcripts.Sequence(), 0
    for _ in range(_OPENING_VALUES):
        if not (start := _NEXT_VALUE.match(text, end)):
            break
        try:
            value, end = decoder.raw_decode(text, start.end())
            if value.keys() & {"tool_name", "toolName"} and not role_of(value):
                return False  # A row of a table of calls, whatever its arguments hold.
            if shapes.resources_in(value) is not None or sequence.add(value) or sequence.chats():
                return True
        except _MISSHAPEN:
            return _TRACE_KEY.search(text, start.end()) is not None
    return False


def load(db: duckdb.DuckDBPyConnection, paths: Mapping[int, Path], write_tools: Sequence[str]) -> list[EvidenceError]:
    """Fill `traced_calls` from the files that can be read whole, and `span_counts`. Return an error for each other."""
    problems = read(db, paths, write_tools)
    if db.execute("from requests limit 1").fetchall():
        pair(db)
    db.execute(f"""
        create or replace temporary table traced_calls as {_sql("calls")};
        insert into span_counts select file_number, count(*) from spans group by file_number;
        drop table spans; drop table executions; drop table requests; drop table pairs""")
    return problems


def read(
    db: duckdb.DuckDBPyConnection, paths: Mapping[int, Path], write_tools: Sequence[str], *, is_live: bool = False
) -> list[EvidenceError]:
    """Fill the temporary tables `spans`, `executions` and `requests`."""
    db.execute(f"create or replace temporary macro placeholder() as {sql_string(PLACEHOLDER)}; {_sql('spans')}")
    problems = []
    # Together, since DuckDB takes longer to plan the query than to run it on a small file.
    if not _read_spans(db, paths, write_tools, is_live):
        faulty = [number for number, path in paths.items() if not _read_spans(db, {0: path}, write_tools, is_live)]
        problems = [_diagnose(paths[number], is_live) for number in faulty]
        if not _read_spans(db, {n: path for n, path in paths.items() if n not in faulty}, write_tools, is_live):
            raise WorkauditError("a trace changed while it was read. Audit it again")
    db.execute(f"create or replace temporary macro loose_name(name) as {Macros().loose_name('name')}")
    db.execute(f"create or replace temporary table executions as {_sql('calls_of_spans')}; {_sql('requests')}")
    return problems


def _read_spans(db: duckdb.DuckDBPyConnection, paths: Mapping[int, Path], tools: Sequence[str], is_live: bool) -> bool:
    calls = transcripts.Calls()
    rows = ((number, document) for number, path in paths.items() for _, document in _documents(path, calls, is_live))
    db.register("otlp_documents", _stream(_batches(rows), {"file_number": "int64", "document": "binary"}))
    try:
        listed = f"cast([{', '.join(map(sql_string, tools))}] as text[])"
        db.execute(f"create or replace temporary table spans as from spans_of('otlp_documents', {listed})")
    except duckdb.OutOfMemoryException:
        raise
    except READ_ERRORS:
        return False
    finally:
        db.unregister("otlp_documents")
    return True


def pair(db: duckdb.DuckDBPyConnection) -> list[requests.Request]:
    """Fill the temporary table `pairs`."""
    paired = requests.paired(db)
    rows = [
        (request.first.call_id, execution)
        for request in paired
        for execution in [step.call_id for step in request.executions] or [""]
    ]
    if rows:
        db.from_arrow(_stream([rows], {"request": "string", "execution": "string"})).insert_into("pairs")
    return paired


def _documents(path: Path, calls: transcripts.Calls, is_live: bool) -> Iterator[tuple[int, bytes]]:
    """OTLP, with the number of the line that it began on. Only what is not OTLP already is parsed here."""
    lines, numbers = transcripts.Sequence(), count(1)
    size, line, stray = 0, 1, None

    def of_chats(chats: list[transcripts.Chat]) -> list[Json]:
        named = ((chat, f"#{next(numbers)}") for chat in chats)
        return [one for chat, name in named for one in shapes.of_calls(calls.of(chat), chat.conversation_id or name)]

    try:
        for line, value in _values(path, is_live):
            if isinstance(value, bytes):
                yield line, _renamed(value)
            elif (resources := shapes.resources_in(value)) is not None:
                yield line, _as_otlp(resources)
            elif chats := lines.add(value):
                yield line, _as_otlp(of_chats(chats))
            elif value:
                stray = stray or line
                if (size := size + len(str(value))) > MAX_VALUE_BYTES:
                    raise _too_long(path, line, "makes its chat", MAX_VALUE_BYTES)
        line = stray or line
        yield line, _as_otlp(of_chats(lines.chats()))
    except _MISSHAPEN:
        raise _fault(path, line, "has a span or message that lacks an id, a name or a time") from None
    if stray and next(numbers) == 1:
        raise _fault(path, stray, "is JSON, but no trace or transcript of a known shape")


def _as_otlp(resources: list[Json]) -> bytes:
    otlp = json.dumps({"resourceSpans": resources}, ensure_ascii=False).encode(errors="replace")
    return _renamed(json.dumps(json.loads(otlp, object_hook=shapes.as_text)).encode() if _STRUCTURE in otlp else otlp)


def _renamed(otlp: bytes) -> bytes:
    return _LIBRARY_SPANS.sub(rb'"scope\1"', otlp) if b'"instrumentationLibrary' in otlp else otlp


def _values(path: Path, is_live: bool) -> Iterator[tuple[int, object]]:
    """Each JSON value with its line. A line of OTLP stays bytes."""
    with open_bytes(path) as stream:
        is_first, is_growing = True, is_live and time.time() - path.stat().st_mtime < _GROWING_SECONDS
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), start=1):
            if not (line := line.removeprefix(codecs.BOM_UTF8)) or (line.isspace() and len(line) <= MAX_LINE_BYTES):
                continue
            if is_growing and not (is_first or line.endswith(b"\n") or len(line) > MAX_LINE_BYTES or _is_json(line)):
                return  # An exporter is still writing it.
            is_indented = is_first and len(line) <= MAX_LINE_BYTES and line.rstrip().endswith((b"{", b"[", b","))
            is_first = False
            limit = MAX_INDENTED_BYTES if is_indented else MAX_LINE_BYTES
            line += stream.read(limit) if is_indented else b""
            if len(line) > limit:
                raise _too_long(path, number, "is", limit)
            if _OTLP.match(line) and not is_indented and _STRUCTURE not in line:
                yield number, line
            else:
                yield from _parsed(path, number, line)


def _parsed(path: Path, line: int, data: bytes) -> Iterator[tuple[int, object]]:
    """The console exporter writes one indented value after another."""
    try:
        text, decoder, end = data.decode(), json.JSONDecoder(), 0
    except UnicodeDecodeError as error:
        raise _fault(path, line + data.count(b"\n", 0, error.start), NOT_UTF8) from None
    counted = 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        if len(text) - start > MAX_VALUE_BYTES and not _VALUE_END.search(text, start, start + MAX_VALUE_BYTES):
            raise _too_long(path, line, "begins a value", MAX_VALUE_BYTES)
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            before = text[start : getattr(error, "pos", start)].rstrip()
            raise _fault(path, line + before.count("\n"), _NOT_JSON) from None
        yield line, value


def _stream(batches: Iterable[Sequence[tuple[Any, ...]]], types: Mapping[str, str]) -> Any:
    import pyarrow as pa

    schema = pa.schema(types.items())
    columns = (pa.record_batch(list(zip(*rows, strict=True)), schema) for rows in batches)
    return pa.RecordBatchReader.from_batches(schema, columns)


def _batches(documents: Iterable[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
    rows: list[tuple[int, bytes]] = []
    size = 0
    for row in documents:
        rows.append(row)
        size += len(row[1])
        if size >= _BATCH_BYTES:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _diagnose(path: Path, is_live: bool) -> EvidenceError:
    """DuckDB's own message would quote the line, arguments and all."""
    try:
        for line, document in _documents(path, transcripts.Calls(), is_live):
            list(_parsed(path, line, document))
    except EvidenceError as error:
        return error
    except READ_ERRORS as damage:
        return EvidenceError(path, f"cannot be read to its end: {damage}")
    return EvidenceError(path, "cannot be read as OTLP JSON")
