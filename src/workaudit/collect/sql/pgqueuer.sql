-- PgQueuer. The log outlives a job's row, so it is an acceptance record of its own.

-- name: accepted
with pruning as (
    -- Once the log has been pruned, jobs older than its oldest enqueue are taken on trust.
    select coalesce(
        (select min(job_id) from {log} where status = 'queued' and traceback is null), 9223372036854775807
    ) as before_id
    where coalesce((select min(id) from {log}), 2) > 1
)

select job_id as work_id, created as accepted_at from {log} where status = 'queued'
union all
select job_id, created from {log} where job_id < (select before_id from pruning)
union all
select id, created from {jobs} where id < (select before_id from pruning);

-- name: queued
select id as work_id, attempts as attempt_id, updated as enqueued_at, execute_after as available_at
from {jobs}
where status = 'queued';

-- name: leased
select
    id as work_id,
    attempts as attempt_id,
    queue_manager_id as worker_id,
    updated as leased_at,
    heartbeat + {lease_seconds} * interval '1 second' as lease_expires_at
from {jobs}
where status = 'picked';

-- name: terminal
select
    job_id as work_id,
    id as attempt_id,
    created as recorded_at,
    case status::text
        when 'successful' then 'completed'
        when 'exception' then 'failed'
        when 'failed' then 'dead_lettered'
        when 'canceled' then 'cancelled'
        when 'deleted' then 'cancelled'
        else 'pgqueuer:' || status::text
    end as outcome,
    -- The log does not say who asked, only that it was done through the library.
    case when status in ('canceled', 'deleted') then 'pgqueuer' end as authorized_by,
    -- A failed job is held, and can still be requeued, cancelled or deleted.
    case
        when status::text = 'failed' then (
            select min(later.created) from {log} as later where later.job_id = entry.job_id and later.id > entry.id
        )
    end as reopened_at
from {log} as entry
where status not in ('queued', 'picked');

-- name: terminal_complete_since
select coalesce((select min(created) from {log}), clock_timestamp())
where coalesce((select min(id) from {log}), 2) > 1;
