{#
    The input's names, types and defaults. Not an ephemeral model: to put one in, dbt parses the SQL around it, and
    the SQL that opens JSON is long enough for that to be slow, or refused.
#}
{% macro staged_calls() %}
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
{% endmacro %}


{# Each status of a call, with the other words that logs use for it. #}
{% macro call_statuses() %}
    {{ return({
        'completed': ['complete', 'success', 'succeeded', 'ok'],
        'error': ['failed', 'failure'],
        'timeout': ['timed_out'],
        'unknown': ['cancelled', 'canceled'],
        'running': [],
        'replayed': [],
        'no_effect': [],
        'refused': [],
    }) }}
{% endmacro %}
