-- Keys that would not stop a duplicate. workaudit__unstable_keys names the fields.
{{ config(
    enabled=workaudit.audits_effects() and not workaudit.is_effects_demo(),
    tags='workaudit_effects',
    severity='warn',
    fail_calc='cast(coalesce(sum(occurrences), 0) as integer)',
) }}

select *
from {{ ref('workaudit', 'workaudit__effects_gate') }}
where not fails_job
{{ workaudit.nothing_if_dry() }}
