-- Possible duplicates, calls that cannot be judged, and settings that match nothing.
{{ config(
    enabled=workaudit.audits_effects() and not workaudit.is_effects_demo(),
    tags='workaudit_effects',
    fail_calc='cast(coalesce(sum(occurrences), 0) as integer)',
) }}

select *
from {{ ref('workaudit', 'workaudit__effects_gate') }}
where fails_job and verdict in ('POSSIBLE', 'UNVERIFIABLE')
{{ workaudit.nothing_if_dry() }}
