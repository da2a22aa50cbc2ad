"""Times that state no zone, or that count from a start."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

from workaudit.config import Rows, spellings
from workaudit.evidence.walk import current_part, is_rotated
from workaudit.text import sql_string

IS_LOCAL, _ATTEMPT = "workaudit_is_local", "workaudit_attempt"
# By kind of rows: the time that every row has.
TIME_OF = {"events": "occurred_at", "jobs": "accepted_at"}
_WEEK = 7 * 86400
_STATES_NO_ZONE = r"(^|[ T,_])\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s*[AP]M)?$"
# The order in which work does these. Other endings come between the last two.
_STAGES = {"accepted": 0, "enqueued": 0, "started": 1, "heartbeat": 1, "retried": 1, "completed": 3}
_OF_A_ROW = {"accepted_at": 0, "started_at": 1, "heartbeat_at": 2, "updated_at": 2, "ended_at": 2}


def is_local(text: str) -> str:
    return f"regexp_matches({text}, '{_STATES_NO_ZONE}', 'i')"


def as_stated(rows: Rows, text: str, found_type: str, value: str) -> str:
    """`value` is the cell read as if it were in UTC."""
    if rows.timezone and found_type != "TIMESTAMP WITH TIME ZONE":
        in_zone = f"timezone({sql_string(rows.timezone)}, make_timestamp(epoch_us({value})))"
        value = f"if({is_local(text)}, {in_zone}, {value})"
    if (start := rows.times_from) and not found_type.startswith(("TIMESTAMP", "DATE")):
        micros = round(start.replace(tzinfo=start.tzinfo or ZoneInfo(rows.timezone or "UTC")).timestamp() * 1e6)
        seconds = f"cast(try_cast({text} as decimal(16, 6)) as double)"
        value = f"if({seconds} is null, {value}, make_timestamptz({micros} + cast({seconds} * 1000000 as bigint)))"
    return value


@cache
def _weeks_of_change(zone: str) -> list[int]:
    """Those in or beside which the clocks go back, counted from 1970 to 2100."""

    def offset(seconds: int) -> timedelta:
        return datetime.fromtimestamp(seconds, ZoneInfo(zone)).utcoffset() or timedelta()

    return [week for week in range(6783) if offset(week * _WEEK - 7200) > offset((week + 1) * _WEEK + 7200)]


def _comes_again(rows: Rows, hours: int, time: str = "occurred_at") -> str:
    """A conversion costs as much as reading the row, so most weeks are spared it."""
    zone, weeks = sql_string(rows.timezone), _weeks_of_change(rows.timezone)
    is_near = f"list_contains({weeks}, cast(epoch_us({time}) // {_WEEK * 10**6} as integer))"
    return f"if({is_near}, timezone({zone}, {_moved(hours, time)}) = timezone({zone}, {time}), false)"


def _moved(hours: int, time: str = "occurred_at") -> str:
    return f"make_timestamptz(epoch_us({time}) + {hours * 3600_000_000})"


def has_repeated_hour(db: duckdb.DuckDBPyConnection, rows: Rows, events: str) -> bool:
    """Such rows can be placed only among those before them."""
    if not rows.timezone:
        return False
    return bool(
        db.execute(f"from {events} where {_comes_again(rows, 1)} or {_comes_again(rows, -1)} limit 1").fetchall()
    )


def _turns(rows: Rows, times: str) -> str:
    """Where an id's steps would run backwards: the first that came after the clocks went back."""
    skew = 30 if (stated := getattr(rows, "clock_skew", None)) is None else stated
    return f"""
        with steps as (
            select workaudit_id, is_numbered, {_step("stage")} as step, epoch(min(time)) as began
            from (
                select *, bool_and(stage = 0 or {_ATTEMPT} is not null) over (partition by workaudit_id) as is_numbered
                from ({times}) where stage is not null and time is not null
            ) group by all
        )
        select workaudit_id, later.is_numbered, min(later.step) as turn
        from steps as later inner join steps using (workaudit_id)
        where later.step > steps.step and later.began + {skew} < steps.began group by all"""


def _step(stage: object) -> str:
    return f"[if(is_numbered and {stage} > 0, {_ATTEMPT}, 0), {stage}]"


def in_order(rows: Rows, query: str, columns: Collection[str], parts: Mapping[int, Path]) -> str:
    """When clocks go back, an hour's times come twice. `query` has them all as the second.

    In a log they are the first until the times in its text `parts` jump back. So later lines never move an earlier
    one, unless work would end before it began. It then began in the first, and ended in the second.
    """
    attempt = "try_cast(attempt_id as bigint)" if "attempt_id" in columns else "cast(null as bigint)"
    of_id = f"list_value(*columns('^(namespace|work_id)$')) as workaudit_id, {attempt} as {_ATTEMPT}"
    own = f"{IS_LOCAL}, {_ATTEMPT}, workaudit_id" + ", workaudit_place" * bool(parts)
    ordered = _log(rows, own, parts) if rows.kind == "events" else _table(rows, own, columns)
    return f"with every as not materialized (select *, {of_id} from ({query})), {ordered}"


def _table(rows: Rows, own: str, columns: Collection[str]) -> str:
    stages = {name: stage for name, stage in _OF_A_ROW.items() if name in columns}
    is_twice = {name: f"{IS_LOCAL} and {_comes_again(rows, -1, name)}" for name in stages}
    latest = (", ".join([*(name for name in stages if stages[name] == stage), "null"]) for stage in range(3))
    times = f"""
        select workaudit_id, {_ATTEMPT}, unnest([0, 1, 2]) as stage,
            unnest([{", ".join(f"greatest({some})" for some in latest)}]) as time
        from every where work_id in (select work_id from every where {" or ".join(is_twice.values())})"""
    moved = (
        f"if({_step(stage)} < turn and {is_twice[name]}, {_moved(-1, name)}, {name}) as {name}"
        for name, stage in stages.items()
    )
    return f"""turns as ({_turns(rows, times)})
        select every.* exclude ({own}) replace ({", ".join(moved)}) from every left join turns using (workaudit_id)"""


def _log(rows: Rows, own: str, parts: Mapping[int, Path]) -> str:
    meant = spellings.by_word("events", getattr(rows, "values", {}))
    stages = {word: _STAGES.get(name, 2) for word, name in meant.items() if name not in ("ignored", "reopened")}
    words = ", ".join(map(sql_string, stages))
    stage = f"{list(stages.values())}[list_position([{words}], {spellings.plain_in_sql('event')})]"
    is_twice = f"coalesce({IS_LOCAL} and {_comes_again(rows, -1)}, false)"
    in_log, went_back = "", "false"
    if parts:
        logs = {path: at for at, path in enumerate(map(current_part, parts.values()))}
        places = {n: [logs[current_part(p)], int(not is_rotated(p)), p.stat().st_mtime_ns] for n, p in parts.items()}
        log = f"map({[*places]}, {[*places.values()]})[file_number]"
        in_log = f"partition by {log}[1], cast(occurred_at as date) order by {log}, workaudit_place"
        went_back = f"epoch(lag(occurred_at) over ({in_log})) - epoch(occurred_at) > 60"
    times = f"""
        select workaudit_id, {_ATTEMPT}, stage, in_order as time from twice
        union all
        select workaudit_id, {_ATTEMPT}, {stage}, occurred_at
        from (from every where work_id in (select work_id from twice)) where not {is_twice}"""
    return f"""
        twice as materialized (
            select * exclude (went_back), if(bool_or(went_back) over ({in_log}), occurred_at, {_moved(-1)}) as in_order
            from (select *, {stage} as stage, {went_back} as went_back from every where {is_twice})
        ),
        turns as ({_turns(rows, times)})
        select * exclude ({own}) from every where not {is_twice}
        union all
        select twice.* exclude ({own}, stage, in_order) replace (
            if(turn is null or stage is null, in_order, if({_step("stage")} < turn, {_moved(-1)}, occurred_at))
            as occurred_at
        )
        from twice left join turns using (workaudit_id)"""
