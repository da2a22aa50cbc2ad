"""Work out a mapping from headings and words. Whatever leaves doubt is a question, never a guess."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import duckdb

from workaudit.config import Mapped, Rows, presets, spellings
from workaudit.errors import WorkauditError
from workaudit.evidence import cells
from workaudit.evidence.diagnose import READ_ERRORS
from workaudit.evidence.headings import plain
from workaudit.evidence.mapped.columns import Matched, match, select
from workaudit.evidence.mapped.origins import Origins, expected_of, files_of
from workaudit.evidence.streams import file_format
from workaudit.evidence.tables import Table
from workaudit.evidence.text_lines import blocks
from workaudit.text import sql_string

Kind = Literal["events", "jobs"]
NAMES: dict[Kind, str] = {"events": "an event log", "jobs": "a status table"}
# More distinct values than this are free text, and may be payloads.
MAX_WORDS = 200
_OF_A_TABLE = {"updated_at", "started_at", "ended_at", "heartbeat_at"}


@dataclass(frozen=True)
class Survey:
    kind: Kind
    matched: Matched
    # Each word with its number of rows, by what it means. Under None are those that nothing places.
    words: dict[str | None, dict[str, int]] = field(default_factory=dict)
    preset: str | None = None

    def questions(self) -> list[str]:
        unplaced = ", ".join(f'"{word}"' for word in self.words.get(None, ()))
        column = spellings.WORD_COLUMN[self.kind]
        return self.matched.questions() + [f"which {column} is {unplaced}?"] * bool(unplaced)


def survey(rows: Rows, kind: Kind | None = None) -> Survey:
    """`rows` says where they are, and what the user has stated of them. Its own kind is not looked at."""
    with duckdb.connect(config={"temp_directory": ""}) as db, Origins(db) as origins:
        db.execute("set enable_progress_bar = false")
        cells.prepare(db)
        log, table = _as("events", rows), _as("jobs", rows)
        may_pick = not (rows.pattern or rows.header or rows.columns)
        if preset := rows.preset or (may_pick and kind != "jobs" and _preset_by_lines(db, log)):
            return _with_words(origins, presets.kind(preset), rows, preset)
        if rows.pattern:
            return _with_words(origins, "events", rows)

        # Until the kind is known, rows are read as leniently as a log's, and without any rotated parts.
        named = files_of(table)
        matches = origins.read(log, lambda some: (match(log, some), match(table, some)), only=named)
        if may_pick and (preset := _preset_by_headings(matches[0].headings, kind)):
            found = _with_words(origins, presets.kind(preset), rows, preset)
            # Headings may be alike by chance, but then most words are not.
            if not found.matched.doubts and 2 * len(found.words.get(None, ())) <= sum(map(len, found.words.values())):
                return found
        kind = kind or _kind(
            rows, *matches, lambda ids: origins.read(log, partial(_repeated, db, table, ids), only=named)
        )
        return _with_words(origins, kind, rows)


def _as(kind: Kind, rows: Rows, preset: str | None = None) -> Mapped:
    columns = {name: some for name, some in rows.columns.items() if name in spellings.columns(kind)}
    stated = {key: value for key, value in rows if value} | {"kind": kind, "columns": columns, "preset": preset}
    return Mapped.model_construct(**presets.applied(stated))


def _preset_by_lines(db: duckdb.DuckDBPyConnection, log: Rows) -> str | None:
    texts = [path for path in files_of(log) if file_format(path) != "parquet" and path.suffix != ".xlsx"]
    patterns = {name: presets.data(name).get("lines", {}).get("pattern", ()) for name in presets.names()}
    fits = {
        name: [f"regexp_matches(line, {sql_string(one)})" for one in some] for name, some in patterns.items() if some
    }
    named = ", ".join(f"if(bool_or({' or '.join(some)}), '{name}', null)" for name, some in fits.items())
    for path in texts[:3]:
        with suppress(*READ_ERRORS):  # The reading proper will say what is wrong.
            start = next(blocks(path, replace(expected_of(log), patterns=("",))), b"").decode().replace("\0", "")
            lines = f"select trim(unnest(string_split({sql_string(start)}, chr(10)))) as line"
            found: list[str] = [*filter(None, db.execute(f"select {named} from ({lines})").fetchall()[0])]
            if len(found) == 1:
                return found[0]
    return None


def _preset_by_headings(headings: list[str], kind: Kind | None) -> str | None:
    marks = {name: presets.data(name).get("known_by") for name in presets.names() if kind in (None, presets.kind(name))}
    found = [name for name, some in marks.items() if some and set(map(plain, some)) <= set(map(plain, headings))]
    return found[0] if len(found) == 1 else None


def _with_words(origins: Origins, kind: Kind, stated: Rows, preset: str | None = None) -> Survey:
    rows, column = _as(kind, stated, preset), spellings.WORD_COLUMN[kind]

    def count(tables: list[Table]) -> Survey:
        matched = match(rows, tables)
        # A preset's patterns leave no word to ask about, so a long log is spared a pass.
        if column not in matched.columns or (preset and rows.pattern):
            return Survey(kind, matched, preset=preset)
        wanted = {name: some for name, some in matched.columns.items() if name in (column, "work_id")}
        sql = select(rows, tables, wanted).sql
        counts = f"select coalesce({column}, '') as word, count(*) from ({sql}) group by all order by 2 desc, 1"
        found = dict(origins.db.execute(f"{counts} limit {MAX_WORDS * 50}").fetchall())
        placed = {spellings.plain(word or ""): name for name, some in rows.values.items() for word in some}
        words: dict[str | None, dict[str, int]] = {}
        for word, meaning in spellings.meanings(kind, found).items():
            words.setdefault(placed.get(spellings.plain(word), meaning), {})[word] = found[word]
        if len(unplaced := words.get(None, {})) > MAX_WORDS or any(len(word) > 100 for word in unplaced):
            known = {name: some for name, some in matched.columns.items() if name != column}
            return Survey(kind, Matched(known, matched.doubts | {column: []}, matched.headings), preset=preset)
        return Survey(kind, matched, words, preset)

    return origins.read(rows, count)


def _repeated(db: duckdb.DuckDBPyConnection, rows: Rows, ids: list[str], tables: list[Table]) -> float:
    """The share of ids that have several rows."""
    sql = select(rows, tables, {"work_id": ids}).sql
    counts = f"select count(*) as n from ({sql}) where work_id <> '' group by work_id"
    return float(db.execute(f"select coalesce(avg((n > 1)::int), 0) from ({counts})").fetchall()[0][0])


def _kind(rows: Rows, log: Matched, table: Matched, repeated: Callable[[list[str]], float]) -> Kind:
    is_named_event = any("event" in heading.lower() for heading in log.columns.get("event", ()))
    # Beside a status and a time of change, `event` is what set a job off.
    is_trigger = "status" in table.columns and "event" not in rows.columns and _OF_A_TABLE & table.columns.keys()
    if (is_named_event and not is_trigger) or "event" in rows.columns:
        return "events"
    if "status" in rows.columns or len(_OF_A_TABLE & {*table.columns, *table.doubts}) > 1:
        return "jobs"
    # In a log most ids have several rows. In a table, none has.
    ids = log.columns.get("work_id") or table.columns.get("work_id")
    if not ids:
        return "events" if _lacking(log) < _lacking(table) else "jobs"
    share = repeated(ids)
    if share > 0.5 or _lacking(table) > _lacking(log):
        return "events"
    if share == 0 or _lacking(log) > _lacking(table) or _OF_A_TABLE & table.columns.keys():
        return "jobs"
    raise WorkauditError(
        "Some ids have several rows, and most have one. Is this a log of events, or a table with a row for each job? "
        "Run `workaudit init` on it with --kind events or --kind jobs."
    )


def _lacking(matched: Matched) -> int:
    return sum(not some for some in matched.doubts.values())
