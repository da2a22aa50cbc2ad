{% set input = workaudit.input('terminal', required=['snapshot_id', 'work_id', 'outcome', 'recorded_at']) %}
{% set outcome = workaudit.column(input, 'outcome') %}

select
    {{ workaudit.key_columns(input) }},
    {{ workaudit.column(input, 'attempt_id') }} as attempt_id,
    case
        -- Nearly every row says just this, and is spared the string functions.
        when {{ outcome }} = 'completed' then 'completed'
        when lower(trim({{ outcome }})) = 'canceled' then 'cancelled'
        else nullif(lower(trim({{ outcome }})), '')
    end as outcome,
    {{ workaudit.column(input, 'recorded_at', 'instant') }} as recorded_at,
    nullif(trim({{ workaudit.column(input, 'authorized_by') }}), '') as authorized_by,
    {{ workaudit.column(input, 'reopened_at', 'instant') }} as reopened_at
from {{ input.relation }} as evidence
