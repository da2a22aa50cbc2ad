"""Work out a mapping from headings and words. Whatever leaves doubt is a question, never a guess."""

from dataclasses import dataclass, field
from typing import Literal

import duckdb

from workaudit.config import Rows, spellings
from workaudit.errors import WorkauditError
from workaudit.evidence import cells
from workaudit.evidence.mapped.columns import Matched, match, select
from workaudit.evidence.mapped.origins import Opened, Origins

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

    def questions(self) -> list[str]:
        unplaced = ", ".join(f'"{word}"' for word in self.words.get(None, ()))
        column = spellings.WORD_COLUMN[self.kind]
        return self.matched.questions() + [f"which {column} is {unplaced}?"] * bool(unplaced)


def survey(rows: Rows, kind: Kind | None = None) -> Survey:
    """`rows` says where they are, and any columns that the user has named. Its own kind is not looked at."""
    with duckdb.connect(config={"temp_directory": ""}) as db, Origins(db) as origins:
        db.execute("set enable_progress_bar = false")
        cells.prepare(db)
        as_kind = {one: _as(one, rows) for one in NAMES}
        matches = {
            one: origins.read(some, lambda opened: match(some, opened.tables))  # noqa: B023
            for one, some in as_kind.items()
        }
        kind = kind or _kind(origins, as_kind, matches)
        column, matched = spellings.WORD_COLUMN[kind], matches[kind]
        if column not in matched.columns:
            return Survey(kind, matched)

        def count(opened: Opened) -> list[tuple[str, int]]:
            sql = select(as_kind[kind], opened.tables, {column: matched.columns[column]}).sql
            counts = f"select coalesce({column}, '') as word, count(*) from ({sql}) group by all order by 2 desc, 1"
            return db.execute(f"{counts} limit {MAX_WORDS * 50}").fetchall()

        words: dict[str | None, dict[str, int]] = {}
        counts = dict(origins.read(as_kind[kind], count))
        for word, meaning in spellings.meanings(kind, counts).items():
            words.setdefault(meaning, {})[word] = counts[word]
        if len(unplaced := words.get(None, {})) > MAX_WORDS or any(len(word) > 100 for word in unplaced):
            known = {name: some for name, some in matched.columns.items() if name != column}
            return Survey(kind, Matched(known, matched.doubts | {column: []}, matched.headings))
        return Survey(kind, matched, words)


def _as(kind: Kind, rows: Rows) -> Rows:
    ours = spellings.columns(kind)
    return rows.model_copy(update={"kind": kind, "columns": {k: v for k, v in rows.columns.items() if k in ours}})


def _kind(origins: Origins, rows: dict[Kind, Rows], matches: dict[Kind, Matched]) -> Kind:
    log, table = matches["events"], matches["jobs"]
    is_named_event = any("event" in heading.lower() for heading in log.columns.get("event", ()))
    if is_named_event or "event" in rows["events"].columns:
        return "events"
    if "status" in rows["jobs"].columns or len(_OF_A_TABLE & {*table.columns, *table.doubts}) > 1:
        return "jobs"
    # In a log most ids have several rows. In a table, none has.
    ids = log.columns.get("work_id") or table.columns.get("work_id")
    if not ids:
        return "events" if _lacking(log) < _lacking(table) else "jobs"

    def repeated(opened: Opened) -> float:
        sql = select(rows["jobs"], opened.tables, {"work_id": ids}).sql
        counts = f"select count(*) as n from ({sql}) where work_id <> '' group by work_id"
        return float(origins.db.execute(f"select coalesce(avg((n > 1)::int), 0) from ({counts})").fetchall()[0][0])

    share = origins.read(rows["jobs"], repeated)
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
