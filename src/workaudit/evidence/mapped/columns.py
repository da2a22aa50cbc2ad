"""Which heading is which of our columns, and the query that reads them as our types."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import duckdb

from workaudit.config import Rows, presets, spellings
from workaudit.config.fields import MistakeAt, likely
from workaudit.errors import EvidenceError
from workaudit.evidence import cells
from workaudit.evidence.headings import plain
from workaudit.evidence.mapped import strays, zones
from workaudit.evidence.schema import Column, Kind
from workaudit.evidence.tables import Table
from workaudit.text import sql_name, sql_string


@dataclass(frozen=True)
class Matched:
    # By our column: its headings. Several are the parts of a work_id, or else the first with a value.
    columns: dict[str, list[str]]
    # By our column: the headings that it could be. None, for a required one that nothing resembles.
    doubts: dict[str, list[str]]
    headings: list[str]

    @property
    def unused(self) -> list[str]:
        used = {plain(part) for names in self.columns.values() for name in names for part in (name, name.split(".")[0])}
        return [heading for heading in self.headings if plain(heading) not in used]

    def questions(self) -> list[str]:
        return [
            f"which column is {name}: {' or '.join(some)}?" if some else f"which column is {name}?"
            for name, some in self.doubts.items()
        ]


def match(rows: Rows, tables: Sequence[Table], labels: Iterable[str] = ()) -> Matched:
    """What the mapping says; else what its preset does; else our own name; else the one usual spelling."""
    present = {plain(cell): cell.strip("\ufeff ") for t in tables for header in t.headers for cell in header.cells}
    present.pop("", None)
    if not present and (log := next((table.log for table in tables if table.log), None)):
        problem = "has no whole record in JSON. A text log needs `pattern:` or `preset:`"
        raise EvidenceError(log.files[min(log.files)], problem)
    columns, doubts = {}, {}
    usual = spellings.columns(rows.kind)
    stated = {
        name: [present[plain(heading)] for heading in some if plain(heading) in present]
        for name, some in presets.columns(rows.preset).items()
        if name in usual and not present.keys().isdisjoint(map(plain, some))
    } | rows.columns
    taken = {plain(heading) for some in stated.values() for heading in some or ()}
    for name, others in (usual | {label: usual.get(label, []) for label in labels}).items():
        if name in stated:
            for heading in stated[name] or ():
                if present.keys().isdisjoint((plain(heading), plain(heading.split(".")[0]))):
                    problem = f'{tables[0].headers[0].path} has no column "{heading}". ' if present else "No column. "
                    raise MistakeAt(("columns", name), problem + likely(heading, present.values()))
            found = stated[name] or []
        else:
            keys = [plain(name)] if plain(name) in present else [*dict.fromkeys(map(plain, others))]
            keys = [key for key in keys if key not in taken or not rows.preset or name in labels]
            found = [present[key] for key in keys if key in present]
            if len(found) > 1 or (not found and name in spellings.required(rows.kind)):
                doubts[name], found = found, []
        if found:
            columns[name] = found
    return Matched(columns, doubts, list(present.values()))


@dataclass(frozen=True)
class Selected:
    # The columns, and `file_number`. A bad cell fails it.
    sql: str
    # The columns without those checks, if it needs only the files and so can be stored as a view.
    view: str | None
    # For a text log: `sql` with the lines that are no record too. They have their text in `workaudit_stray`.
    with_strays: str | None = None


def select(rows: Rows, tables: Sequence[Table], columns: dict[str, list[str]]) -> Selected:
    checked, unchecked, stands_alone = list[str](), list[str](), True
    for table in tables:
        found = {
            name: [c for h in hs if (c := _cell(rows, table, name, h, h != hs[-1]))] for name, hs in columns.items()
        }
        for name in spellings.required(rows.kind):
            is_short = name in columns and len(found[name]) < (len(columns[name]) if name == "work_id" else 1)
            # A part of a JSON log may hold only other lines.
            if is_short and table.headers and not (table.log and not table.log.separator):
                problem = f"lacks the column {', '.join(columns[name])}, which the files beside it have"
                raise EvidenceError(table.headers[0].path, problem, table.headers[0].line)
        rules, asked = _rules(rows, table) if spellings.WORD_COLUMN.get(rows.kind) in columns else ("", [])
        wait = _cell(rows, table, "task", presets.data(rows.preset).get("wait", "?"), True) if rows.pattern else None
        every = [cell for some in (*found.values(), asked) for cell in some]
        source = table.rows(list(dict.fromkeys(cell.key for cell in every)))
        texts = {name: [cell.text for cell in some] for name, some in found.items()}
        stray = strays.text_if_stray(rows, table.log, texts) if table.log and "work_id" in columns else "null"
        for queries, way, more in ((checked, "checked", ", file_number, workaudit_stray"), (unchecked, "typed", "")):
            values = {name: _one(name, [getattr(cell, way) for cell in some]) for name, some in found.items()}
            if rules:
                word = spellings.WORD_COLUMN[rows.kind]
                values[word] = f"case {rules} else {values[word]} end"
            if rows.timezone and (time := zones.TIME_OF.get(rows.kind, "")) in values:
                values[zones.IS_LOCAL] = zones.is_local(_one("", texts[time]))
            if wait and "occurred_at" in values:
                values = _held(rows, wait.text, values["occurred_at"]) | values
            guard = "case when workaudit_stray is null then {} end" if table.log else "{}"
            listed = ", ".join(f"{guard.format(value)} as {sql_name(name)}" for name, value in values.items())
            lines = f"(select *, cast({stray} as varchar) as workaudit_stray from {source})" if more else source
            queries.append(f"select {listed}{more} from {lines}")
        stands_alone &= table.stands_alone and all(cell.is_native for cell in every)
    every_line = " union all ".join(checked)
    return Selected(
        f"select * exclude (workaudit_stray) from ({every_line}) where workaudit_stray is null",
        " union all ".join(unchecked) if stands_alone else None,
        every_line if any(table.log for table in tables) else None,
    )


def _held(rows: Rows, wait: str, occurred_at: str) -> dict[str, str]:
    """A worker may take work long before it is due. `wait` is seconds or a time, and the lease runs from then."""
    due = f"coalesce(epoch({occurred_at}) + try_cast({wait} as double), epoch(try_cast({wait} as timestamptz)))"
    due = f"case when {wait} is not null then {due} end"  # Most lines have no wait, and a time is slow to read.
    lease = getattr(rows, "lease", None) or 3600
    return {"available_at": f"try(to_timestamp({due}))", "lease_expires_at": f"try(to_timestamp({due} + {lease}))"}


def _rules(rows: Rows, table: Table) -> tuple[str, list["_Cell"]]:
    """The branches of a `case`, where a preset tells a row's meaning from several columns, and those columns."""
    branches, asked = list[str](), list[_Cell]()
    for meaning, tests in presets.rules(rows.preset) if spellings.WORD_COLUMN[rows.kind] not in rows.columns else ():
        found = {heading: cell for heading in tests if (cell := _cell(rows, table, "task", heading, True))}
        if absent := [heading for heading in tests if heading not in found]:
            if table.headers and any(tests[heading] is True for heading in absent):
                raise EvidenceError(table.headers[0].path, f"lacks the column {absent[0]}, which {rows.preset} needs")
            continue
        conditions = (
            f"(coalesce({found[heading].typed}, '') <> '') = {test}"
            if isinstance(test, bool)
            else f"{found[heading].typed} in ({', '.join(map(sql_string, test))})"
            for heading, test in tests.items()
        )
        branches.append(f"when {' and '.join(conditions) or 'true'} then {sql_string(meaning)}")
        asked += found.values()
    return " ".join(branches), asked


def mapped(
    rows: Rows, tables: Sequence[Table], labels: Iterable[str], earlier: strays.Earlier | None
) -> tuple[Matched, Selected, str | None]:
    """Raise MistakeAt where the mapping leaves a doubt. A text log is read here, and may be in doubt itself."""
    matched = match(rows, tables, labels)
    if matched.doubts:
        column, some = next(iter(matched.doubts.items()))
        advice = f"Say so, as in `columns: {{{column}: {some[0] if some else 'HEADING'}}}`"
        found = "" if some else f". The headings are {', '.join(matched.headings[:60])}"
        raise MistakeAt(("columns",), f"{matched.questions()[0]} {advice}{found}")
    selected, doubt = select(rows, tables, matched.columns), None
    logs = [table.log for table in tables if table.log]
    if earlier and selected.with_strays:
        records, doubt = strays.set_aside(rows, logs, matched.columns, selected.with_strays, earlier)
        selected = Selected(records, None)
    if rows.timezone and zones.TIME_OF.get(rows.kind) in matched.columns:
        parts = {number: path for log in logs if earlier for number, path in log.files.items()}
        view = selected.view and zones.in_order(rows, selected.view, matched.columns, {})
        selected = Selected(zones.in_order(rows, selected.sql, matched.columns, parts), view)
    return matched, selected, doubt


def check(db: duckdb.DuckDBPyConnection, rows: Rows, labels: Iterable[str], tables: Sequence[Table]) -> None:
    """Read every mapped cell, and store nothing."""
    if columns := match(rows, tables, labels).columns:
        db.execute(f"select max(hash(*columns(*))) from ({select(rows, tables, columns).sql})")


@dataclass(frozen=True)
class _Cell:
    key: str
    # As it is written.
    text: str
    checked: str
    typed: str
    is_native: bool


def _kind_of(name: str) -> Kind:
    is_time = name.endswith("_at") or name in ("valid_from", "valid_to")
    is_ours = name in spellings.columns("events") | spellings.columns("jobs")
    return "boolean" if name == "is_deleted" else "instant" if is_time and is_ours else "text"


def _cell(rows: Rows, table: Table, name: str, heading: str, is_followed: bool) -> _Cell | None:
    # A name with dots that is no heading is a path into JSON or a struct.
    outer, *steps = [heading] if plain(heading) in table.columns else heading.split(".")
    if (key := plain(outer)) not in table.columns:
        return None
    for header in table.headers:
        if Counter(map(plain, header.cells))[key] > 1:
            raise EvidenceError(header.path, f'two headings read as "{heading}". Rename one', header.line)
    found_type, cell = table.columns[key]
    if steps:
        pointer = sql_string("".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps))
        document = cell if found_type == "VARCHAR" else f"to_json({cell})"
        found_type, cell = "VARCHAR", f"if(json_valid({document}), json_extract_string({document}, {pointer}), null)"
    column = Column(name, _kind_of(name), heading=heading)
    text, is_native = f"cast({cell} as varchar)", cells.is_native(column, found_type)
    if name in spellings.WORD_COLUMN.values() and found_type == "VARCHAR" and not is_followed:
        return _Cell(key, text, f"without_nul({sql_string(heading)}, {cell}, {cell})", cell, True)  # As `None` can be.
    checked, typed = (read(column, cell, found_type) for read in (cells.checked, cells.typed))
    if column.kind == "instant":
        checked, typed = (zones.as_stated(rows, text, found_type, value) for value in (checked, typed))
    return _Cell(key, text, checked, typed, is_native)


def _one(name: str, values: list[str]) -> str:
    if not values:
        return f"cast(null as {cells.SQL_TYPES[_kind_of(name)]})"
    if len(values) == 1:
        return values[0]
    filled = ", ".join(f"nullif({value}, '')" if _kind_of(name) == "text" else value for value in values)
    if name != "work_id":
        return f"coalesce({filled})"
    parts = " || '/' || ".join(f"coalesce({value}, '')" for value in values)
    return f"case when coalesce({filled}) is not null then {parts} end"
