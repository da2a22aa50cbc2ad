-- The versions of each finding, with what people decided of them, as incidents.
{{ config(enabled=workaudit.audits_effects()) }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set version = 'source, tool_name, work_id, audit_id' %}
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
        -- One call may be corrected while another is added, which leaves the count as it was.
        verdict >= lag(verdict) {{ in_order }})
        and call_count <= lag(call_count) {{ in_order }})
        and (call_count < lag(call_count) {{ in_order }}) or call_ids = lag(call_ids) {{ in_order }}))
        and coalesce(last_started_at <= lag(last_started_at) {{ in_order }}), true)
        and coalesce(effect_count <= 1 or effect_count <= lag(effect_count) {{ in_order }}), true) as is_no_worse
    from {{ ref('workaudit', 'hist_workaudit__effects') }}
),

-- To the audit of work, a guarded tool is a namespace and its key is a work id.
names as (
    select {{ version }}, namespace, verdict, work_id as decided_id, verdict as decided_verdict from versions
    union all
    select {{ version }}, namespace, verdict, idempotency_key, 'DUPLICATE_STATE'
    from versions
    where verdict <> 'UNVERIFIABLE'
),

-- A version is dated by the clock and not by a cutoff, and so is what a resolution covers.
decisions as (
    select
        names.source, names.tool_name, names.work_id, names.audit_id, names.verdict,
        stated.acknowledged_by, stated.reason, stated.expires_at, stated.resolved_at,
        stated.resolved_at as resolved_through
    from names
    inner join {{ ref('workaudit', 'stg_workaudit__acknowledgements') }} as stated
        on
            names.namespace = stated.namespace and names.decided_id = stated.work_id
            and names.decided_verdict = stated.verdict and names.source = coalesce(stated.source, names.source)
),

decided as (
    select
        versions.*,
        acknowledgements.acknowledged_by,
        acknowledgements.reason as acknowledged_why,
        acknowledgements.expires_at as acknowledged_until,
        acknowledgements.work_id is not null or {{ workaudit.is_before_since('last_started_at') }} as is_acknowledged,
        resolutions.acknowledged_by as resolved_by,
        resolutions.reason as resolved_why,
        resolutions.resolved_at
    from versions
    {{ workaudit.join_decisions('versions', 'decisions', version, since='audited_at', until='next_at') }}
),

numbered as (
    select
        *,
        count(case when resolved_at is not null or verdict is null then 1 end)
            {{ in_order }} rows between unbounded preceding and 1 preceding) as incident
    from decided
),

changes as (
    select *, min(audited_at) over (partition by source, tool_name, work_id, incident) as confirmed_at from numbered
)

select
    *,
    coalesce({{ workaudit.effects_next_step('reason') }}, {{ workaudit.effects_next_step('verdict') }}) as next_step
from ({{ workaudit.incidents_of('changes', {
    'worsened': 'case when verdict is not null and not coalesce(is_no_worse, false) then 1 end'
}) }}) as incidents
-- Only more calls, or proof, reopen what a person has resolved.
where worsened = 1
