-- The store as evidence at :cutoff. Each select is named for the relation that it yields.

-- name: work_id
coalesce(sent_as, key)

-- name: shown_likeness
case when told_apart > 0 or {work_id} <> key then null else nullif(substr(likeness, 1, 24), '') end

-- name: accepted
select tool as namespace, tool as task, {work_id} as work_id, started_at as accepted_at
from workaudit_guard_attempts
where state <> 'refused';

-- name: leased
-- An unknown call is a lease that ended with no outcome.
select
    tool as namespace, tool as task, {work_id} as work_id, attempt_id, worker_id, started_at as leased_at,
    case
        when state = 'running' then lease_expires_at
        when ended_at < :cutoff then ended_at
        else :cutoff
    end as lease_expires_at
from workaudit_guard_attempts
where state in ('running', 'unknown');

-- name: terminal
-- A released attempt cancels the work until another attempt takes it up.
select
    tool as namespace, tool as task, work_id, attempt_id, ended_at as recorded_at,
    case when state = 'released' then 'cancelled' else state end as outcome,
    case when state = 'released' then coalesce(resolved_by, 'the tool') else resolved_by end as authorized_by,
    case
        when state = 'released' and exists (
            select 1 from workaudit_guard_attempts as other
            where other.key = attempt.key and {work_id} = attempt.work_id and other.state <> 'refused' and (
                other.state <> 'released'
                or (other.started_at, other.attempt_id) > (attempt.started_at, attempt.attempt_id)
            )
        ) then ended_at
    end as reopened_at
from (select *, {work_id} as work_id from workaudit_guard_attempts) as attempt
where state in ('completed', 'failed', 'released');

-- name: tool_calls
select
    tool as tool_name, attempt_id as call_id, started_at, ended_at,
    case
        when state = 'running' and lease_expires_at <= :cutoff then 'unknown'
        when state = 'unknown' and lower(error) like '%timeout%' then 'timeout'
        when state = 'failed' then 'error'
        when state = 'released' then 'no_effect'
        else state
    end as status,
    arguments, {work_id} as idempotency_key, receipt_id, nullif(scope, '[]') as scope, {shown_likeness} as likeness
from workaudit_guard_attempts;
