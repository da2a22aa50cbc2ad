-- The events that this run judges: what has changed in a log that was audited before, and the whole of any other.
{{ config(enabled=workaudit.has_sources('events'), materialized='ephemeral') }}
{% set changed, in_part = ref('workaudit', 'int_workaudit__changed_events'), workaudit.logs_read_in_part() %}
{% set tails = workaudit.rotated_tails() %}

select source_number, {{ workaudit.event_columns() | join(', ') }} from {{ ref('workaudit', 'stg_workaudit__events') }}
where source_number not in ({{ workaudit.numbers_of(in_part) }})
{# Beside an empty table, DuckDB would expect no ids at all, and hold them all in memory to join them. #}
{% if in_part %}
    union all
    select * from {{ changed }}
{% endif %}
{% if tails %}
    union all
    {{ tails }}
{% endif %}
