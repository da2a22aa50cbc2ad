"""Times that state no zone, or that count from a start."""

from zoneinfo import ZoneInfo

from workaudit.config import Rows, spellings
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


def in_order(rows: Rows, events: str) -> str:
    """When clocks go back, an hour's times come twice, and are read as the second.

    If work would then end before it began, its beginning was in the first.
    """
    zone, meant = sql_string(rows.timezone), spellings.by_word("events", getattr(rows, "values", {}))
    stages = {word: _STAGES.get(name, 2) for word, name in meant.items() if name not in ("ignored", "reopened")}
    words = ", ".join(map(sql_string, stages))
    stage = f"{list(stages.values())}[list_position([{words}], {spellings.plain_in_sql('event')})]"
    earlier = "make_timestamptz(epoch_us(occurred_at) - 3600000000)"
    is_twice = f"coalesce({IS_LOCAL} and timezone({zone}, {earlier}) = timezone({zone}, occurred_at), false)"
    next_began = "min(occurred_at) over (partition by work_id order by stage range between 1 following and 3 following)"
    is_early = (
        f"stage is not null and {next_began} + interval 1 minute < min(occurred_at) over (partition by work_id, stage)"
    )
    return f"""
        with events as not materialized ({events})
        select * exclude ({IS_LOCAL}) from events where not {is_twice}
        union all
        select * exclude ({IS_LOCAL}, stage) replace (if({is_early}, {earlier}, occurred_at) as occurred_at)
        from (select *, {stage} as stage from events where {is_twice})"""
