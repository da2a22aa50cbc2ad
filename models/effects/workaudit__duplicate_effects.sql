{{ config(enabled=workaudit.audits_effects(), contract={'enforced': true}) }}

with

files as (
    {{ workaudit.call_files() }}
),

sources as (
    select distinct source as held_source from {{ ref('workaudit', 'int_workaudit__calls') }}
)

select
    source,
    nullif(tool_name, '') as tool_name,
    scope,
    first_call_id,
    verdict,
    reason,
    absent_fields,
    call_count,
    effect_count,
    call_ids,
    receipt_ids,
    {{ workaudit.shown_key('idempotency_key') }} as idempotency_key,
    first_started_at,
    last_started_at,
    state = 'acknowledged' as is_acknowledged,
    next_step,
    {{ workaudit.now() }} as audited_at,
    work_id,
    confirmed_at as opened_at,
    identifying_fields,
    found_in
from {{ ref('workaudit', 'int_workaudit__effect_incidents') }} as incidents
left join sources on incidents.source = sources.held_source
where
    state <> 'closed'
    -- A run answers for the sources that it holds, and for those that its folder held.
    and (held_source is not null or coalesce(job = (select max(job) from files), true))
