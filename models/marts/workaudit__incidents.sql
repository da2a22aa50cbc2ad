with

changes as (
    select * from {{ workaudit.incident_changes() }} as changes
    where source in (select standing.source from {{ workaudit.standing() }} as standing)
),

incidents as (
    {{ workaudit.incidents_of('changes', {
        'acknowledged_revision': 'case when acknowledged_by is not null then revision end',
        'ended_with': "case when resolution is not null and bucket = 'terminal' then outcome end",
    }) }}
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
    incidents.state,
    incidents.accepted_at,
    incidents.opened_at,
    incidents.confirmed_at,
    incidents.closed_at,
    incidents.closed_as as resolution,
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
