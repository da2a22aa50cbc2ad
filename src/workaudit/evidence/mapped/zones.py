"""Times that state no zone, or that count from a start."""

from collections.abc import Mapping
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

from workaudit.config import Rows, spellings
from workaudit.evidence.walk import current_part, is_rotated
from workaudit.text import sql_string

IS_LOCAL = "workaudit_is_local"
_STATES_NO_ZONE = r"(^|[ T,_])\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s*[AP]M)?$"
# The order in which work does these. Other endings come between the last two.
_STAGES = {"accepted": 0, "enqueued": 0, "started": 1, "heartbeat": 1, "retried": 1, "completed": 3}


def is_local(text: str) -> str:
    return f"regexp_matches({text}, '{_STATES_NO_ZONE}', 'i')"


def as_stated(rows: Rows, text: str, found_type: str, value: str) -> str:
    """`value` is the cell read as if it were in UTC."""
    if rows.timezone and found_type != "TIMESTAMP WITH TIME ZONE":
        value = f"if({is_local(text)}, timezone({sql_string(rows.timezone)}, timezone('UTC', {value})), {value})"
    if (start := rows.times_from) and not found_type.startswith(("TIMESTAMP", "DATE")):
        micros = round(start.replace(tzinfo=start.tzinfo or ZoneInfo(rows.timezone or "UTC")).timestamp() * 1e6)
        seconds = f"try_cast({text} as decimal(16, 6))"
        value = f"if({seconds} is null, {value}, make_timestamptz({micros} + cast({seconds} * 1000000 as bigint)))"
    return value


def _comes_again(rows: Rows, hours: int) -> str:
    zone = sql_string(rows.timezone)
    return f"timezone({zone}, {_moved(hours)}) = timezone({zone}, occurred_at)"


def _moved(hours: int) -> str:
    return f"make_timestamptz(epoch_us(occurred_at) + {hours * 3600_000_000})"


def has_repeated_hour(db: duckdb.DuckDBPyConnection, rows: Rows, events: str) -> bool:
    """Such rows can be placed only among those before them."""
    if not rows.timezone:
        return False
    return bool(
        db.execute(f"from {events} where {_comes_again(rows, 1)} or {_comes_again(rows, -1)} limit 1").fetchall()
    )


def in_order(rows: Rows, events: str, parts: Mapping[int, Path]) -> str:
    """When clocks go back, an hour's times come twice. `events` has them all as the second.

    They are the first until the times in a log's text `parts` jump back. So later lines never move an earlier one,
    unless work would end before it began. It then began in the first, and ended in the second.
    """
    meant = spellings.by_word("events", getattr(rows, "values", {}))
    stages = {word: _STAGES.get(name, 2) for word, name in meant.items() if name not in ("ignored", "reopened")}
    words = ", ".join(map(sql_string, stages))
    stage = f"{list(stages.values())}[list_position([{words}], {spellings.plain_in_sql('event')})]"
    is_twice = f"coalesce({IS_LOCAL} and {_comes_again(rows, -1)}, false)"
    skew = 30 if (stated := getattr(rows, "clock_skew", None)) is None else stated
    in_log, went_back = "", "false"
    if parts:
        logs = {path: at for at, path in enumerate(map(current_part, parts.values()))}
        places = {n: [logs[current_part(p)], int(not is_rotated(p)), p.stat().st_mtime_ns] for n, p in parts.items()}
        log = f"map({[*places]}, {[*places.values()]})[file_number]"
        in_log = f"partition by {log}[1], cast(occurred_at as date) order by {log}, workaudit_place"
        went_back = f"epoch(lag(occurred_at) over ({in_log})) - epoch(occurred_at) > 60"
    own = IS_LOCAL + ", workaudit_place" * bool(parts)
    of_id = "columns('^(namespace|work_id)$')"
    return f"""
        with events as not materialized (select *, list_value(*{of_id}) as workaudit_id from ({events})),
        twice as materialized (
            select * exclude (went_back), if(bool_or(went_back) over ({in_log}), occurred_at, {_moved(-1)}) as in_order
            from (select *, {stage} as stage, {went_back} as went_back from events where {is_twice})
        ),
        stages as (
            select workaudit_id, stage, epoch(min(in_order)) as began
            from (
                select workaudit_id, stage, in_order from twice
                union all
                select workaudit_id, {stage}, occurred_at
                from (from events where work_id in (select work_id from twice)) where not {is_twice}
            ) group by all
        ),
        turns as (
            select workaudit_id, min(later.stage) as turn from stages as later inner join stages using (workaudit_id)
            where later.stage > stages.stage and later.began + {skew} < stages.began group by all
        )
        select * exclude ({own}, workaudit_id) from events where not {is_twice}
        union all
        select twice.* exclude ({own}, workaudit_id, stage, in_order) replace (
            coalesce(case when stage >= turn then occurred_at when stage < turn then {_moved(-1)} end, in_order)
            as occurred_at
        )
        from twice left join turns using (workaudit_id)"""
