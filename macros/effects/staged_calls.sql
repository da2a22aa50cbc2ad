{#
    The input's names, types and defaults. Not an ephemeral model: to put one in, dbt parses the SQL around it, and
    the SQL that opens JSON is long enough for that to be slow, or refused.
#}
{% macro staged_calls() %}
    {% set input = workaudit.tool_calls_input() if workaudit.audits_effects() else workaudit.no_input() %}
    {% set digested = 'coalesce(' ~ workaudit.column(input, 'arguments_digested', 'boolean') ~ ', false)' %}
    {% set tool_name = workaudit.column(input, 'tool_name') %}
    {% set status = "nullif(translate(" ~ workaudit.loose(workaudit.column(input, 'status')) ~ ", ' -', '__'), '')" %}

    select
        coalesce({{ workaudit.column(input, 'source') }}, 'default') as source,
        coalesce(case
            -- The loader knew the write tools, and has seen to their spelling.
            when {{ workaudit.column(input, 'is_settled', 'boolean') if workaudit.are_calls_loaded() else 'false' }} then {{ tool_name }}
            else {{ workaudit.named_tool(tool_name, workaudit.write_tools()) }}
        end, '') as tool_name,
        coalesce({{ workaudit.stated(input, 'scope') }}, '') as scope,
        {{ workaudit.column(input, 'call_id') }} as call_id,
        {{ workaudit.column(input, 'started_at', 'instant') }} as started_at,
        {{ workaudit.column(input, 'ended_at', 'instant') }} as ended_at,
        case
            -- Nearly every row says just this, and is spared the string functions.
            when {{ workaudit.column(input, 'status') }} = 'completed' then 'completed'
            {% for name, synonyms in workaudit.call_statuses().items() %}
                {# Not a long `in`, which DuckDB makes a join, and so works out for every row. #}
                when {{ workaudit.place_of("' ' || " ~ status ~ " || ' '", "' " ~ ([name] + synonyms) | join(' ') ~ " '") }} > 0
                    then '{{ name }}'
            {% endfor %}
            when {{ status }} in ('enclosing', 'not_understood') then {{ status }}
            when {{ status }} is not null then 'unrecognised'
        end as status,
        {{ workaudit.column(input, 'arguments') }} as arguments,
        {{ digested }} as arguments_digested,
        -- The loader digests every call's arguments, and notes which had come so from the guard.
        coalesce({{ workaudit.column(input, 'from_guard', 'boolean') }}, {{ digested }}) as from_guard,
        {{ workaudit.stated(input, 'idempotency_key') }} as idempotency_key,
        {{ workaudit.real_receipt(workaudit.column(input, 'receipt_id')) }} as receipt_id,
        {{ workaudit.stated(input, 'result_digest') }} as result_digest,
        {{ workaudit.column(input, 'likeness') }} as guards_likeness,
        {{ workaudit.column(input, 'conversation_id') }} as conversation_id,
        -- Only the loader writes these. It has seen the values, and so may have found the intent already.
        {% for name in ['loaded_by', 'loaded_intent', 'loaded_likeness', 'loaded_absent', 'loaded_problem',
            'loaded_alike_key', 'load_id', 'file_path', 'trace_id'] %}
            {{ workaudit.column(input, name) }} as {{ name }},
        {% endfor %}
        coalesce({{ workaudit.column(input, 'is_untimed', 'boolean') }}, false) as is_untimed
    from {{ input.relation }} as evidence
{% endmacro %}


{# A text column, in which a word for null is null. The loader has seen to that in files. #}
{% macro stated(input, name) -%}
    {%- set text = workaudit.column(input, name) -%}
    {{ text if workaudit.are_calls_loaded() else 'case when not ' ~ workaudit.is_null_word(text) ~ ' then ' ~ text ~ ' end' }}
{%- endmacro %}


{# Two calls whose receipt is a placeholder share nothing. #}
{% macro real_receipt(text) -%}
    {%- set placeholders = [
        '', 'na', 'n/a', 'nil', 'unknown', 'undefined', '-', '0', '-1', 'true', 'false', 'ok', 'success', '{}', '[]',
        '00000000-0000-0000-0000-000000000000',
    ] -%}
    case
        when not ({{ workaudit.is_null_word(workaudit.unspaced(text), placeholders) }} or {{ workaudit.is_redacted(text) }})
            then {{ text }}
    end
{%- endmacro %}


{% macro is_null_word(text, placeholders=[]) -%}
    {%- set empty = ['null', '\\n', 'none', 'nan', 'nat', '<na>', '#n/a', '(null)', '[null]', '<null>', '<nil>'] -%}
    (lower({{ text }}) in ({{ workaudit.literals(empty + placeholders) }}))
{%- endmacro %}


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
