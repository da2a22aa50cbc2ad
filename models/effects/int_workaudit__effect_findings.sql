-- One row for each intent that was or may have been repeated, or cannot be judged, from all the remembered calls.
{{ config(enabled=workaudit.audits_effects()) }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set stored = ref('workaudit', 'hist_workaudit__calls') %}
{% set no_text = workaudit.null_as('text') %}
{% set in_order = 'order by first_started_at nulls last, first_audit_id, first_call_id' %}
{% set alike = 'partition by source, alike_tool, identified_by, likeness' %}
{% set is_exact = workaudit.has_rule('exact') %}
{% set may_count = "(may_have_effect or (receipt_id is not null and status <> 'enclosing'))" %}
{# The guard writes a scope as a JSON list, in which the space lies within the quotes. #}
{% set loose_scope = adapter.dispatch('without_matches', 'workaudit')(workaudit.loose('scope'), '[ \xa0]*"[ \xa0]*') %}
{% set alike_scope = "case when scope = '' or " ~ is_exact ~ ' then scope else ' ~ loose_scope ~ ' end' %}
{% set of_action = 'partition by source, tool_name, identified_by, ' ~ alike_scope
    ~ ', case when ' ~ is_exact ~ ' then intent else coalesce(likeness, intent) end' %}

with

-- Nearly every intent has one call, and is like no other. Only the rest need a closer look.
repeated as (
    select digest
    from (
        select intent as digest from {{ stored }}
        where {{ may_count }}
        union all
        select likeness from {{ stored }}
        where {{ may_count }} and likeness is distinct from intent
    ) as digests
    where digest is not null
    group by digest
    having count(*) > 1
),

unusual as (
    select
        calls.*,
        coalesce(by_intent.digest, by_likeness.digest) is not null as is_repeated,
        {{ workaudit.unspaced('calls.receipt_id') }} as receipt
    from {{ stored }} as calls
    left join repeated as by_intent on calls.intent = by_intent.digest
    left join repeated as by_likeness on calls.likeness = by_likeness.digest
    where
        {{ may_count }}
        and (coalesce(by_intent.digest, by_likeness.digest, calls.problem) is not null or calls.is_id_reused)
),

remembered as (
    {{ workaudit.remembered_calls(stored, 'unusual') }}
),

-- A call that shared its id may have been exported again under one of its own.
{% set is_renamed %}
    (kept.is_id_reused or kept.problem = 'call_id_reused') and kept.call_id <> later.call_id
    and kept.source = later.source and kept.tool_name = later.tool_name and kept.scope = later.scope
    and kept.intent = later.intent and kept.started_at = later.started_at and kept.audit_id < later.audit_id
{% endset %}
looked_at as (
    {{ workaudit.unmatched('remembered', 'kept', 'remembered', 'later', is_renamed) }}
),

-- A call that says it did nothing counts after all, if its receipt is one of several and no other call explains it.
receipted as (
    select
        *,
        row_number() over (
            {{ of_action }}, receipt order by not may_have_effect, started_at nulls last, audit_id, call_id
        ) = 1 and min(receipt) over ({{ of_action }}) <> max(receipt) over ({{ of_action }}) as has_own_receipt
    from looked_at
    where receipt is not null and (may_have_effect or {{ workaudit.real_receipt('receipt') }} is not null)
),

counted as (
    select *, false as has_own_receipt from looked_at
    where may_have_effect
    union all
    select * from receipted
    where has_own_receipt and not may_have_effect
),

suspects as (
    select *, identified_by || intent as finding, {{ no_text }} as unjudged_for
    from counted
    where is_repeated and intent is not null

    union all
    select
        *,
        false as has_own_receipt,
        case when problem = 'field_absent' then absent_fields end as finding,
        coalesce(problem, 'call_id_reused') as unjudged_for
    from looked_at
    where
        may_have_effect and (problem is not null or is_id_reused) and not is_reread
        -- A field that is no longer asked for is not missed.
        and (
            problem is distinct from 'field_absent'
            or {{ workaudit.place_of(workaudit.identified_by(), 'identified_by') }} = 1
        )
),

placed as (
    select
        *,
        case when unjudged_for is null then scope else '' end as finding_scope,
        may_have_effect and (status = 'completed' or receipt is not null) as took_effect,
        started_at is null and call_id like 'chat/%' as is_of_transcript,
        -- What calls have in common if they are known to be one effect.
        coalesce(
            case when {{ workaudit.has_rule('destination_deduplicates') }} then 'key ' || idempotency_key end,
            'receipt ' || receipt
        ) as effect,
        row_number() over (
            partition by source, tool_name, case when unjudged_for is null then scope end, finding, unjudged_for
            order by has_own_receipt, started_at nulls last, audit_id, call_id, receipt_id nulls last
        ) as place
    from suspects
),

tallied as (
    select
        source,
        tool_name,
        finding_scope as scope,
        unjudged_for,
        max(identified_by) as identified_by,
        max(intent) as intent,
        case
            when unjudged_for is not null then null
            when {{ is_exact }} then max(intent)
            else coalesce(max(likeness), max(intent))
        end as likeness,
        case when unjudged_for is not null then finding end as absent_fields,
        max(case when place = 1 then call_id end) as first_call_id,
        count(*) as call_count,
        count(distinct case when may_have_effect then receipt end) as receipts,
        count(case when has_own_receipt then 1 end) as unexpected_receipts,
        count(distinct coalesce(effect, 'call ' || call_id)) as most_effects,
        -- Equal answers may be a replay that nothing marked as one. A transcript may show a call that a trace does too.
        greatest(
            {% for is_kind in ['is_of_transcript', 'not is_of_transcript'] %}
                count(distinct case
                    when took_effect and {{ is_kind }}
                        then coalesce(effect, 'result ' || result_digest, 'call ' || call_id)
                end){{ ',' if not loop.last }}
            {% endfor %}
        ) as fewest_effects,
        count(case when is_of_transcript then 1 end) as of_transcripts,
        min(coalesce(effect, 'call ' || call_id)) as any_effect,
        count(case when status = 'timeout' then 1 end) as timeouts,
        count(case when status = 'error' then 1 end) as errors,
        count(case when status = 'running' then 1 end) as still_running,
        count(case when took_effect then 1 end) as completions,
        count(case when not is_reread then 1 end) as not_reread,
        {{ workaudit.first_few('call_id') }} as call_ids,
        {{ workaudit.first_few('receipt_id') }} as receipt_ids,
        max(case when place = 1 then found_in end) as first_found_in,
        max(case when place = 2 then found_in end) as second_found_in,
        case when min(idempotency_key) = max(idempotency_key) then min(idempotency_key) end as idempotency_key,
        min(audit_id) as first_audit_id,
        min(started_at) as first_started_at,
        case when count(started_at) = count(*) then max(started_at) end as last_started_at
    from placed
    group by source, tool_name, finding_scope, finding, unjudged_for
),

spelled as (
    select
        *,
        case when {{ is_exact }} then tool_name else {{ workaudit.loose_name('tool_name') }} end as alike_tool,
        {{ alike_scope }} as alike_scope
    from tallied
),

-- An earlier intent that may be the same action: a nearly equal one in its scope, or one across a lack of scope.
compared as (
    select
        *,
        lag(first_call_id) over ({{ alike }}, alike_scope {{ in_order }}) as alike_in_scope,
        case
            when alike_scope = '' then lag(first_call_id) over ({{ alike }} {{ in_order }})
            else min(case when alike_scope = '' then first_call_id end) over (
                    {{ alike }} {{ in_order }} rows between unbounded preceding and current row
                )
        end as alike_across_scopes,
        likeness is not null and row_number() over ({{ alike }}, any_effect {{ in_order }}) = 1 as is_another_effect,
        case when likeness is null then not_reread else sum(not_reread) over ({{ alike }}) end > 0 as is_current
    from spelled
),

reasoned as (
    select
        *,
        case
            when unjudged_for is not null then unjudged_for
            when receipts > 1 then 'two_receipts'
            when fewest_effects > 1 then 'two_completions'
            when unexpected_receipts > 0 and call_count > 1 then 'unexpected_receipt'
            when most_effects > 1 and timeouts > 0 then 'timeout_and_retry'
            when most_effects > 1 and errors > 0 then 'error_and_retry'
            when most_effects > 1 and still_running > 0 then 'still_running'
            when most_effects > 1 and completions < call_count then 'unknown_and_retry'
            when most_effects > 1 and of_transcripts between 1 and call_count - 1 then 'also_in_transcript'
            when most_effects > 1 then 'same_result_twice'
            when is_another_effect and alike_in_scope is not null then 'nearly_equal'
            when is_another_effect and alike_across_scopes is not null then 'scope_absent'
        end as reason
    from compared
    where is_current
),

judged as (
    select
        *,
        coalesce(unjudged_for || coalesce(':' || absent_fields, ''), first_call_id) as work_id,
        case
            when unjudged_for is not null then 'UNVERIFIABLE'
            when reason in ('two_receipts', 'two_completions') then 'CONFIRMED'
            else 'POSSIBLE'
        end as verdict,
        case
            when reason in ('nearly_equal', 'scope_absent') then coalesce(alike_in_scope, alike_across_scopes)
        end as alike_call_id
    from reasoned
    where reason is not null
),

-- Under old and new identifying fields, one call may begin two findings.
ranked as (
    select
        source,
        tool_name,
        work_id,
        verdict,
        nullif(scope, '') as scope,
        first_call_id,
        reason,
        absent_fields,
        call_count + case when alike_call_id is null then 0 else 1 end as call_count,
        case when unjudged_for is null then greatest(receipts, fewest_effects) end as effect_count,
        coalesce(alike_call_id || ', ', '') || call_ids as call_ids,
        receipt_ids,
        idempotency_key,
        first_started_at,
        last_started_at,
        intent,
        likeness,
        case
            when identified_by like '[%'
                then substr(identified_by, 2, {{ workaudit.place_of("']'", 'identified_by') }} - 2)
        end as identifying_fields,
        case
            when first_found_in <> second_found_in then first_found_in || '; ' || second_found_in
            else coalesce(first_found_in, second_found_in)
        end as found_in,
        row_number() over (
            partition by source, tool_name, work_id
            order by verdict asc, last_started_at desc nulls first, call_ids desc, reason asc
        ) as place
    from judged
)

select * from ranked
where place = 1
