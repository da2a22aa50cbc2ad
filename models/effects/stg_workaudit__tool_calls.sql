{{ config(enabled=workaudit.audits_effects(), tags='workaudit_effects', materialized='ephemeral') }}
{% set input = workaudit.tool_calls_input() if workaudit.audits_effects() else workaudit.no_input() %}
{% set digested = 'coalesce(' ~ workaudit.column(input, 'arguments_digested', 'boolean') ~ ', false)' %}
{% set status = "nullif(translate(lower(trim(" ~ workaudit.column(input, 'status') ~ ")), ' -', '__'), '')" %}

select
    coalesce({{ workaudit.column(input, 'source') }}, 'default') as source,
    {{ workaudit.column(input, 'tool_name') }} as tool_name,
    coalesce({{ workaudit.column(input, 'scope') }}, '') as scope,
    {{ workaudit.column(input, 'call_id') }} as call_id,
    {{ workaudit.column(input, 'started_at', 'instant') }} as started_at,
    {{ workaudit.column(input, 'ended_at', 'instant') }} as ended_at,
    case
        -- Nearly every row says just this, and is spared the string functions.
        when {{ workaudit.column(input, 'status') }} = 'completed' then 'completed'
        {% for name, synonyms in workaudit.call_statuses().items() %}
            when {{ status }} in ({{ workaudit.literals([name] + synonyms) }}) then '{{ name }}'
        {% endfor %}
        when {{ status }} is not null then 'unrecognised'
    end as status,
    {{ workaudit.column(input, 'arguments') }} as arguments,
    {{ digested }} as arguments_digested,
    -- The loader digests every call's arguments, and notes which had come so from the guard.
    coalesce({{ workaudit.column(input, 'from_guard', 'boolean') }}, {{ digested }}) as from_guard,
    {{ workaudit.column(input, 'idempotency_key') }} as idempotency_key,
    {{ workaudit.column(input, 'receipt_id') }} as receipt_id,
    {{ workaudit.column(input, 'result_digest') }} as result_digest
from {{ input.relation }} as evidence
