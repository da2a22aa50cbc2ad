-- The events of each id that has some just after the cutoff. If the log rotates, no later audit could read them.
-- A row with no id marks each audit of a log.
{{ config(enabled=workaudit.has_sources('events'), materialized='workaudit_history') }}
{% set readings = workaudit.whole(ref('workaudit', 'int_workaudit__readings')) %}
{% set columns = workaudit.tail_columns() %}

with

logs as (
    {{ workaudit.export_readings(readings) }}
),

unjudged as (
    select {{ workaudit.small('logs') }}
        events.*,
        events.occurred_at <= {{ workaudit.seconds_after('logs.cutoff_at', 'logs.late + 1') }} as is_just_after
    from {{ ref('workaudit', 'int_workaudit__log_events') }} as events
    inner join logs on events.source_number = logs.source_number
    where
        ({% for log in workaudit.exported_logs(readings) %}{{ workaudit.is_of_log_from(log, log.cutoff) }} or {% endfor %} false)
        and events.occurred_at > logs.cutoff_at
        and events.work_id <> ''
),

stories as (
    select distinct events.*
    from (
        select source_number, {{ columns | join(', ') }} from unjudged
        union all
        select source_number, {{ columns | join(', ') }} from {{ ref('workaudit', 'int_workaudit__followed_events') }}
    ) as events
    inner join (select distinct source_number, namespace, work_id from unjudged where is_just_after) as ids
        on {{ workaudit.same_id('events', 'ids') }}
)

select {{ workaudit.small('logs') }}
    logs.audit_id,
    logs.source,
    logs.cutoff_at,
    logs.first_row_at as log_began_at,
    {{ 'stories.' ~ columns | join(', stories.') }}
from logs
cross join (
    select true as is_mark
    union all
    select false
) as parts
left join stories on logs.source_number = stories.source_number and not parts.is_mark
where parts.is_mark or stories.work_id is not null
