"""Traces and transcripts, as tool calls."""

import codecs
import gzip
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import IO, Any

import duckdb

from workaudit.errors import EvidenceError
from workaudit.evidence.calls import conventions, requests, shapes, transcripts
from workaudit.evidence.calls.messages import Json, role_of
from workaudit.evidence.diagnose import READ_ERRORS
from workaudit.text import sql_string

# A line is a whole batch of spans, prompts and all.
MAX_LINE_BYTES = 64 * 2**20
MAX_INDENTED_BYTES = 2**30
# One indented value, or one chat, is parsed whole, into several times its size.
MAX_VALUE_BYTES = 256 * 2**20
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
_NOT_JSON = "is not valid JSON. Is the file cut short, or still being written?"
_DOCUMENTS = {"line": "int64", "document": "binary"}
_PAIRS = {"request": "string", "execution": "string"}
_CONVERTED = {"span_number": "int64", "arguments": "string"}


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb", buffering=2**20)


def _fault(path: Path, line: int | None, problem: str) -> EvidenceError:
    return EvidenceError(path, f"line {line}: {problem}" if line else problem)


def _too_long(path: Path, line: int, what: str, limit: int) -> EvidenceError:
    problem = f"{what} longer than the limit of {limit >> 20} MiB"
    return _fault(path, line, f"{problem}. Export smaller batches or chats, one on each line")


def _sql(name: str) -> str:
    return files(__package__).joinpath(f"{name}.sql").read_text()


def opening(path: Path) -> bytes:
    with _open(path) as stream:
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


def select(
    db: duckdb.DuckDBPyConnection, paths: Mapping[int, Path], write_tools: Sequence[str]
) -> tuple[str, list[EvidenceError]]:
    """A query for the calls in the files that can be read whole, and an error for each other file."""
    problems = read(db, paths, write_tools)
    if db.execute("from requests limit 1").fetchall():
        pair(db)
    return _sql("calls"), problems


def read(db: duckdb.DuckDBPyConnection, paths: Mapping[int, Path], write_tools: Sequence[str]) -> list[EvidenceError]:
    """Fill the temporary tables `spans`, `executions` and `requests`."""
    db.execute(_sql("attributes") + conventions.macros() + _sql("spans"))
    tools = f"cast([{', '.join(map(sql_string, write_tools))}] as text[])"
    problems, calls = [], transcripts.Calls()
    for number, path in paths.items():
        try:
            _run_on(db, path, calls, f"insert into spans select *, {number} from spans_of('otlp_documents', {tools})")
        except duckdb.OutOfMemoryException:
            raise
        except READ_ERRORS:
            problems.append(_diagnose(db, path))
    _convert_structured_arguments(db)
    db.execute(f"create or replace temporary table executions as {_sql('calls_of_spans')}; {_sql('requests')}")
    return problems


def pair(db: duckdb.DuckDBPyConnection) -> list[requests.Request]:
    """Fill the temporary table `pairs`."""
    paired = requests.paired(db)
    rows = [
        (request.first.call_id, execution)
        for request in paired
        for execution in [step.call_id for step in request.executions] or [""]
    ]
    if rows:
        db.from_arrow(_stream([rows], _PAIRS)).insert_into("pairs")
    return paired


def forget(db: duckdb.DuckDBPyConnection) -> None:
    """These hold the values of arguments."""
    for name in ("spans", "converted_arguments", "executions", "requests", "pairs"):
        db.execute(f"drop table if exists temp.{name}")


def _run_on(db: duckdb.DuckDBPyConnection, path: Path, calls: transcripts.Calls, sql: str) -> list[tuple[Any, ...]]:
    db.register("otlp_documents", _stream(_batches(path, calls), _DOCUMENTS))
    try:
        return db.execute(sql).fetchall()
    finally:
        db.unregister("otlp_documents")


def _documents(path: Path, calls: transcripts.Calls) -> Iterator[tuple[int, bytes]]:
    """OTLP, with the number of the line that it began on. Only what is not OTLP already is parsed here."""
    lines, numbers = transcripts.Sequence(), count(1)
    size, line, stray = 0, 1, None

    def of_chats(chats: list[transcripts.Chat]) -> list[Json]:
        named = ((chat, f"#{next(numbers)}") for chat in chats)
        return [one for chat, name in named for one in shapes.of_calls(calls.of(chat), chat.conversation_id or name)]

    try:
        for line, value in _values(path):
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
    return _renamed(json.dumps({"resourceSpans": resources}, ensure_ascii=False).encode(errors="replace"))


def _renamed(otlp: bytes) -> bytes:
    return _LIBRARY_SPANS.sub(rb'"scope\1"', otlp) if b'"instrumentationLibrary' in otlp else otlp


def _values(path: Path) -> Iterator[tuple[int, object]]:
    """Each JSON value with its line. A line of OTLP stays bytes."""
    with _open(path) as stream:
        is_first = True
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), start=1):
            if not (line := line.removeprefix(codecs.BOM_UTF8)) or (line.isspace() and len(line) <= MAX_LINE_BYTES):
                continue
            is_indented = is_first and len(line) <= MAX_LINE_BYTES and line.rstrip().endswith((b"{", b"[", b","))
            is_first = False
            limit = MAX_INDENTED_BYTES if is_indented else MAX_LINE_BYTES
            line += stream.read(limit) if is_indented else b""
            if len(line) > limit:
                raise _too_long(path, number, "is", limit)
            if _OTLP.match(line) and not is_indented:
                yield number, line
            else:
                yield from _parsed(path, number, line)


def _parsed(path: Path, line: int, data: bytes) -> Iterator[tuple[int, object]]:
    """The console exporter writes one indented value after another."""
    try:
        text, decoder, end = data.decode(), json.JSONDecoder(), 0
    except UnicodeDecodeError as error:
        raise _fault(path, line + data.count(b"\n", 0, error.start), "is not UTF-8 text. Save it as UTF-8") from None
    counted = 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        if len(text) - start > MAX_VALUE_BYTES and not _VALUE_END.search(text, start, start + MAX_VALUE_BYTES):
            raise _too_long(path, line, "begins a value", MAX_VALUE_BYTES)
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            raise _fault(path, line, _NOT_JSON) from None
        yield line, value


def _stream(batches: Iterable[Sequence[tuple[Any, ...]]], types: Mapping[str, str]) -> Any:
    import pyarrow as pa

    schema = pa.schema(types.items())
    columns = (pa.record_batch(list(zip(*rows, strict=True)), schema) for rows in batches)
    return pa.RecordBatchReader.from_batches(schema, columns)


def _batches(path: Path, calls: transcripts.Calls) -> Iterator[list[tuple[int, bytes]]]:
    rows: list[tuple[int, bytes]] = []
    size = 0
    for row in _documents(path, calls):
        rows.append(row)
        size += len(row[1])
        if size >= _BATCH_BYTES:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _diagnose(db: duckdb.DuckDBPyConnection, path: Path) -> EvidenceError:
    """DuckDB's own message would quote the line, arguments and all."""
    line, calls = None, transcripts.Calls()
    try:
        for line, document in _documents(path, calls):  # noqa: B007
            document.decode()
        found = _run_on(db, path, calls, "select line from otlp_documents where not json_valid(decode(document))")
    except UnicodeDecodeError:
        return _fault(path, line, "is not UTF-8 text. Save it as UTF-8")
    except EvidenceError as error:
        return error
    except duckdb.Error:
        found = []
    except READ_ERRORS as damage:
        return EvidenceError(path, f"cannot be read to its end: {damage}")
    return _fault(path, min(found)[0], _NOT_JSON) if found else EvidenceError(path, "cannot be read as OTLP JSON")


def _convert_structured_arguments(db: duckdb.DuckDBPyConnection) -> None:
    """Arguments may be an OTLP key-value list in place of JSON text."""
    # In slices, since a connection cannot write while it streams a result.
    [(first, last)] = db.execute("select min(rowid), max(rowid) from spans where structured is not null").fetchall()
    step = 50_000
    for start in range(first, last + 1, step) if first is not None else ():
        where = f"structured is not null and rowid >= {start} and rowid < {start + step}"
        if rows := db.execute(f"select rowid, structured from spans where {where}").fetchall():
            converted = [(number, _as_json(text)) for number, text in rows]
            db.from_arrow(_stream([converted], _CONVERTED)).insert_into("converted_arguments")


def _as_json(key_values: str) -> str:
    try:
        return json.dumps(_plain({"kvlistValue": json.loads(key_values)}))
    except (RecursionError, AttributeError, KeyError, TypeError, ValueError):
        return "unreadable"


def _plain(value: dict[str, Any]) -> Any:
    if "kvlistValue" in value:
        return {pair["key"]: _plain(pair.get("value", {})) for pair in value["kvlistValue"].get("values", [])}
    if "arrayValue" in value:
        return [_plain(item) for item in value["arrayValue"].get("values", [])]
    # A 64-bit integer comes as text, and the audit takes "42" and 42 for one value.
    return next(iter(value.values()), None)
