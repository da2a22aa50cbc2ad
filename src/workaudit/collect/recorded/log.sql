-- name: create
set TimeZone = 'UTC';
create table arrived (
    arrival timestamptz, event text, occurred_at timestamptz, work_id text, task text, queue text, attempt_id text,
    worker_id text, lease_expires_at timestamptz, available_at timestamptz, expires_at timestamptz, held_in text[],
    precedes text[], next_id text, next_task text, due_at timestamptz, release text, parent_id text, labels json
);

-- An SQS FIFO queue answers a repeated send with the first one's id, and delivers nothing for it.
create view dropped_sends as
select work_id, occurred_at from arrived
where event = 'enqueued' and held_in[1] like 'http%.fifo'
qualify occurred_at > min(occurred_at) over (partition by work_id);

-- Trimming first copies what it keeps and says where the log now begins, so it can be interrupted at any point.
create view events as
select * from arrived
anti join dropped_sends using (work_id, occurred_at)
where arrival >= (select coalesce(max(available_at), '-infinity') from arrived where worker_id = 'workaudit-trim');

-- Whom to look for in the broker. The audit's models, not this, decide what an id is.
create view ids as
select
    work_id,
    max(arrival) as last_arrival,
    max(occurred_at) filter (event in ('enqueued', 'retried')) as waiting_since,
    max(occurred_at) filter (event in ('started', 'paused', 'completed', 'failed', 'cancelled', 'abandoned')) as last_run_at,
    max(occurred_at) filter (event = 'heartbeat') as seen_at,
    max(occurred_at) filter (event = 'completed') as completed_at,
    arg_max(event, occurred_at) as last_event,
    arg_max(held_in, occurred_at) filter (held_in is not null) as held_in,
    max(expires_at) as expires_at,
    max(available_at) as available_at,
    count(distinct attempt_id) filter (event = 'started') as runs,
    -- The producer's clock may be ahead of the worker's, so an entry that is only a little later may have run.
    coalesce(
        waiting_since is not null and (
            last_run_at is null
            or waiting_since > last_run_at + interval 30 seconds
            or (
                waiting_since > last_run_at and completed_at is null
                and count(distinct occurred_at) filter (event in ('enqueued', 'retried')) > greatest(runs, 1)
            )
        ),
        false
    ) as is_waiting
from events
where work_id is not null
group by work_id;

-- name: add
-- A line that cannot be read stands for events that were lost.
insert into arrived by name
with parsed as (
    select
        arrival,
        line,
        try(from_json(line, '{
            "event": "text", "occurred_at": "timestamptz", "work_id": "text", "task": "text", "queue": "text",
            "attempt_id": "text", "worker_id": "text", "lease_expires_at": "timestamptz", "available_at": "timestamptz",
            "expires_at": "timestamptz", "held_in": ["text"], "precedes": ["text"], "next_id": "text", "next_task": "text",
            "due_at": "timestamptz", "release": "text", "parent_id": "text", "labels": "json"
        }')) as fields
    from (select arrival, trim(unnest(string_split(lines, chr(10))), ' ' || chr(13) || chr(65279)) as line from batch)
    where line <> ''
)
select arrival, unnest(fields) from parsed
where fields.event is not null and fields.occurred_at is not null
union all by name
select arrival, 'events_dropped' as event, least(arrival, $cutoff) as occurred_at, 'unreadable:' || md5(line)[:12] as work_id,
    'recorder' as task
from parsed
where fields.event is null or fields.occurred_at is null

-- name: match_sqs_deletions
-- A process that deletes a message which another received knows only the receipt. The first deletion counts.
insert into arrived by name
with deletions as (
    select * exclude (work_id) from arrived
    where event = 'completed' and attempt_id like 'sqs-%'
    qualify row_number() over (partition by attempt_id order by work_id nulls last, occurred_at) = 1 and work_id is null
)
select distinct deletions.*, receipts.work_id from deletions
join arrived as receipts on deletions.attempt_id = receipts.attempt_id and receipts.event = 'started';

delete from arrived where event = 'completed' and attempt_id like 'sqs-%' and work_id is null;

-- A receiver that saw no deletion says that the message is back once its time is up. A deleted one is not.
delete from arrived using arrived as deletions
where
    arrived.event = 'retried' and arrived.attempt_id like 'sqs-%' and deletions.event = 'completed'
    and arrived.work_id = deletions.work_id and arrived.occurred_at >= deletions.occurred_at

-- name: waiting
select work_id, waiting_since, held_in, runs, expires_at, greatest(waiting_since, available_at, seen_at), last_event = 'absent'
from ids where is_waiting

-- name: silent_workers
-- Those whose lease has ended while a run of theirs is the last news of its id.
with unended as (
    select arg_max(worker_id, occurred_at) filter (event = 'started') as worker_id from events
    where event in ('started', 'retried', 'completed', 'failed', 'cancelled', 'abandoned')
    group by work_id
    having coalesce(max(occurred_at) filter (event = 'started') > max(occurred_at) filter (event <> 'started'), true)
)
select worker_id from events
where worker_id in (from unended)
group by worker_id
having max(lease_expires_at) <= $cutoff

-- name: never_published
-- Work that should have followed once all that precedes it had completed.
with next as (
    select next_id as work_id, max(next_task) as task, max(occurred_at) as due_at from events
    where next_id is not null
    group by next_id
)
select work_id, task, due_at from next
anti join events using (work_id)
anti join (
    select unnest(precedes) as work_id from events
    where precedes is not null and work_id not in (select work_id from events where event = 'completed' and work_id is not null)
) using (work_id)
where due_at < $before

-- name: log
select work_id, event, occurred_at, task, queue, attempt_id, worker_id, lease_expires_at, available_at,
    due_at, release, parent_id, cast(labels as text) as labels
from events

-- name: kept
-- An id is kept or trimmed whole.
select json_merge_patch('{}', to_json(events)::json, '{"arrival": null}') from events
where arrival < $before and work_id in (
    select work_id from ids
    where
        last_arrival >= $before or is_waiting and last_event <> 'absent' or last_event in ('started', 'paused', 'accepted')
        or work_id in (select unnest($owed::text[]))
)

-- name: first_arrival
select min(arrival) from arrived

-- name: stories
with ids as (
    select
        work_id,
        max(task) as task,
        max(queue) as queue,
        min(occurred_at) filter (event = 'accepted') as accepted_at,
        max(occurred_at) filter (event in ('enqueued', 'retried')) as entered_at,
        list(distinct {'at': occurred_at, 'attempt_id': attempt_id}) filter (event = 'completed') as completions,
        max({'at': occurred_at, 'event': event, 'attempt': attempt_id, 'worker': worker_id, 'until': lease_expires_at})
            filter (event in ('started', 'retried', 'completed', 'failed', 'cancelled', 'abandoned')) as latest,
        count(distinct attempt_id) filter (event = 'started')
        - count(distinct occurred_at) filter (event in ('retried', 'failed', 'cancelled', 'abandoned')) as unended_runs
    from events
    where work_id is not null and event <> 'events_dropped'
    group by work_id
)
select
    work_id, task, queue, accepted_at, entered_at, completions, latest.event, latest.at, latest.attempt, latest.worker,
    greatest(latest.until, workers.alive_until), unended_runs
from ids
left join (select worker_id, max(lease_expires_at) as alive_until from events group by worker_id) as workers
    on ids.latest.worker = workers.worker_id

-- name: first_event
select min(occurred_at) from events

-- name: drops
select work_id, occurred_at from events where event = 'events_dropped'

-- name: queues
select distinct queue from events where queue is not null
