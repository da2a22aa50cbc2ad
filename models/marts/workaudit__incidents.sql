{% set of_incident = 'over (partition by source, namespace, work_id, incident)' %}

with

changes as (
    select * from {{ workaudit.incident_changes() }} as changes
    where source in (select standing.source from {{ workaudit.standing() }} as standing)
),

-- A row with a resolution closes the incident. The last row before it says what the incident was.
incidents as (
    select
        *,
        max(case when resolution is null then revision end) {{ of_incident }} as last_revision,
        max(case when acknowledged_by is not null then revision end) {{ of_incident }} as acknowledged_revision,
        max(case when resolution is not null then changed_at end) {{ of_incident }} as ended_on,
        max(resolution) {{ of_incident }} as ended_as,
        max(case when resolution is not null and bucket = 'terminal' then outcome end) {{ of_incident }} as ended_with
    from changes
)

select
    incidents.source,
    incidents.namespace,
    incidents.work_id,
    incidents.task,
    incidents.queue,
    incidents.labels,
    incidents.verdict,
    incidents.reason,
    incidents.detail,
    cast(case
        when coalesce(incidents.resolved_at, incidents.ended_on) is not null then 'closed'
        when incidents.is_acknowledged then 'acknowledged'
        when incidents.confirmed_at is null then 'pending'
        else 'open'
    end as {{ workaudit.sql_type('text') }}) as state,
    incidents.accepted_at,
    incidents.opened_at,
    incidents.confirmed_at,
    coalesce(incidents.resolved_at, incidents.ended_on) as closed_at,
    case when incidents.resolved_at is not null then 'resolved' else incidents.ended_as end as resolution,
    acknowledged.acknowledged_by,
    acknowledged.acknowledged_why,
    acknowledged.acknowledged_until,
    incidents.resolved_by,
    incidents.resolved_why,
    {{ workaudit.next_step('incidents.verdict', 'incidents.reason') }} as next_step,
    incidents.worker_id,
    incidents.release,
    incidents.parent_id,
    incidents.due_at,
    incidents.ended_with as outcome
from incidents
left join {{ ref('workaudit', 'hist_workaudit__owed') }} as acknowledged
    on
        incidents.acknowledged_revision = acknowledged.revision
        and incidents.namespace = acknowledged.namespace and incidents.work_id = acknowledged.work_id
        and acknowledged.acknowledged_by is not null
where incidents.revision = incidents.last_revision
