-- The versions of each finding, cut into incidents where it cleared or was resolved. One row for each, as last judged.
{{ config(enabled=workaudit.audits_effects(), tags='workaudit_effects', materialized='table') }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set of_incident = 'over (partition by source, tool_name, work_id, incident)' %}
{% set one_finding = 'partition by source, tool_name, work_id order by audit_id' %}

with

decisions as (
    select * from {{ ref('workaudit', 'stg_workaudit__acknowledgements') }}
),

versions as (
    select
        *,
        coalesce(nullif(tool_name, ''), 'default') as namespace,
        lead(audited_at) over ({{ one_finding }}) as next_at,
        lead(verdict) over ({{ one_finding }}) as next_verdict,
        -- Only more calls, or proof, reopen what a person has resolved.
        coalesce(
            call_count <= lag(call_count) over ({{ one_finding }})
            and verdict >= lag(verdict) over ({{ one_finding }}),
            false
        ) as is_no_worse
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

applicable as (
    select
        names.source,
        names.tool_name,
        names.work_id,
        names.audit_id,
        decisions.acknowledged_by as decided_by,
        decisions.reason as decided_why,
        decisions.expires_at,
        decisions.resolved_at,
        row_number() over (
            partition by names.source, names.tool_name, names.work_id, names.audit_id
            order by decisions.resolved_at asc nulls last, decisions.expires_at desc
        ) as place
    from names
    inner join decisions
        on
            names.namespace = decisions.namespace
            and names.decided_id = decisions.work_id
            and names.decided_verdict = decisions.verdict
            and names.source = coalesce(decisions.source, names.source)
    where
        case
            when decisions.resolved_at is null then decisions.expires_at > current_timestamp
            else decisions.resolved_at >= names.audited_at and coalesce(decisions.resolved_at < names.next_at, true)
        end
),

decided as (
    select
        versions.*,
        applicable.decided_by,
        applicable.decided_why,
        applicable.expires_at,
        applicable.resolved_at,
        coalesce(applicable.resolved_at, case when versions.next_verdict is null then versions.next_at end) as closed_at
    from versions
    left join applicable
        on
            {{ workaudit.is_same_finding('versions', 'applicable') }}
            and versions.audit_id = applicable.audit_id and applicable.place = 1
    where versions.verdict is not null
),

stretches as (
    select
        *,
        count(closed_at) over ({{ one_finding }} rows between unbounded preceding and 1 preceding) as incident
    from decided
),

incidents as (
    select
        *,
        min(audited_at) {{ of_incident }} as opened_at,
        max(audit_id) {{ of_incident }} as last_audit_id,
        count(case when not is_no_worse then 1 end) {{ of_incident }} as worsenings
    from stretches
)

select
    *,
    case
        when closed_at is not null then 'closed'
        when expires_at is not null or {{ workaudit.is_before_since('last_started_at') }} then 'acknowledged'
        else 'open'
    end as state,
    {{ workaudit.effects_next_step(
        "case when verdict = 'UNVERIFIABLE' or reason in ('nearly_equal', 'scope_absent', 'also_in_transcript')"
        ~ " then reason else verdict end"
    ) }} as next_step
from incidents
where audit_id = last_audit_id and worsenings > 0
