{{ config(
    enabled=workaudit.audits_effects(), tags='workaudit_effects', materialized='table', contract={'enforced': true}
) }}
{% set tools = workaudit.write_tools() %}
{% set deduplicating = tools.items() | selectattr('1.destination_deduplicates') | map('first') | list %}

with

calls as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__calls')) }}
),

acknowledgements as (
    select * from {{ ref('workaudit', 'stg_workaudit__acknowledgements') }}
    where verdict = 'DUPLICATE_STATE' and expires_at > current_timestamp
),

-- Nearly every intent has one call. Only the rest need a closer look.
repeated as (
    select source, tool_name, scope, intent
    from calls
    where may_have_effect and intent is not null
    group by source, tool_name, scope, intent
    having count(*) > 1
),

suspects as (
    select calls.*, calls.intent as finding, {{ workaudit.null_as('text') }} as unjudged_for
    from calls
    inner join repeated
        on
            calls.source = repeated.source
            and calls.tool_name = repeated.tool_name
            and calls.scope = repeated.scope
            and calls.intent = repeated.intent
    where calls.may_have_effect

    union all
    select *, case when problem = 'field_absent' then absent_fields end as finding, problem as unjudged_for
    from calls
    where may_have_effect and problem is not null
),

placed as (
    select
        *,
        case when unjudged_for is null then nullif(scope, '') end as finding_scope,
        status = 'completed' or receipt_id is not null as took_effect,
        -- What calls have in common if they are known to be one effect.
        coalesce(
            {% if deduplicating %}
                case when tool_name in ({{ workaudit.literals(deduplicating) }}) then 'key ' || idempotency_key end,
            {% endif %}
            'receipt ' || receipt_id
        ) as effect,
        row_number() over (
            partition by source, tool_name, case when unjudged_for is null then scope end, finding, unjudged_for
            order by started_at nulls last, call_id nulls last, receipt_id nulls last
        ) as place
    from suspects
),

tallied as (
    select
        source,
        tool_name,
        finding_scope as scope,
        unjudged_for,
        case when unjudged_for is not null then finding end as absent_fields,
        max(case when place = 1 then call_id end) as first_call_id,
        count(*) as call_count,
        count(distinct receipt_id) as receipts,
        count(distinct coalesce(effect, 'call ' || call_id)) as most_effects,
        -- Equal answers may be a replay that nothing marked as one.
        count(distinct case
            when took_effect then coalesce(effect, 'result ' || result_digest, 'call ' || call_id)
        end) as fewest_effects,
        count(case when status = 'timeout' then 1 end) as timeouts,
        count(case when status = 'error' then 1 end) as errors,
        count(case when status = 'running' then 1 end) as still_running,
        count(case when took_effect then 1 end) as completions,
        {{ workaudit.first_ten('call_id') }} as call_ids,
        {{ workaudit.first_ten('receipt_id') }} as receipt_ids,
        case when min(idempotency_key) = max(idempotency_key) then min(idempotency_key) end as idempotency_key,
        min(started_at) as first_started_at,
        case when count(started_at) = count(*) then max(started_at) end as last_started_at
    from placed
    group by source, tool_name, finding_scope, finding, unjudged_for
),

judged as (
    select
        *,
        case
            when unjudged_for is not null then 'UNVERIFIABLE'
            when receipts > 1 or fewest_effects > 1 then 'CONFIRMED'
            when most_effects > 1 then 'POSSIBLE'
        end as verdict,
        case
            when unjudged_for is not null then unjudged_for
            when receipts > 1 then 'two_receipts'
            when fewest_effects > 1 then 'two_completions'
            when timeouts > 0 then 'timeout_and_retry'
            when errors > 0 then 'error_and_retry'
            when still_running > 0 then 'still_running'
            when completions < call_count then 'unknown_and_retry'
            else 'same_result_twice'
        end as reason
    from tallied
)

select
    source,
    tool_name,
    scope,
    first_call_id,
    verdict,
    reason,
    absent_fields,
    call_count,
    case when unjudged_for is null then greatest(receipts, fewest_effects) end as effect_count,
    call_ids,
    receipt_ids,
    idempotency_key,
    first_started_at,
    last_started_at,
    -- To the audit of work, a guarded tool is a namespace and its key is a work id.
    {{ workaudit.is_before_since('last_started_at') }} or (
        unjudged_for is null and exists (
            select 1 from acknowledgements
            where
                coalesce(acknowledgements.source, judged.source) = judged.source
                and acknowledgements.namespace = judged.tool_name
                and acknowledgements.work_id = judged.idempotency_key
        )
    ) as is_acknowledged,
    {{ workaudit.effects_next_step('coalesce(unjudged_for, verdict)') }} as next_step,
    current_timestamp as audited_at
from judged
where verdict is not null
