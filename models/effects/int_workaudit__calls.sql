-- One row for each call, with its intent and whatever keeps it from being judged.
{{ config(enabled=workaudit.audits_effects(), tags='workaudit_effects', materialized='table') }}
{% set tools = workaudit.write_tools() %}
{% set no_text = workaudit.null_as('text') %}

with

staged as (
    {{ workaudit.staged_calls() }}
),

exported as (
    select
        *,
        {{ 'tool_name in (' ~ workaudit.literals(tools) ~ ')' if tools else 'false' }} as is_named
    from staged
),

opened as (
    select
        *,
        case when is_named then {{ workaudit.call_fields() }} end as call_fields
    from exported
    {{ workaudit.computed_once() }}
),

identified as (
    select
        *,
        case
            when call_fields is null then {{ no_text }}
            {% for name, tool in tools.items() %}
                when tool_name = {{ workaudit.literal(name) }}
                    then {{ workaudit.joined_fields('call_fields', tool.fields) }}
            {% endfor %}
        end as identifying,
        {{ workaudit.opaque_key('idempotency_key', invocation_id) }} as opaque_key
    from opened
    {{ workaudit.computed_once() }}
),

checked as (
    select
        *,
        case
            when identifying is null then {{ no_text }}
            {% for name, tool in tools.items() %}
                when tool_name = {{ workaudit.literal(name) }}
                    then {{ workaudit.absent_from('identifying', tool.fields) }}
            {% endfor %}
        end as absent_fields,
        case
            when not is_named then {{ no_text }}
            when arguments is null then 'arguments_not_recorded'
            when identifying is null then 'arguments_unreadable'
            when identifying = chr(30) then 'field_absent'
            {% for name, tool in tools.items() %}
                when
                    tool_name = {{ workaudit.literal(name) }}
                    and {{ workaudit.absent_from('identifying', tool.required) }} <> ''
                    then 'field_absent'
            {% endfor %}
        end as argument_problem
    from identified
),

intended as (
    select
        source,
        tool_name,
        scope,
        call_id,
        started_at,
        ended_at,
        status,
        from_guard,
        opaque_key,
        receipt_id,
        result_digest,
        absent_fields,
        argument_problem,
        is_named or opaque_key is not null or tool_name is null as is_write,
        case when argument_problem is null then md5(identifying) end as named_intent
    from checked
),

-- A call may be exported many times, and a later export may know how it ended.
copies as (
    select
        *,
        row_number() over (
            partition by source, tool_name, call_id
            order by
                case when status = 'completed' then 0 when receipt_id is not null then 1 else 2 end asc,
                ended_at desc nulls last,
                status desc nulls last,
                named_intent asc nulls last,
                receipt_id asc nulls last
        ) as place,
        min(receipt_id) over one_call as first_receipt_id,
        min(receipt_id) over one_call <> max(receipt_id) over one_call as has_two_receipts,
        min(named_intent) over one_call <> max(named_intent) over one_call
        or {{ workaudit.seconds_between('min(started_at) over one_call', 'max(started_at) over one_call') }} >= 0.001
            as is_id_reused
    from intended
    window one_call as (partition by source, tool_name, call_id)
)

select
    source,
    tool_name,
    scope,
    call_id,
    started_at,
    status,
    from_guard,
    is_write,
    coalesce(status not in ('replayed', 'no_effect', 'refused'), true) as may_have_effect,
    opaque_key as idempotency_key,
    coalesce(receipt_id, first_receipt_id) as receipt_id,
    result_digest,
    -- Where no fields tell the intent, the key does.
    case when call_id is not null then coalesce(named_intent, 'key ' || opaque_key) end as intent,
    absent_fields,
    case
        when not is_write then null
        when tool_name is null or call_id is null or started_at is null or status is null then 'incomplete_row'
        when status = 'unrecognised' then 'unrecognised_status'
        when is_id_reused then 'call_id_reused'
        else argument_problem
    end as problem
from copies
-- Two receipts are two effects, even under one id.
where place = 1 or call_id is null or has_two_receipts
