-- name: kinds
select
    source,
    verdict,
    reason,
    min(next_step) as next_step,
    bool_or(is_of_effects) as is_of_effects,
    min(opened_at) as opened_at,
    count(*) as total,
    count(*) filter (state = 'open') as open_count,
    count(*) filter (has_lapsed) as lapsed_count
from {incidents}
where closed_at is null
group by all

-- name: groups
-- A kind's incidents by task, and by who has them. Kinds take turns.
select
    source,
    verdict,
    reason,
    task,
    queue,
    state,
    acknowledged_by,
    acknowledged_why,
    acknowledged_until,
    count(*) as total,
    min(opened_at) as opened_at,
    min(accepted_at) as accepted_at,
    min(lease_ended_at) as lease_ended_at,
    min(due_at) as due_at,
    row_number() over (
        partition by source, verdict, reason order by state <> 'open', count(*) desc, task, queue, state, acknowledged_until
    ) as ordinal
from {incidents}
where closed_at is null
group by 1, 2, 3, 4, 5, 6, 7, 8, 9
qualify ordinal <= {per_kind}
order by ordinal, source, verdict, reason
limit {limit}

-- name: listed
-- Kinds take turns, and tasks within a kind, so that a million of one cannot crowd out the one of another.
with

of_task as (
    select
        {columns},
        workers,
        is_of_effects,
        row_number() over (partition by source, verdict, reason, task, state order by {order}) as ordinal_in_task
    from {incidents}
    where closed_at is null
    qualify ordinal_in_task <= {per_kind}
),

of_kind as (
    select
        *,
        row_number() over (partition by source, verdict, reason order by ordinal_in_task, state <> 'open', {order}) as ordinal
    from of_task
    qualify ordinal <= {per_kind}
    order by ordinal, {order}
    limit {limit}
)

from of_kind
order by state <> 'open', {order}

-- name: closed
select {columns}, workers, count(*) over () as total
from {incidents}
where closed_at is not null
order by closed_at desc, {order}
limit {limit}

-- name: choices
select source, verdict, task
from {incidents}
group by all
order by count(*) filter (closed_at is null) desc, source, verdict, task
limit {limit}
