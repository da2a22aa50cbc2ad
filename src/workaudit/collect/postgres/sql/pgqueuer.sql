-- PgQueuer. The log outlives a job's row, so it is an acceptance record of its own.
-- Workers choose jobs by entrypoint, so that is both the task and the queue.

-- name: accepted
with pruning as (
    -- Once the log has been pruned, or if a crash can empty it, jobs older than its oldest enqueue are taken on trust.
    select coalesce((
        select job_id
        from (
            select *, max(job_id) over (order by id rows between unbounded preceding and 1 preceding) as newest_before
            from {log}
        ) as entries
        where
            status = 'queued' and traceback is null
            -- A requeue is logged like an enqueue, but comes after its own job or a later one.
            and job_id > coalesce(newest_before, 0)
            and job_id > (select coalesce(max(id), 0) from {jobs} where created < (select min(created) from {log}))
        order by id
        limit 1
    ), 9223372036854775807) as before_id
    where coalesce((select min(id) from {log}), 2) > 1 or {log_is_unlogged}
),

acceptances as (
    select job_id, created, entrypoint from {log} where status = 'queued'
    union all
    select job_id, created, entrypoint from {log} where job_id < (select before_id from pruning)
    union all
    select id, created, entrypoint from {jobs} where id < (select before_id from pruning)
)

select {namespace} as namespace, job_id as work_id, created as accepted_at, entrypoint as task, entrypoint as queue
from acceptances;

-- name: queued
select
    {namespace} as namespace,
    job.id as work_id,
    job.attempts as attempt_id,
    job.updated as enqueued_at,
    job.execute_after as available_at,
    case when job.status = 'picked' then
        format('Crash loop: it was picked %s times in a row and never ended. It may be killing its workers.', {picks})
    end as stranded,
    job.entrypoint as task,
    job.entrypoint as queue
from {jobs} as job
where job.status = 'queued' or (job.status = 'picked' and {picks} >= {crash_loop});

-- name: leased
select
    {namespace} as namespace,
    job.id as work_id,
    job.attempts as attempt_id,
    job.queue_manager_id as worker_id,
    job.updated as leased_at,
    job.heartbeat + {lease_seconds} * interval '1 second' as lease_expires_at,
    job.entrypoint as task,
    job.entrypoint as queue
from {jobs} as job
where job.status = 'picked' and {picks} < {crash_loop};

-- name: terminal
with picked_again as (
    select
        entry.*,
        lead(entry.status) over (partition by entry.job_id order by entry.id) as next_status,
        bool_or(entry.status = 'successful') over (partition by entry.job_id) as has_succeeded
    from {log} as entry
    where entry.job_id in (select job_id from {log} where status = 'picked' group by job_id having count(*) > 1)
),

endings as (
    select
        job_id,
        id::text as attempt_id,
        created,
        entrypoint,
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
    where status not in ('queued', 'picked')
    union all
    -- A retry is logged as queued. Two picks with nothing between are two runs, though only one success is logged.
    select job_id, format('%s, a run that another pick overtook', id), created, entrypoint, 'completed', null, null
    from picked_again
    where status = 'picked' and next_status = 'picked' and has_succeeded
)

select
    {namespace} as namespace,
    job_id as work_id,
    attempt_id,
    created as recorded_at,
    outcome,
    authorized_by,
    reopened_at,
    entrypoint as task,
    entrypoint as queue
from endings;

-- name: terminal_complete_since
select coalesce((select min(created) from {log}), clock_timestamp());
