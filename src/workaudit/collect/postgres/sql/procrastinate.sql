-- Procrastinate. Triggers write the events, and a job's events are deleted with it.
-- A job's row names its task and queue, so its acceptance need not.

-- name: accepted
select job_id as work_id, at as accepted_at from procrastinate_events where type = 'deferred';

-- name: queued
with dead_holders as (
    select job.id, job.lock
    from procrastinate_jobs as job
    left join procrastinate_workers as worker on job.worker_id = worker.id
    where
        -- The heartbeats are as of the transaction's start, however long ago that is.
        job.status = 'doing'
        and (
            coalesce(worker.last_heartbeat + {lease_seconds} * interval '1 second' <= now(), true)
            or {is_wedged}
        )
)

select
    job.id as work_id,
    job.attempts as attempt_id,
    (
        select max(at) from procrastinate_events
        where job_id = job.id and type::text in ('deferred', 'deferred_for_retry', 'retried')
    ) as enqueued_at,
    job.scheduled_at as available_at,
    'It waits for a lock held by job ' || holder.id || ', which is stuck or whose worker is silent. '
    || 'Unless that worker is shutting down, finish that job.' as stranded,
    job.task_name as task,
    job.queue_name as queue
from procrastinate_jobs as job
left join dead_holders as holder on job.lock = holder.lock
where job.status = 'todo'
union all
select
    job.id,
    job.attempts,
    null,
    null,
    'Its retry was refused, as a later job has its queueing lock, so it stays in doing. Finish it by hand.',
    job.task_name,
    job.queue_name
from procrastinate_jobs as job
where job.status = 'doing' and {is_wedged};

-- name: leased
select
    job.id as work_id,
    job.attempts as attempt_id,
    job.worker_id,
    started.at as leased_at,
    -- A worker that was pruned as stalled holds its jobs no longer.
    coalesce(worker.last_heartbeat + {lease_seconds} * interval '1 second', started.at, now()) as lease_expires_at,
    job.task_name as task,
    job.queue_name as queue
from procrastinate_jobs as job
left join procrastinate_workers as worker on job.worker_id = worker.id
cross join lateral (
    select max(at) as at from procrastinate_events where job_id = job.id and type = 'started'
) as started
where job.status = 'aborting' or (job.status = 'doing' and not {is_wedged});

-- name: terminal
with ended as (
    select
        job_id,
        max(at) as at,
        min(at) filter (where type = 'succeeded') as first_success_at,
        count(*) filter (where type = 'succeeded') as successes
    from procrastinate_events
    where type in ('succeeded', 'failed', 'cancelled', 'aborted')
    group by job_id
)

select
    job.id as work_id,
    ending.attempt_id,
    ending.at as recorded_at,
    case ending.status
        when 'succeeded' then 'completed'
        when 'failed' then 'failed'
        when 'cancelled' then 'cancelled'
        when 'aborted' then 'cancelled'
        else 'procrastinate:' || ending.status
    end as outcome,
    -- The events do not say who asked, only that it was done through the library.
    case when ending.status in ('cancelled', 'aborted') then 'procrastinate' end as authorized_by,
    job.task_name as task,
    job.queue_name as queue
from procrastinate_jobs as job
left join ended on job.id = ended.job_id
cross join lateral (
    select null as attempt_id, coalesce(ended.at, now()) as at, job.status::text as status
    where job.status not in ('todo', 'doing', 'aborting')
    union all
    -- Any other ending can be retried by hand. A success is final, whatever the job's status says now.
    select 'first success', ended.first_success_at, 'succeeded'
    where ended.successes > (job.status = 'succeeded')::int
) as ending;

-- name: terminal_complete_since
-- Successes are the first to be deleted. With none left, workers may be deleting each job as it ends.
select coalesce((select at from procrastinate_events where type = 'succeeded' order by id limit 1), clock_timestamp());
