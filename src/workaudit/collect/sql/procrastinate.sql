-- Procrastinate. Triggers write the events, and a job's events are deleted with it.

-- name: accepted
select job_id as work_id, at as accepted_at from procrastinate_events where type = 'deferred';

-- name: queued
select id as work_id, attempts as attempt_id, scheduled_at as available_at
from procrastinate_jobs
where status = 'todo';

-- name: leased
select
    job.id as work_id,
    job.attempts as attempt_id,
    job.worker_id,
    started.at as leased_at,
    -- A worker that was pruned as stalled holds its jobs no longer.
    coalesce(worker.last_heartbeat + {lease_seconds} * interval '1 second', started.at, now()) as lease_expires_at
from procrastinate_jobs as job
left join procrastinate_workers as worker on job.worker_id = worker.id
cross join lateral (
    select max(at) as at from procrastinate_events where job_id = job.id and type = 'started'
) as started
where job.status in ('doing', 'aborting');

-- name: terminal
with ended as (
    -- A failure can be retried by hand. Any other ending is final, whatever the job's status says now.
    select job_id, max(at) as at, min(type::text) filter (where type <> 'failed') as final_status
    from procrastinate_events
    where type in ('succeeded', 'failed', 'cancelled', 'aborted')
    group by job_id
),

endings as (
    select
        job.id,
        coalesce(ended.at, now()) as at,
        case
            when job.status in ('todo', 'doing', 'aborting') then ended.final_status else job.status::text
        end as status
    from procrastinate_jobs as job
    left join ended on job.id = ended.job_id
)

select
    id as work_id,
    at as recorded_at,
    case status
        when 'succeeded' then 'completed'
        when 'failed' then 'failed'
        when 'cancelled' then 'cancelled'
        when 'aborted' then 'cancelled'
        else 'procrastinate:' || status
    end as outcome,
    -- The events do not say who asked, only that it was done through the library.
    case when status in ('cancelled', 'aborted') then 'procrastinate' end as authorized_by
from endings
where status is not null;

-- name: terminal_complete_since
-- Successes are the first to be deleted. With none left, workers may be deleting each job as it ends.
select coalesce((select at from procrastinate_events where type = 'succeeded' order by id limit 1), clock_timestamp());
