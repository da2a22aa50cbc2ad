{{ config(enabled=workaudit.reads_ledgers()) }}

{% for input in workaudit.inputs('terminal', required=['snapshot_id', 'work_id', 'outcome', 'recorded_at']) %}
    {% set outcome = workaudit.column(input, 'outcome') %}
    {% set word = 'lower(trim(' ~ outcome ~ '))' %}

    select
        {{ workaudit.ledger_columns(input) }},
        {{ workaudit.column(input, 'attempt_id') }} as attempt_id,
        case
            -- Nearly every row says just this, and is spared the string functions.
            when {{ outcome }} = 'completed' then 'completed'
            when {{ word }} = 'canceled' or {{ word }} like 'cancel%ed by _%' then 'cancelled'
            else nullif({{ word }}, '')
        end as outcome,
        {{ workaudit.column(input, 'recorded_at', 'instant') }} as recorded_at,
        coalesce(
            nullif(trim({{ workaudit.column(input, 'authorized_by') }}), ''),
            -- Slurm writes who did it into the outcome.
            case
                when {{ outcome }} like '% % %' and {{ word }} like 'cancel%ed by _%'
                    then substr(trim({{ outcome }}), {{ workaudit.place_of("' by '", word) }} + 4)
            end
        ) as authorized_by,
        {{ workaudit.column(input, 'reopened_at', 'instant') }} as reopened_at
    from {{ input.relation }} as evidence
    {{ 'union all' if not loop.last }}
{% endfor %}
