-- One row for each call in this run's evidence, with its intent and whatever keeps it from being judged.
{{ config(enabled=workaudit.audits_effects()) }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set tools = workaudit.write_tools() %}
{% set no_text = workaudit.null_as('text') %}
{% set is_loaded = workaudit.are_calls_loaded() %}
{% set history = none if is_loaded else workaudit.effects_history('hist_workaudit__calls') %}
{% set places = ["'file ' || file_path", "'conversation ' || conversation_id", "'trace ' || trace_id"] %}
{% set of_call = 'over (partition by source, tool_name, call_id)' %}
{% set exactly = adapter.dispatch('without_matches', 'workaudit')('identifying', '[0-9a-f]{24}!') %}
{% set alike_key = no_text if is_loaded else workaudit.alike_key('idempotency_key') %}
{% set start_in_seconds = workaudit.seconds_between(workaudit.epoch(), 'started_at') %}

with

exported as (
    select
        *,
        {{ workaudit.identified_by() }} as identified_by,
        {{ no_text if is_loaded else workaudit.md5('call_id || arguments') }} as arguments_digest
    from ({{ workaudit.staged_calls() }}) as staged
),

-- Opening JSON is most of the work. The loader may have done it, or an earlier audit.
recalled as (
    select
        {% for name, loaded in [('intent', 'intent'), ('likeness', 'likeness'), ('absent_fields', 'absent')] %}
            case
                when exported.loaded_by = exported.identified_by then exported.loaded_{{ loaded }}
                {{ 'else earlier.' ~ name if history }}
            end as known_{{ name }},
        {% endfor %}
        exported.*
    from exported
    {% if history %}
        left join (
            select distinct tool_name, identified_by, arguments_digest, intent, likeness, absent_fields
            from {{ history }}
            where problem is null and may_have_effect and not from_guard and identified_by <> 'key'
        ) as earlier
            on
                exported.tool_name = earlier.tool_name
                and exported.identified_by = earlier.identified_by
                and exported.arguments_digest = earlier.arguments_digest
    {% endif %}
),

opened as (
    select
        *,
        case when identified_by <> 'key' and known_intent is null then {{ workaudit.call_fields() }} end as call_fields
    from recalled
    {{ workaudit.computed_once() }}
),

identified as (
    select
        *,
        {% for name, joined in [('identifying', workaudit.joined_fields), ('blurred', workaudit.blurred_fields)] %}
            case
                when call_fields is null then {{ no_text }}
                {% for tool_name, tool in tools.items() %}
                    when tool_name = {{ workaudit.literal(tool_name) }} then {{ joined('call_fields', tool.fields) }}
                {% endfor %}
            end as {{ name }},
        {% endfor %}
        case
            when call_fields is null then case when loaded_by = identified_by then loaded_problem end
            {% for name, tool in tools.items() %}
                when
                    tool_name = {{ workaudit.literal(name) }}
                    and {{ workaudit.is_given_twice('call_fields', tool.fields) }}
                    then 'field_given_twice'
            {% endfor %}
        end as field_problem,
        {{ 'idempotency_key' if is_loaded else workaudit.opaque_key('idempotency_key') }} as opaque_key
    from opened
    {{ workaudit.computed_once() }}
),

inspected as (
    select
        *,
        case
            when identifying is null then known_absent_fields
            {% for name, tool in tools.items() %}
                when tool_name = {{ workaudit.literal(name) }}
                    then {{ workaudit.absent_from('identifying', tool.fields) }}
            {% endfor %}
        end as absent,
        case when scope = '' or from_guard then false else {{ workaudit.is_redacted('scope') }} end as is_scope_redacted
    from identified
),

checked as (
    select
        *,
        case
            when
                opaque_key = 'redacted'
                and (identified_by = 'key' or {{ workaudit.has_rule('destination_deduplicates') }})
                then 'field_redacted'
            when is_scope_redacted then 'field_redacted'
            when identified_by = 'key' then {{ no_text }}
            when known_intent is null and arguments is null then 'arguments_not_recorded'
            when known_intent is null and identifying is null then 'arguments_unreadable'
            when field_problem is not null then field_problem
            when {{ workaudit.matches('identifying', '[0-9a-f]{24}[*]') }} then 'field_redacted'
            when absent is null or absent = '' then {{ no_text }}
            {% for name, tool in tools.items() %}
                when
                    tool_name = {{ workaudit.literal(name) }}
                    and (
                        absent = {{ workaudit.literal(tool.fields | join(', ')) }}
                        {% for field in tool.required %}
                            {% set listed = workaudit.literal(', ' ~ field ~ ',') %}
                            or {{ workaudit.place_of(listed, "', ' || absent || ','") }} > 0
                        {% endfor %}
                    )
                    then 'field_absent'
            {% endfor %}
        end as argument_problem
    from inspected
),

intended as (
    select
        source,
        tool_name,
        scope,
        coalesce(
            call_id,
            '(no id) ' || cast({{ start_in_seconds }} as {{ workaudit.sql_type('text') }}),
            '(no id)'
        ) as call_id,
        started_at,
        ended_at,
        status,
        from_guard,
        nullif(opaque_key, 'redacted') as idempotency_key,
        receipt_id,
        {{ 'result_digest' if is_loaded else workaudit.md5('result_digest') }} as result_digest,
        arguments_digest,
        coalesce(absent, case when known_intent is not null then '' end) as absent_fields,
        argument_problem,
        tool_name = '' or call_id is null or status is null or (started_at is null and not is_untimed) as is_incomplete,
        identified_by <> 'key' or opaque_key is not null or tool_name = '' as is_write,
        -- The loader's stand-ins compare only within one load.
        case
            when identifying is not null and not from_guard then identified_by || coalesce(load_id, '')
            else identified_by
        end as identified_by,
        case
            when argument_problem is null and call_id is not null
                then coalesce(known_intent, {{ workaudit.md5(exactly) }})
        end as named_intent,
        case
            when call_id is null then null
            when from_guard then guards_likeness
            when identified_by = 'key'
                then 'key ' || coalesce(loaded_alike_key, {{ alike_key }})
            when argument_problem is null then coalesce(known_likeness, known_intent, {{ workaudit.md5('blurred') }})
        end as likeness,
        case
            when conversation_id is null and trace_id is null then {{ places[0] }}
            else {{ workaudit.joined(', ', places) }}
        end as found_in,
        call_id is not null and not is_scope_redacted as is_told_by_key
    from checked
),

-- A call may be exported many times, and a later export may know how it ended.
copied_ids as (
    select call_id from ({{ workaudit.staged_calls() }}) as staged
    where call_id is not null
    group by call_id
    having count(*) > 1
),

copies as (
    select
        *,
        min(receipt_id) {{ of_call }} as first_receipt_id,
        min(receipt_id) {{ of_call }} <> max(receipt_id) {{ of_call }} as has_two_receipts,
        min(named_intent) {{ of_call }} <> max(named_intent) {{ of_call }}
        or min(nullif(scope, '')) {{ of_call }} <> max(scope) {{ of_call }}
        or {{ workaudit.seconds_between('min(started_at) ' ~ of_call, 'max(started_at) ' ~ of_call) }} >= 0.001
            as is_id_reused
    from intended
    where call_id in (select call_id from copied_ids)
),

-- Under a reused id, each start is a call of its own.
ranked as (
    select
        *,
        row_number() over (
            partition by source, tool_name, call_id, case when is_id_reused then started_at end
            order by
                case
                    when status = 'enclosing' then 0 when status = 'completed' then 1
                    when receipt_id is not null then 2 when status = 'running' then 4 else 3
                end asc,
                ended_at desc nulls last,
                status desc nulls last,
                named_intent asc nulls last,
                receipt_id asc nulls last,
                scope desc,
                started_at asc nulls last
        ) as place
    from copies
),

calls as (
    -- Two receipts are two effects, even under one id.
    select * from ranked
    where place = 1 or has_two_receipts
    union all
    select *, receipt_id as first_receipt_id, false as has_two_receipts, false as is_id_reused, 1 as place
    from intended
    where not exists (
            select 1 from copied_ids
            where copied_ids.call_id = intended.call_id
        )
)

select
    source,
    tool_name,
    scope,
    call_id,
    started_at,
    ended_at,
    status,
    from_guard,
    is_write,
    coalesce(status not in ('replayed', 'no_effect', 'refused', 'enclosing'), true) as may_have_effect,
    idempotency_key,
    coalesce(receipt_id, first_receipt_id) as receipt_id,
    result_digest,
    arguments_digest,
    identified_by,
    -- Where no fields tell the intent, the key does.
    coalesce(named_intent, case when is_told_by_key then 'key ' || idempotency_key end) as intent,
    likeness,
    absent_fields,
    case
        when not is_write then null
        when status = 'not_understood' then 'span_not_understood'
        when is_incomplete then 'incomplete_row'
        when status = 'unrecognised' then 'unrecognised_status'
        when is_id_reused then 'call_id_reused'
        else argument_problem
    end as problem,
    case when is_write then found_in end as found_in
from calls
