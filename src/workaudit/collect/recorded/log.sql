-- name: create
set TimeZone = 'UTC';
create table events (
    arrival timestamptz, is_new boolean, event text, occurred_at timestamptz, work_id text, task text, queue text,
    attempt_id text, worker_id text, lease_expires_at timestamptz, available_at timestamptz, due_at timestamptz,
    release text, parent_id text, labels json, expires_at timestamptz, held_in text[], is_unacked boolean,
    published_by text, precedes text[], next_id text, next_task text
);
create macro is_entry(event) as event in ('enqueued', 'retried');
create macro is_ending(event) as event in ('completed', 'failed', 'cancelled', 'abandoned', 'unanswered', 'unrecorded');

-- name: add
-- A line that cannot be read stands for events that were lost.
insert into events by name
with parsed as (
    select
        arrival,
        line,
        try(from_json(line, '{
            "event": "text", "occurred_at": "timestamptz", "work_id": "text", "task": "text", "queue": "text",
            "attempt_id": "text", "worker_id": "text", "lease_expires_at": "timestamptz", "available_at": "timestamptz",
            "due_at": "timestamptz", "release": "text", "parent_id": "text", "labels": "json",
            "expires_at": "timestamptz", "held_in": ["text"], "is_unacked": "boolean", "published_by": "text",
            "precedes": ["text"], "next_id": "text", "next_task": "text"
        }')) as fields
    from (
        -- Trimming takes three times as long as parsing, and few lines need it.
        select
            arrival,
            case when starts_with(raw, '{') and ends_with(raw, '}') then raw else trim(raw, ' ' || chr(13) || chr(65279)) end
                as line
        from batch
    )
    where line <> ''
)
select arrival, true as is_new, unnest(if(
    fields.event is not null and fields.occurred_at is not null,
    fields,
    struct_update(
        fields, event := 'events_dropped', occurred_at := least(arrival, $cutoff), work_id := 'unreadable:' || md5(line)[:12],
        task := 'recorder'
    )
))
from parsed

-- name: mark_copies
update events set is_new = false from events as known
where events.is_new and not known.is_new and events.work_id = known.work_id and events.event = known.event
    and events.occurred_at = known.occurred_at and events.attempt_id is not distinct from known.attempt_id

-- name: survey
-- The previous release marked a trim with a heartbeat.
select
    min(arrival),
    max(arrival),
    max(available_at) filter (event = 'store_trimmed' or worker_id = 'workaudit-trim'),
    bool_or(starts_with(attempt_id, 'sqs-') or held_in[1] like 'http%.fifo'),
    count(next_id) > 0
from events

-- name: apply_trims
-- A trim copies what it keeps and then says where the log begins, so it can be interrupted at any point.
delete from events where arrival < $before;

-- An id that ended as the log begins may have only its first events left. A copy shows by arriving long after its time.
delete from events where work_id in (
    select work_id from events
    where exists (from events where event = 'store_trimmed')
    group by work_id
    having max(occurred_at) < $before + interval 1 minute and max(arrival - occurred_at) < interval 90 minutes
)

-- name: match_sqs
-- A FIFO queue answers a repeated send with the first one's id, and delivers nothing for it.
delete from events using (
    select work_id, occurred_at from events
    where event = 'enqueued' and held_in[1] like 'http%.fifo'
    qualify occurred_at > min(occurred_at) over (partition by work_id)
) as repeats
where events.work_id = repeats.work_id and events.occurred_at = repeats.occurred_at;

-- A process that deletes a message which another received knows only the receipt. The first deletion counts.
update events set work_id = receipts.work_id
from events as receipts
where events.work_id is null and events.attempt_id like 'sqs-%' and receipts.event = 'started'
    and events.attempt_id = receipts.attempt_id;

-- A receiver that saw no deletion says that the message is back once its time is up. A deleted one is not.
delete from events using events as deletions
where events.attempt_id like 'sqs-%' and deletions.event = 'completed' and events.work_id = deletions.work_id and (
    events.event = 'retried' and events.occurred_at >= deletions.occurred_at
    or events.event = 'completed' and events.attempt_id = deletions.attempt_id and events.occurred_at > deletions.occurred_at
)

-- name: summarise
-- Whom to look for in the broker, and whose events to keep. The audit's models, not this, decide what an id is.
create or replace table ids as
with stories as (
    select
        work_id,
        max(task) as task,
        max(queue) as queue,
        min(occurred_at) as first_at,
        least(max(arrival), max(occurred_at) + interval 1 minute) as last_heard_at,
        min(occurred_at) filter (event = 'accepted') as accepted_at,
        max(occurred_at) filter (is_entry(event)) as entered_at,
        min(occurred_at) filter (is_entry(event)) as first_entered_at,
        max(occurred_at) filter (event = 'started') as started_at,
        max(occurred_at) filter (event = 'paused') as paused_at,
        max(occurred_at) filter (is_ending(event)) as ended_at,
        bool_or(event = 'completed') as has_completed
    from events
    where work_id is not null and event <> 'events_dropped'
    group by work_id
),
-- The producer's clock may be ahead of the worker's, so an entry that is only a little later may have run.
answered as (
    select work_id from events
    semi join (from stories where entered_at > greatest(started_at, ended_at)) using (work_id)
    group by work_id
    having count(distinct occurred_at) filter (is_entry(event))
        <= greatest(count(distinct attempt_id) filter (event = 'started'), 1)
)
select
    *,
    greatest(started_at, paused_at, ended_at) as ran_at,
    case
        when entered_at > coalesce(ran_at + interval 30 seconds, '-infinity') then 'waiting'
        when entered_at > ran_at and not has_completed and work_id not in (from answered) then 'waiting'
        when ran_at is null then 'accepted'
        when ran_at = ended_at then 'ended'
        when ran_at = paused_at then 'paused'
        else 'running'
    end as state
from stories;

create or replace table workers as
select
    worker_id,
    max(lease_expires_at) as alive_until,
    max(occurred_at) as last_at,
    arg_max(held_in, occurred_at) as queues,
    max(labels ->> 'node') as node
from events where event = 'heartbeat' and work_id is null
group by worker_id;

create or replace table open_ids as
select
    ids.*,
    details.* exclude (work_id, lease_expires_at),
    greatest(details.lease_expires_at, workers.alive_until) as alive_until
from ids
join (
    select
        work_id,
        arg_max(held_in, occurred_at) filter (held_in is not null) as held_in,
        -- A delayed entry that names no place, as on Celery's quorum queues, is elsewhere until it is due.
        arg_max(if(held_in is null, greatest(occurred_at, available_at), occurred_at), occurred_at) filter (is_entry(event))
            as held_since,
        arg_max_null(expires_at, occurred_at) filter (is_entry(event)) as expires_at,
        max(available_at) as available_at,
        max(occurred_at) filter (event = 'heartbeat') as seen_at,
        arg_max(event, occurred_at) = 'absent' as is_absent,
        count(distinct attempt_id) filter (event = 'started') as runs,
        arg_max(worker_id, occurred_at) filter (event = 'started') as worker_id,
        arg_max(coalesce(is_unacked, attempt_id like 'sqs-%'), occurred_at) filter (event = 'started') as is_unacked,
        max(lease_expires_at) as lease_expires_at
    from events semi join (from ids where state <> 'ended') using (work_id)
    group by work_id
) as details using (work_id)
left join workers using (worker_id);

-- Runs that nobody is known to have published, and the host that their message names.
create or replace view unpublished as
select work_id, ids.task, ids.started_at, max(published_by) as host
from ids join events using (work_id)
where accepted_at is null and entered_at is null and started_at is not null
group by all;

-- Sightings of the broker: the last of each kind, for each queue. A worker counts the consumers as it starts.
create or replace view sightings as
from (
    from events where event in ('consumer_unrecorded', 'consumers_recorded', 'queue_emptied', 'queue_filled')
    union all
    select * replace ('consumer_unrecorded' as event, 'of the previous deploy' as worker_id) from events as counts
    where event = 'consumers_counted' and try_cast(labels ->> 'count' as integer) > (
        select count(distinct beats.worker_id) from (from events where event = 'heartbeat' and held_in is not null) as beats
        where (counts.queue = '' or list_contains(beats.held_in, counts.queue))
            and beats.worker_id <> counts.worker_id
            and beats.lease_expires_at > counts.occurred_at and beats.occurred_at < counts.occurred_at + interval 4 seconds
    )
)
qualify row_number() over (partition by event, queue order by occurred_at desc) = 1

-- name: in_broker
select
    work_id, held_since, held_in, state = 'running', runs, expires_at, greatest(entered_at, available_at), seen_at, is_absent
from open_ids
where state = 'waiting' or state = 'running' and is_unacked and alive_until > $cutoff and held_since is not null

-- name: silent_workers
select worker_id, max(alive_until) from open_ids
where state = 'running' and worker_id is not null
group by worker_id
having max(alive_until) <= $cutoff

-- name: places
-- Each place that has been published to, and whether a recorded worker has run anything from it.
select held_in[1], bool_or(started_at is not null) from events join ids using (work_id)
where event = 'enqueued' and held_in is not null
group by all

-- name: coverage
select count(accepted_at) + count(entered_at) > 0, count(started_at) > 0, count(*) > 0 or exists (from workers) from ids

-- name: serving
-- The consumers that each process has now. One of Huey's is not seen in the broker while it runs a task.
select
    if(alive_until > $cutoff, string_split(node, ',')[1 + if(node like 'huey %', coalesce(busy, 0), 0):], []),
    queues
from workers
left join (
    select worker_id, count(*) as busy from open_ids where state = 'running' and started_at < $cutoff group by all
) using (worker_id)
where node is not null

-- name: spared
-- Out of order, a job shows that those before it had gone only if it did not have to wait.
from events join ids using (work_id)
select work_id
where event = 'enqueued' and held_in[1] = $place and occurred_at between $after and $before
    and work_id in (select work_id from events where event = 'started' and worker_id is not null)
    and ($is_ordered or started_at < occurred_at + interval 2 seconds)
limit 1

-- name: sightings
select event, queue, occurred_at, worker_id from sightings

-- name: unpublished
select distinct task, host from unpublished where started_at between $since and $until order by all

-- name: unrecorded_consumers
select distinct worker_id from events where event = 'unrecorded' and occurred_at > $since order by all

-- name: presumed_taken
-- The last job that was only supposed to have gone to a consumer with no recorder, if its notice has ended.
select arg_max(worker_id, occurred_at), max(occurred_at) from events
where event = 'unrecorded' and labels is not null
having max(occurred_at) <= $since

-- name: unreported_outage
-- The last arrival before the server started. A replica that was started later has no such gap.
select max(arrival) from events
where arrival <= $started_at + interval 1 second
    and not exists (from events where attempt_id = 'restart' and occurred_at > $started_at - interval 5 seconds)
having max(arrival) < $started_at - interval 1 second

-- name: never_published
-- Work that should have followed once all that precedes it had completed.
select next_id as work_id, max(next_task) as task, max(occurred_at) as due_at from events
where next_id is not null and next_id not in (select work_id from ids) and next_id not in (
    select unnest(precedes) from events join ids using (work_id) where precedes is not null and not has_completed
)
group by next_id
having max(occurred_at) < $before

-- name: needs_the_past
-- Whether a new row may be the sequel of an id that has been forgotten.
select exists (
    from (from events where is_new) as news
    left join ids using (work_id)
    where
        is_entry(event) and state = 'waiting' and occurred_at < $late
        or event = 'retried' and started_at is null
        or event = 'completed' and attempt_id like 'sqs-%' and work_id is null
)

-- name: remembered
-- All that a later reading needs: the ids that are open or recent, and the last example of each fact about the store.
with kept as (
    select work_id from ids where state <> 'ended' or last_heard_at > $since
    union all
    select work_id from events join ids using (work_id)
    where precedes is not null and not has_completed
        or held_in[1] like 'http%.fifo' and last_heard_at > $since - interval 5 minutes
    union all
    select arg_max(work_id, started_at) from ids group by queue, accepted_at is null
    union all
    select arg_max(work_id, first_at) from ids where started_at is null group by queue
    union all
    select arg_max(work_id, started_at) from unpublished group by task, host
    union all
    select arg_max(work_id, occurred_at) from events where event = 'unrecorded' group by worker_id, labels is null
    union all
    select arg_min(work_id, entered_at) from ids
    join (select queue, min(entered_at) as oldest from open_ids where state = 'waiting' and not is_absent group by all) using (queue)
    where entered_at > oldest + interval 2 seconds and started_at < entered_at + interval 2 seconds
    group by queue
    union all
    select arg_max(work_id, arrival) from events
)
from events where work_id in (from kept) or event = 'events_dropped'
union all
from sightings
union all
(
    from events where work_id is null and event in ('heartbeat', 'store_trimmed')
    qualify row_number() over (partition by event, worker_id order by occurred_at desc) = 1 and (
        coalesce(lease_expires_at > $since, true)
        or worker_id in (select worker_id from open_ids)
        or row_number() over (partition by event, held_in, labels is null order by occurred_at desc) = 1
    )
)

-- name: handover
-- What the audit is given. A run is taken as its own acceptance, since a producer with no recorder is told of once.
select
    work_id, if(event = 'unrecorded', 'cancelled', event) as event, occurred_at, task,
    -- A worker's heartbeat becomes one for each queue that it takes from.
    unnest(if(event = 'heartbeat' and len(held_in) > 0, held_in, [queue])) as queue,
    attempt_id, worker_id, lease_expires_at, available_at, due_at, release, parent_id, cast(labels as text) as labels
from events
where
    (
        is_new or occurred_at > $previous_cutoff or event = 'events_dropped'
        or work_id is null and (held_in is not null or worker_id in (select worker_id from open_ids where state = 'running'))
    )
    and (work_id is not null or event not in (
        'store_trimmed', 'consumers_counted', 'consumer_unrecorded', 'consumers_recorded', 'queue_emptied', 'queue_filled'
    ))
    -- Its deletion is of a message that no recorder received, or may be on its way.
    and not coalesce(attempt_id like 'sqs-%' and (work_id is null or event = 'retried' and occurred_at > $cutoff), false)
    -- Each process that outlives an outage reports it.
    and coalesce(work_id, '') not in (
        select work_id from (select work_id, min(occurred_at) as occurred_at from events where work_id like 'outage:%' group by all)
        qualify occurred_at - lag(occurred_at) over (order by occurred_at, work_id) < interval 30 seconds
    )
union all by name
select work_id, 'accepted' as event, coalesce(first_entered_at, first_at) as occurred_at, task, queue from ids
where accepted_at is null and first_at <= $cutoff
    and (first_at > $previous_cutoff or work_id in (select work_id from events where is_new))

-- name: news
select work_id from events where (is_new or occurred_at > $previous_cutoff) and (work_id is not null or attempt_id is not null)
limit 1

-- name: kept
-- The events that a trim would take from ids that are open or owed an answer.
select json_merge_patch('{}', to_json(events)::json, '{"arrival": null, "is_new": null}') from events
where work_id in (select work_id from open_ids where not is_absent union all select unnest($owed::text[]))
qualify row_number() over (partition by work_id, event, occurred_at, attempt_id order by arrival desc) = 1
    and (arrival < $before or occurred_at < $before + interval 1 minute and arrival < occurred_at + interval 90 minutes)
