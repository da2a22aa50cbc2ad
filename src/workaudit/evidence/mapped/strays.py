"""The lines of a log that are no record. They are counted, and one that names a known id or event is a doubt."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from workaudit.config import Rows, presets, spellings
from workaudit.evidence import cells, text_lines
from workaudit.evidence.text_files import Text
from workaudit.text import printable, sql_string
from workaudit.warehouse import Warehouse

TABLE = "temp.workaudit_lines"
NO_RECORD = "no record"
# "line 17" in a traceback is not job 17, nor is "fine" the job of that name. Such an id needs a word in front.
_DISTINCTIVE = r".*(\d.*[a-zA-Z_-]|[a-zA-Z_-].*\d|\d{6}).*"
_TIME = r"\d\d:\d\d:\d\d|\b1\d{9}"
_REMEMBERED = " union all ".join(
    f"""select work_id from {{hist_workaudit__{name}}}
    where revision in (select revision from {{hist_workaudit__snapshots}} where source = {{source}})"""
    for name in ("endings", "owed", "events")
)


@dataclass(frozen=True)
class Earlier:
    """What other audits have read of a log. Its `words` gain those that this one reads."""

    warehouse: Warehouse
    source: str
    words: set[str]

    def ids(self) -> str:
        warehouse = self.warehouse
        if not warehouse.has("hist_workaudit__events"):
            return "(select '' as work_id where false)"
        warehouse.workbench.execute("drop table if exists remembered_ids")
        return warehouse.pull(warehouse.fill(_REMEMBERED, source=warehouse.literal(self.source)), "remembered_ids")


def text_if_stray(rows: Rows, log: Text, texts: Mapping[str, list[str]]) -> str:
    """SQL that is null for a record, and empty for a line to be ignored. An event with no id is for the models."""
    is_odd = " and ".join([*(f"coalesce({cell}, '') = ''" for cell in texts["work_id"]), "true"])
    if log.separator:  # A traceback's line may have just as many commas as a row.
        for cell in texts.get("occurred_at", ()):
            is_odd += f" or if({cell} = '' or prefix({cell}, '20'), false, {cell} !~ '.*\\d.*\\d.*')"
    words = spellings.by_word("events", getattr(rows, "values", {})).keys() - {""}
    word = spellings.plain_in_sql(f"coalesce({', '.join([*texts.get('event', ()), 'null'])})")
    is_event = f"list_contains([{', '.join(map(sql_string, sorted(words)))}], {word})"
    text = f"case when {_is_ignored(rows, log.line)} then '' when {is_event} then null else {log.line} end"
    return f"case when {is_odd} then {text} end"


def _is_ignored(rows: Rows, line: str = "line") -> str:
    return " or ".join([*(f"regexp_matches({line}, {sql_string(one)})" for one in rows.ignore or ()), "false"])


def set_aside(
    rows: Rows, logs: Sequence[Text], columns: Mapping[str, list[str]], lines: str, earlier: Earlier
) -> tuple[str, str | None]:
    """Read the lines once, and count the strays. Return the query for the records, and any doubt."""
    db, files = logs[0].db, {number: path for log in logs for number, path in log.files.items()}
    # The order of lines tells when the clocks went back.
    db.execute(f"set preserve_insertion_order = {bool(rows.timezone)}")
    try:
        db.execute(f"create or replace temporary table {TABLE} as {lines}")
    finally:
        db.execute("set preserve_insertion_order = false")
    if unsplit := [{"number": number, "line": line} for log in logs for number, line in log.strays]:
        db.execute(f"""
            insert into {TABLE} (file_number, workaudit_stray) select number, if({_is_ignored(rows)}, '', line)
            from ({cells.as_rows(unsplit, {"number": "integer", "line": "varchar"})})""")
    words = f"select distinct event from {TABLE} where strlen(event) between 1 and 60 limit 1000"
    [(count, unexplained, seen)] = db.execute(f"""
        select count(workaudit_stray), count(*) filter (workaudit_stray <> ''), (select list(event) from ({words}))
        from {TABLE}""").fetchall()
    logs[0].left_out[NO_RECORD] = count
    meant = spellings.by_word("events", getattr(rows, "values", {}))
    earlier.words.update(word for word in seen or () if meant.get(spellings.plain(word), "ignored") != "ignored")
    doubt = None
    for number, line, name in _doubts(rows, logs[0], columns, earlier) if unexplained else ():
        at = text_lines.number_of(files[number], logs[0].expected, [line])
        advice = "Mend it, or if such lines tell nothing of the work, match them with `ignore:`"
        doubt = f'{files[number]}{f", line {at}" if at else ""} is no record, but names "{name[:60]}". {advice}'
    if seen and (usual := presets.data(rows.preset).get("blind_without")) and set(usual).isdisjoint(seen):
        doubt = f'{files[min(files)]} has no "{usual[0]}", so lost work would not show. Log at INFO'
    place = ", rowid as workaudit_place" if rows.timezone else ""
    return f"select * exclude (workaudit_stray){place} from {TABLE} where workaudit_stray is null", doubt and printable(
        doubt
    )


def _doubts(rows: Rows, log: Text, columns: Mapping[str, list[str]], earlier: Earlier) -> list[tuple[int, str, str]]:
    """The first such line, if any: its file, its text, and what it names."""
    stated = (word for meaning, some in getattr(rows, "values", {}).items() for word in some if meaning != "ignored")
    event = _any_of(sorted(filter(None, {*earlier.words, *stated})))
    key = _any_of(heading.rpartition(".")[2] for heading in columns["work_id"])
    edge = f"[{log.separator}]" if log.separator else '"'

    def found(pattern: str, function: str = "regexp_extract") -> str:
        return f"{function}(line, {sql_string(pattern)}, 1)"

    tokens, parts = (found(one, "regexp_extract_all") for one in (r"""([^\s"',;|=()\[\]{}]+)""", r"([\w-]+)"))
    distinctive = f"list_filter({tokens} || {parts}, lambda token: token ~ '{_DISTINCTIVE}')"
    announced = found(rf"""(?i)\b(?:(?:job|task)(?:[_ ]?id)?|{key})["':=#\s\[]{{1,4}}([\w-]+)""", "regexp_extract_all")
    split = f"string_split(line, {sql_string(log.separator)})[:-2]" if log.separator else "[]"
    # An event's word is common in prose, so it counts as a value, or in text that has a time.
    as_value, in_prose = found(rf"(?:^|{edge})({event})(?:{edge}|$)"), found(rf"\b({event})\b")
    torn = found(rf'"({key})"\s*:')
    strays = f"(select rowid as place, file_number, workaudit_stray as line from {TABLE} where workaudit_stray <> '')"
    mentions = f"(select *, unnest({distinctive} || {announced} || {split}) as name from {strays})"
    remembered = earlier.ids() if log.db.execute(f"from {mentions} limit 1").fetchall() else TABLE
    # So that it is the few mentions that are hashed, and not every id.
    return log.db.execute(f"""
        with mentions as materialized (from {mentions} where name <> ''),
        ids as (select work_id from {TABLE} union all select work_id from {remembered}),
        named as (
            from mentions where name in (select work_id from ids where work_id in (select name from mentions))
            union all
            select *, coalesce(
                nullif({as_value}, ''),
                case when not json_valid(line) then coalesce(
                    nullif({torn}, ''), case when regexp_matches(line, '{_TIME}') then nullif({in_prose}, '') end
                ) end
            ) from {strays}
        )
        select file_number, line, name from named where name is not null order by file_number, place, name limit 1
    """).fetchall()


def _any_of(texts: Iterable[str]) -> str:
    return "(?:" + ("|".join(re.sub(r"([^\w\x80-\U0010ffff])", r"\\\1", text) for text in texts) or r"\b\B") + ")"
