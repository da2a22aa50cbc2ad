-- The events of each id that has some just after the cutoff. If the log rotates, no later audit could read them.
{{ config(
    enabled=workaudit.has_sources('events'), materialized='workaudit_history', post_hook='{{ workaudit.drop_old_tails() }}',
) }}
{% set readings = workaudit.whole(ref('workaudit', 'int_workaudit__readings')) %}
{% set columns = workaudit.event_columns() %}
{% set exports = workaudit.exported_logs(readings) %}

with

logs as (
    select * from {{ readings }}
    where is_last
),

unjudged as (
    select {{ workaudit.small('logs') }} events.*
    from {{ ref('workaudit', 'int_workaudit__log_events') }} as events
    inner join logs on events.source_number = logs.source_number
    where
        ({% for log in exports %}{{ workaudit.is_of_log_from(log, log.cutoff) }} or {% endfor %} false)
        and events.occurred_at > logs.cutoff_at
        and events.occurred_at <= {{ workaudit.seconds_after('logs.cutoff_at', 'logs.late + 1') }}
        and events.work_id <> ''
),

stories as (
    select source_number, {{ columns | join(', ') }} from unjudged
    union distinct
    select followed.source_number, {{ 'followed.' ~ columns | join(', followed.') }}
    from {{ ref('workaudit', 'int_workaudit__followed_events') }} as followed
    inner join (select distinct source_number, namespace, work_id from unjudged) as ids
        on {{ workaudit.same_id('followed', 'ids') }}
)

select {{ workaudit.small('logs') }}
    logs.audit_id,
    logs.source,
    logs.first_row_at as log_began_at,
    {{ 'stories.' ~ columns | join(', stories.') }}
from stories
inner join logs on stories.source_number = logs.source_number
