-- The copy as it is now. An acknowledgement can end between two audits, and then nobody has the incident.
select
    source,
    namespace,
    work_id,
    task,
    queue,
    labels,
    verdict,
    reason,
    detail,
    case
        when is_held or state <> 'acknowledged' then state
        when confirmed_at is null then 'pending'
        else 'open'
    end as state,
    state = 'acknowledged' and not is_held as has_lapsed,
    accepted_at,
    opened_at,
    confirmed_at,
    closed_at,
    case when verdict = 'EXPIRED_LEASE' then evidence.lease_ended_at end as lease_ended_at,
    case when verdict = 'MISSED_DEADLINE' then due_at end as due_at,
    case when is_held then acknowledged_by end as acknowledged_by,
    case when is_held then acknowledged_why end as acknowledged_why,
    case when is_held then acknowledged_until end as acknowledged_until,
    resolution,
    outcome,
    resolved_by,
    resolved_why,
    coalesce(worker_id, evidence.workers) as worker_id,
    evidence.workers,
    release,
    parent_id,
    next_step,
    is_of_effects
from (
    select *, closed_at is null as stands, state = 'acknowledged' and coalesce(acknowledged_until > {now}, true) as is_held
    from {stored}
) as stored
left join (
    select
        source,
        namespace,
        work_id,
        true as stands,
        string_agg(distinct worker_id, ' ' order by worker_id) as workers,
        max(lease_expires_at) as lease_ended_at
    from {rows}
    where worker_id is not null or lease_expires_at is not null
    group by all
) as evidence using (source, namespace, work_id, stands)
