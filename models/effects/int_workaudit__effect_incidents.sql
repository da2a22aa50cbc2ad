-- The versions of each finding, with what people decided of them, as incidents.
{{ config(enabled=workaudit.audits_effects(), tags='workaudit_effects', materialized='table') }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set in_order = 'over (partition by source, tool_name, work_id order by audit_id' %}

with

versions as (
    select
        *,
        coalesce(nullif(tool_name, ''), 'default') as namespace,
        audit_id as revision,
        audited_at as changed_at,
        case when verdict is null then 'corrected' end as resolution,
        lead(audited_at) {{ in_order }}) as next_at,
        call_count <= lag(call_count) {{ in_order }}) and verdict >= lag(verdict) {{ in_order }}) as is_no_worse
    from {{ ref('workaudit', 'hist_workaudit__effects') }}
),

-- To the audit of work, a guarded tool is a namespace and its key is a work id.
names as (
    select *, work_id as decided_id, verdict as decided_verdict from versions
    union all
    select *, idempotency_key as decided_id, 'DUPLICATE_STATE' as decided_verdict
    from versions
    where verdict <> 'UNVERIFIABLE'
),

decided as (
    select
        names.*,
        decisions.acknowledged_by as decided_by,
        decisions.reason as decided_why,
        decisions.expires_at,
        decisions.resolved_at,
        decisions.expires_at is not null or {{ workaudit.is_before_since('names.last_started_at') }} as is_acknowledged,
        row_number() over (
            partition by names.source, names.tool_name, names.work_id, names.audit_id
            order by decisions.resolved_at asc nulls last, decisions.expires_at desc nulls last
        ) as precedence
    from names
    left join {{ ref('workaudit', 'stg_workaudit__acknowledgements') }} as decisions
        on
            names.namespace = decisions.namespace
            and names.decided_id = decisions.work_id
            and names.decided_verdict = decisions.verdict
            and names.source = coalesce(decisions.source, names.source)
            -- A resolution is of the version that stood when it was made.
            and coalesce(names.audited_at <= decisions.resolved_at, true)
            and coalesce(names.next_at > decisions.resolved_at, true)
),

numbered as (
    select
        *,
        count(case when resolved_at is not null or verdict is null then 1 end)
            {{ in_order }} rows between unbounded preceding and 1 preceding) as incident
    from decided
    where precedence = 1
),

changes as (
    select *, min(audited_at) over (partition by source, tool_name, work_id, incident) as confirmed_at from numbered
)

select
    *,
    {{ workaudit.effects_next_step(
        "case when verdict = 'UNVERIFIABLE' or reason in ('nearly_equal', 'scope_absent', 'also_in_transcript')"
        ~ " then reason else verdict end"
    ) }} as next_step
from ({{ workaudit.incidents_of('changes', {
    'worsened': 'case when verdict is not null and not coalesce(is_no_worse, false) then 1 end'
}) }}) as incidents
-- Only more calls, or proof, reopen what a person has resolved.
where worsened = 1
