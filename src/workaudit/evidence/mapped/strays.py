"""The lines of a log that are no record. They are counted, and one that names a known id or event is a doubt."""

import re
from collections.abc import Iterable, Mapping, Sequence

from workaudit.config import Rows, presets, spellings
from workaudit.evidence import text_lines
from workaudit.evidence.tables import Table, TextLog
from workaudit.text import printable, sql_string

TABLE = "temp.workaudit_lines"
NO_RECORD = "no record"
# "line 17" in a traceback is not job 17, nor is "fine" the job of that name. Such an id needs a word in front.
_DISTINCTIVE = r".*(\d.*[a-zA-Z_-]|[a-zA-Z_-].*\d|\d{6}).*"
_TIME = r"\d\d:\d\d:\d\d|\b1\d{9}"


def text_if_stray(rows: Rows, log: TextLog, cells: Mapping[str, list[str]]) -> str:
    """SQL that is null for a record, and empty for a line to be ignored. An event with no id is for the models."""
    is_odd = " and ".join([*(f"coalesce({cell}, '') = ''" for cell in cells["work_id"]), "true"])
    if log.separator:  # A traceback's line may have just as many commas as a row.
        is_odd += "".join(f" or ({cell} <> '' and {cell} !~ '.*\\d.*\\d.*')" for cell in cells.get("occurred_at", ()))
    words = spellings.by_word("events", getattr(rows, "values", {})).keys() - {""}
    word = spellings.plain_in_sql(f"coalesce({', '.join([*cells.get('event', ()), 'null'])})")
    is_event = f"list_contains([{', '.join(map(sql_string, sorted(words)))}], {word})"
    ignored = " or ".join([*(f"regexp_matches({log.line}, {sql_string(one)})" for one in rows.ignore or ()), "false"])
    return f"case when {is_odd} then case when {ignored} then '' when {is_event} then null else {log.line} end end"


def set_aside(rows: Rows, tables: Sequence[Table], columns: Mapping[str, list[str]], lines: str) -> str:
    """Read the lines once, note the counts and doubts on a table, and return the query for the records."""
    logs = [(table, table.log) for table in tables if table.log]
    table, db = logs[0][0], logs[0][1].db
    db.execute(f"create or replace temporary table {TABLE} as {lines}")
    [(count, unexplained)] = db.execute(
        f"select count(workaudit_stray), count(*) filter (workaudit_stray <> '') from {TABLE}"
    ).fetchall()
    table.left_out[NO_RECORD] = count
    files = {number: (path, log) for _, log in logs for number, path in log.files.items()}
    for number, line, name in db.execute(_doubts(rows, logs[0][1], columns)).fetchall() if unexplained else ():
        path, log = files[number]
        at = next((f", line {n}" for n, text in text_lines.numbered(path, log.expected) if text == line.strip()), "")
        advice = "Mend it, or if such lines tell nothing of the work, match them with `ignore:`"
        table.doubts[path] = printable(f'{path}{at} is no record, but names "{name[:60]}". {advice}')
    if words := presets.data(rows.preset).get("blind_without"):
        usual = f"select bool_or(event in ({', '.join(map(sql_string, words))})) from {TABLE}"
        if db.execute(usual).fetchall() == [(False,)]:
            path, _ = files[min(files)]
            table.doubts[path] = printable(f'{path} has no "{words[0]}", so lost work would not show. Log at INFO')
    return f"select * exclude (workaudit_stray) from {TABLE} where workaudit_stray is null"


def _doubts(rows: Rows, log: TextLog, columns: Mapping[str, list[str]]) -> str:
    """For each file that has one: its first such line, and what that names."""
    seen = log.db.execute(f"select event from {TABLE} where strlen(event) between 1 and 60 group by all limit 1000")
    meant = spellings.by_word("events", values := getattr(rows, "values", {}))
    words = [*(word for (word,) in seen.fetchall()), *(word for some in values.values() for word in some if word)]
    event = _any_of(word for word in words if meant.get(spellings.plain(word), "ignored") != "ignored")
    key = _any_of(heading.rpartition(".")[2] for heading in columns["work_id"])
    edge = f"[{log.separator}]" if log.separator else '"'

    def found(pattern: str, function: str = "regexp_extract") -> str:
        return f"{function}(line, {sql_string(pattern)}, 1)"

    tokens, parts = (found(one, "regexp_extract_all") for one in (r"""([^\s"',;|=()\[\]{}]+)""", r"([\w-]+)"))
    distinctive = f"list_filter({tokens} || {parts}, lambda token: token ~ '{_DISTINCTIVE}')"
    announced = found(rf"""(?i)\b(?:(?:job|task)(?:[_ ]?id)?|{key})["':=#\s\[]{{1,4}}([\w-]+)""", "regexp_extract_all")
    cells = f"string_split(line, {sql_string(log.separator)})[:-2]" if log.separator else "[]"
    # An event's word is common in prose, so it counts as a value, or in text that has a time.
    as_value, in_prose = found(rf"(?:^|{edge})({event})(?:{edge}|$)"), found(rf"\b({event})\b")
    torn = found(rf'"({key})"\s*:')
    return f"""
        with strays as (select rowid as place, file_number, workaudit_stray as line from {TABLE} where line <> ''),
        mentions as (
            select *, unnest({distinctive} || {announced} || {cells}) as name from strays
        ),
        named as (
            select * from mentions semi join {TABLE} as records on name = records.work_id and name <> ''
            union all
            select *, coalesce(
                nullif({as_value}, ''),
                case when not json_valid(line) then coalesce(
                    nullif({torn}, ''), case when regexp_matches(line, '{_TIME}') then nullif({in_prose}, '') end
                ) end
            ) from strays
        )
        select file_number, arg_min(line, (place, name)), arg_min(name, (place, name))
        from named where name is not null group by file_number"""


def _any_of(texts: Iterable[str]) -> str:
    return "(?:" + ("|".join(re.sub(r"([^\w\x80-\U0010ffff])", r"\\\1", text) for text in texts) or r"\b\B") + ")"
