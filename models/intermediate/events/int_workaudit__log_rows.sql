-- The ledger rows that stand for each followed id of a log, at each cutoff.
{{ config(enabled=workaudit.has_sources('events'), materialized='ephemeral') }}
{% set between, row = workaudit.seconds_between, workaudit.ledger_row %}
{% set crash_loop_runs, unserved_after_seconds = 5, 300 %}

with

heartbeats as (
    select * from {{ ref('workaudit', 'int_workaudit__log_events') }}
    where is_of_worker
),

workers as (
    select source_number, worker_id, max(lease_expires_at) as alive_until from heartbeats
    group by source_number, worker_id
),

queues as (
    select source_number, queue, max(lease_expires_at) as served_until from heartbeats
    where queue is not null
    group by source_number, queue
),

drops as (
    select source_number, occurred_at, available_at from {{ ref('workaudit', 'int_workaudit__log_events') }}
    where event = 'events_dropped'
),

readings as (
    {{ workaudit.judged_readings() }}
),

last_drops as (
    select readings.source_number, readings.place, max(drops.occurred_at) as occurred_at
    from drops
    inner join readings on drops.source_number = readings.source_number and drops.occurred_at <= readings.cutoff_at
    group by readings.source_number, readings.place
),

states as (
    select {{ workaudit.small('readings, last_drops') }}
        states.*,
        readings.place,
        readings.cutoff_at,
        readings.has_queue_entries,
        readings.late,
        readings.start_within,
        {{ workaudit.greatest('states.lease_expires_at', 'workers.alive_until') }} as held_until,
        states.queue is not null and states.source_number in (select queues.source_number from queues)
        and coalesce(served.served_until <= readings.cutoff_at, true) as has_no_worker,
        -- Any event of an id that is older than a recorder's drop may be among those dropped.
        states.first_at <= last_drops.occurred_at as may_lack_events,
        -- Its acceptance may be older than the log, or forgotten in a prune, or still on its way.
        {{ between('readings.first_row_at', 'states.first_at') }} <= greatest(readings.start_within, readings.lease)
        or coalesce(states.first_at <= readings.pruned_until and not states.has_kept_events, false)
            as began_before_log,
        readings.is_growing and {{ between('states.first_at', 'readings.cutoff_at') }} < readings.late as is_too_new
    from {{ ref('workaudit', 'int_workaudit__log_states') }} as states
    inner join readings
        on
            states.source_number = readings.source_number
            and states.known_at <= readings.cutoff_at
            and coalesce(states.known_until > readings.cutoff_at, true)
    left join last_drops on readings.source_number = last_drops.source_number and readings.place = last_drops.place
    left join workers on states.source_number = workers.source_number and states.run_worker_id = workers.worker_id
    left join queues as served on states.source_number = served.source_number and states.queue = served.queue
),

-- A loss is in doubt if events may have been dropped before it was found. An outage says when it began.
doubted as (
    select distinct states.source_number, states.namespace, states.work_id, states.place
    from states
    inner join drops on states.source_number = drops.source_number
    where
        states.may_lack_events and drops.occurred_at between states.first_at and states.cutoff_at
        and coalesce(case when states.state = 'leased' then states.held_until else states.absent_at end >= drops.available_at, true)
),

weighed as (
    select states.*, doubted.place is not null as is_loss_in_doubt
    from states
    left join doubted on {{ workaudit.same_id('states', 'doubted') }} and states.place = doubted.place
),

timed as (
    select
        *,
        case
            when accepted_at <= cutoff_at then accepted_at
            when accepted_at is not null or began_before_log or may_lack_events then first_at
        end as owed_since,
        -- Rows up to this time will be no news. A sign of life after a completion may yet prove to be a second run.
        case
            when
                {{ workaudit.greatest('run_at', 'ending_at') }} > completion_at
                or {{ between('completion_at', 'heartbeat_at') }} > clock_skew
                then completion_at
            else last_at
        end as heard_at,
        -- A heartbeat says that a waiting id was seen in its queue.
        {{ between(workaudit.greatest('entry_at', 'available_at', 'heartbeat_at', 'first_at'), 'cutoff_at') }}
            as seconds_unseen,
        {{ between(workaudit.greatest('entry_at', 'available_at', 'first_at'), 'cutoff_at') }} as seconds_waited,
        completion_at is null and absent_at > {{ workaudit.greatest('entry_at', 'heartbeat_at') }} as is_absent,
        coalesce(state = 'leased' and completion_at is null and held_for > cutoff_at, false) as is_not_due,
        coalesce(
            state = 'leased' and completion_at is null and runs - endings - retries - pauses >= {{ crash_loop_runs }}
            and coalesce(held_for <= run_at, true),
            false
        ) as is_crash_loop
    from weighed
    where accepted_at is not null or not coalesce(is_too_new and not began_before_log, false) or is_flawed
)

{{ row('accepted', "'acceptance'", happened_at='owed_since', heard_at='heard_at') }} from timed
where owed_since is not null

union all
{{ row('accepted', "'acceptance'", happened_at='last_accepted_at') }} from timed
where last_accepted_at > owed_since

union all
{% set counted_as %}
    case
        when state = 'paused' then 'paused_entry'
        when is_absent then case when is_loss_in_doubt then 'unrecorded_entry' else 'absent_entry' end
        when seconds_unseen > start_within and completion_at is null then 'unstarted_entry'
        else 'queue_entry'
    end
{% endset %}
{{ row(
    'queued', counted_as,
    happened_at="case when state = 'paused' then paused_at else coalesce(entry_at, owed_since) end",
    attempt_id='entry_attempt_id', available_at='available_at',
    attention="case when state <> 'paused' and has_no_worker and seconds_waited > " ~ unserved_after_seconds
        ~ " then 'unserved' end",
) }} from timed
where
    state in ('queued', 'paused') or is_not_due
    or (
        state = 'accepted' and coalesce(unknown_at, events_dropped_at) is null and not is_flawed
        and (seconds_unseen <= late or not has_queue_entries)
    )

union all
{{ row('queued', "'unrecorded_entry'") }} from timed
where is_loss_in_doubt and (state = 'accepted' or (state = 'leased' and held_until <= cutoff_at))

union all
{{ row(
    'queued', "'stranded_entry'", happened_at='run_at', worker_id='run_worker_id', release='run_release',
    outcome="'a crash loop: started ' || " ~ workaudit.as_text('runs') ~ " || ' times, and never ended'",
) }} from timed
where is_crash_loop

-- Work that ran again after it completed is a duplicate, whatever became of that run.
union all
{{ row(
    'leased',
    "case when completion_at is not null or held_until > cutoff_at then 'valid_lease' else 'expired_lease' end",
    happened_at='case when held_for <= cutoff_at and coalesce(run_at < held_for, true) then held_for '
        ~ 'else coalesce(run_at, first_at) end',
    attempt_id='run_attempt_id', worker_id='run_worker_id', release='run_release',
    available_at='available_at', lease_expires_at='case when completion_at is null then held_until end',
) }} from timed
where
    (state = 'leased' and not is_crash_loop and not is_not_due)
    or (state = 'ended_again' and ending_event not in ({{ workaudit.outcomes_that_are('accepted') }}))

union all
{{ row(
    'terminal', 'completion_event', happened_at='completion_at', outcome='completion_event',
    attempt_id='completion_attempt_id',
    worker_id='completion_worker_id', release='run_release', is_time_stated='true', began_at='run_at',
    attention="case when has_stalled then 'may_have_run_twice' end",
) }} from timed
where completion_at is not null

union all
{{ row(
    'terminal', 'other_completion_event', happened_at='other_completion_occurred_at', outcome='other_completion_event',
    attempt_id='other_completion_attempt_id', worker_id='other_completion_worker_id',
) }} from timed
where other_completion_event is not null

{% for which in ['first', 'last'] %}
    union all
    {{ row('terminal', 'withdrawn_completion', happened_at=which ~ '_withdrawn_at', outcome='withdrawn_completion') }}
    from timed
    where has_withdrawn_twice
{% endfor %}

union all
{% set counted_as %}
    case
        when ending_event = 'unanswered' then 'unanswered_call'
        else {{ workaudit.outcome_counts_as('ending_event', 'ending_authorized_by') }}
    end
{% endset %}
{{ row(
    'terminal', counted_as, happened_at='ending_at', outcome='ending_event', attempt_id='ending_attempt_id',
    worker_id='coalesce(ending_worker_id, run_worker_id)', release='run_release', authorized_by='ending_authorized_by',
    is_time_stated='true', began_at=workaudit.greatest('entry_at', 'run_at'),
) }} from timed
where state = 'ended_again' or (state = 'ended' and completion_at is null)

union all
{{ row(
    'terminal', "'reopened_outcome'", happened_at='withdrawn_at', outcome='withdrawn_event', reopened_at='reopened_at'
) }}
from timed
where withdrawn_at is not null

union all
{{ row('terminal', "'unrecognised_outcome'", happened_at='unknown_at', outcome='unknown_event') }} from timed
where unknown_at is not null and state <> 'ended'

union all
{{ row('terminal', "'incomplete_row'") }} from timed
where is_flawed
