-- name: standing
-- Task names may hold ids, so past a limit all of a verdict's tasks are one group. That bounds messages and series.
-- So are the runs and calls that an agent's process held when it died.
with by_task as (
    select
        source, verdict, coalesce(task, '') as task,
        count(case when state = 'open' then 1 end) as open_count,
        count(case when state = 'acknowledged' then 1 end) as acknowledged_count,
        min(opened_at) as since,
        max(case when state = 'open' then confirmed_at end) as newest,
        count(*) over (partition by source, verdict) as tasks,
        sum(count(case when verdict = 'EXPIRED_LEASE' then parent_id end)) over (partition by source, verdict) as children
    from ({rows}) as incidents
    where closed_at is null and state <> 'pending'
    group by source, verdict, coalesce(task, '')
),
folded as (
    select *, case when tasks > {most_tasks} or (tasks > 1 and children > 0) then {many_tasks} else task end as shown_task
    from by_task
)
select
    source, verdict, shown_task as task, sum(open_count) as open_count, sum(acknowledged_count) as acknowledged_count,
    min(since) as since, max(newest) as newest
from folded
group by source, verdict, shown_task
order by sum(open_count) desc, source, verdict, shown_task

-- name: first_ids
-- This and the next three run in DuckDB, on a copy.
select work_id, labels from {rows}
where {group} and closed_at is null and state = 'open'
order by confirmed_at desc, length(work_id), work_id
limit {limit}

-- name: kinds
select task, queue, reason, next_step, min(detail) as detail, count(*) as ids, sum(count(*)) over () as all_ids
from {rows}
where {group} and closed_at is null and state = 'open'
group by task, queue, reason, next_step
order by count(*) desc, task, queue, reason
limit 1000

-- name: commonest
select {column} as shared, count(*) as ids from {rows}
where {group} and closed_at is null and state = 'open' and {column} is not null
group by {column}
order by count(*) desc
limit 1

-- name: endings
select resolution, resolved_by, resolved_why, count(*) as ids from {rows}
where {group} and closed_at is not null and confirmed_at is not null and opened_at >= {since}
group by resolution, resolved_by, resolved_why
order by count(*) desc, resolution
limit 10

-- name: stuck
-- In the shape of incidents, so that they are grouped and told in the same way.
select
    source, work_id, attention as verdict, queue as task, 'open' as state, coalesce(since, current_timestamp) as opened_at,
    since as confirmed_at, nullif(since, since) as closed_at, nullif(source, source) as labels, parent_id
from {workaudit__open_work}
where attention is not null and {in_run}

-- name: ended_oddly
select
    source, work_id, attention as verdict, '' as task, 'open' as state, cutoff_at as opened_at,
    cutoff_at as confirmed_at, nullif(cutoff_at, cutoff_at) as closed_at, nullif(source, source) as labels
from {workaudit__verdicts}
where attention <> reason and bucket = 'terminal' and {in_run}

-- name: ended
select source, attention, attention = reason as is_outcome, count(*) as ids, min(cutoff_at) as cutoff_at
from {workaudit__verdicts}
where attention is not null and bucket = 'terminal' and {in_run}
group by source, attention, reason

-- name: queues
-- Work that was put off has waited only since it came due. Paused work waits for no worker.
select
    source, queue, bucket, count(*) as ids, sum(count(attention)) over () as all_stuck,
    sum(count(case when bucket = 'leased' or due_at is not null then 1 end)) over () as all_timed,
    min(case when available_at > since then available_at else since end) as since
from (
    select
        source, coalesce(queue, '') as queue, coalesce(bucket, lower(verdict)) as bucket, attention,
        case when not is_paused then coalesce(since, accepted_at) end as since, available_at, due_at
    from {workaudit__open_work}
    where {in_run}
) as open_work
group by source, queue, bucket
order by 6
limit {limit}
