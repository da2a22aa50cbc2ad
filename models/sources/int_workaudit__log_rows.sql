-- The ledger rows that stand for each id of a log that did not simply complete. An id that has ended is owed
-- nothing, so it is only in the snapshots that have news of it.
{{ config(enabled=workaudit.has_sources('events')) }}
{% set between = workaudit.seconds_between %}

{% set crash_loop_runs = 5 %}

with

-- A heartbeat with no work_id renews all that its worker has started.
workers as (
    select source_number, worker_id, max(lease_expires_at) as alive_until
    from {{ ref('workaudit', 'int_workaudit__followed_events') }}
    where work_id = '' and event = 'heartbeat'
    group by source_number, worker_id
),

states as (
    select {{ workaudit.small('readings') }}
        states.*,
        readings.snapshot_id,
        readings.cutoff_at,
        readings.has_queue_entries,
        readings.late,
        readings.start_within,
        {{ workaudit.greatest('states.lease_expires_at', 'workers.alive_until') }} as held_until,
        -- Any event of an id that is older than a recorder's drop may be among those dropped.
        states.first_at <= max(states.events_dropped_at) over (partition by readings.snapshot_id) as may_lack_events,
        -- Its acceptance may be older than the log, or still on its way.
        {{ between('readings.first_row_at', 'states.first_at') }} <= greatest(readings.start_within, readings.lease)
            as began_before_log,
        readings.is_growing and {{ between('states.first_at', 'readings.cutoff_at') }} < readings.late as is_too_new
    from {{ ref('workaudit', 'int_workaudit__log_states') }} as states
    inner join {{ workaudit.whole(ref('workaudit', 'int_workaudit__readings')) }} as readings
        on
            states.source_number = readings.source_number
            and states.known_at <= readings.cutoff_at
            and coalesce(states.known_until > readings.cutoff_at, true)
    left join workers on states.source_number = workers.source_number and states.run_worker_id = workers.worker_id
    where
        states.known_at = readings.cutoff_at
        or states.state <> 'ended'
        or states.is_flawed
        or states.accepted_at is null
        or states.other_completion_event is not null
        or coalesce(states.completion_event, states.ending_event) not in ({{ workaudit.outcomes_that_are('accepted') }})
        or (states.completion_at is null and states.ending_authorized_by is null)
),

timed as (
    select
        *,
        case
            when accepted_at <= cutoff_at then accepted_at
            when accepted_at is not null or began_before_log or may_lack_events then first_at
        end as owed_since,
        -- A heartbeat says that a waiting id was seen in its queue.
        {{ between(workaudit.greatest('entry_at', 'available_at', 'heartbeat_at', 'first_at'), 'cutoff_at') }} as seconds_waited,
        completion_at is null and absent_at > {{ workaudit.greatest('entry_at', 'heartbeat_at') }} as is_absent,
        coalesce(
            state = 'leased' and completion_at is null and runs - endings - retries >= {{ crash_loop_runs }}, false
        ) as is_crash_loop
    from states
    where accepted_at is not null or not coalesce(is_too_new and not began_before_log, false) or is_flawed
)

{{ workaudit.ledger_row('accepted', happened_at='owed_since') }} from timed
where owed_since is not null

union all
{{ workaudit.ledger_row(
    'queued',
    happened_at='coalesce(entry_at, owed_since)',
    attempt_id='entry_attempt_id',
    available_at='available_at',
    doubted_as="case
        when is_absent then case when may_lack_events then 'unrecorded_entry' else 'absent_entry' end
        when seconds_waited > start_within and completion_at is null then 'unstarted_entry'
    end",
) }} from timed
where
    state = 'queued'
    or (
        state = 'accepted' and coalesce(unknown_at, events_dropped_at) is null and not is_flawed
        and (seconds_waited <= late or not has_queue_entries)
    )

union all
{{ workaudit.ledger_row('queued', doubted_as="'unrecorded_entry'") }} from timed
where may_lack_events and (state = 'accepted' or (state = 'leased' and held_until <= cutoff_at))

union all
{{ workaudit.ledger_row(
    'queued',
    happened_at='run_at',
    stranded="'a crash loop: started ' || " ~ workaudit.as_text('runs') ~ " || ' times, and never ended'",
) }} from timed
where is_crash_loop

-- Work that ran again after it completed is a duplicate, however long ago its worker fell silent.
union all
{{ workaudit.ledger_row(
    'leased',
    happened_at='coalesce(run_at, first_at)',
    attempt_id='run_attempt_id',
    worker_id='run_worker_id',
    lease_expires_at='case when completion_at is null then held_until else ' ~ workaudit.far_future() ~ ' end',
) }} from timed
where state = 'leased' and not is_crash_loop

union all
{{ workaudit.ledger_row('terminal', happened_at='completion_at', outcome='completion_event', attempt_id='completion_attempt_id') }}
from timed
where completion_at is not null

union all
{{ workaudit.ledger_row(
    'terminal',
    happened_at='other_completion_occurred_at',
    outcome='other_completion_event',
    attempt_id='other_completion_attempt_id',
) }} from timed
where other_completion_event is not null

union all
{{ workaudit.ledger_row(
    'terminal', happened_at='ending_at', outcome='ending_event', attempt_id='ending_attempt_id', authorized_by='ending_authorized_by'
) }} from timed
where state = 'ended_again' or (state = 'ended' and completion_at is null)

union all
{{ workaudit.ledger_row('terminal', happened_at='withdrawn_at', outcome='withdrawn_event', reopened_at='reopened_at') }}
from timed
where withdrawn_at is not null

union all
{{ workaudit.ledger_row('terminal', happened_at='unknown_at', outcome='unknown_event') }} from timed
where unknown_at is not null and state <> 'ended'

union all
{{ workaudit.ledger_row('terminal') }} from timed
where is_flawed
