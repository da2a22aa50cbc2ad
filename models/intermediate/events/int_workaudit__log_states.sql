-- Where its events leave each followed id. Two events less than clock_skew apart may be in
-- either order, so there attempt ids decide, or else counts: each queue entry is answered by one run and one ending.
{{ config(enabled=workaudit.has_sources('events')) }}
{% set between = workaudit.seconds_between %}
{% set id = 'work_id, namespace, source_number' %}
{% set final = workaudit.outcomes_that_are('final') %}
{% set lasts = {
    'entry': ['event', 'attempt_id', 'attempt_number'],
    'run': ['attempt_id', 'attempt_number', 'worker_id', 'release'],
    'ending': ['event', 'attempt_id', 'attempt_number', 'worker_id', 'authorized_by'],
    'completion': ['event', 'attempt_id', 'attempt_number', 'worker_id'],
    'withdrawn': ['event'],
    'unknown': ['event'],
    'accepted': [],
    'heartbeat': [],
    'paused': [],
    'absent': [],
    'events_dropped': [],
} %}

with

roles as (
    select
        *,
        max(case when role = 'run' and recency = 1 then occurred_at end) over (partition by {{ id }}, known_at)
            as run_at,
        max(case when role = 'run' and recency = 1 then attempt_id end) over (partition by {{ id }}, known_at)
            as attempt_of_run,
        max(case when role = 'entry' then occurred_at end) over (partition by {{ id }}, known_at) as entry_at
    from {{ ref('workaudit', 'int_workaudit__log_roles') }}
),

-- A worker may take work before it is due and hold it: it says so before any start, or with a lease from that time.
held as (
    select
        *,
        case
            when available_at > occurred_at and (
                (role = 'heartbeat' and run_at is null)
                or (lease_expires_at > available_at and (role = 'run' or event = 'retried'))
            ) then available_at
        end as held_for
    from roles
),

ids as (
    select
        {{ id }},
        known_at,
        {% for column in ['clock_skew', 'lease', 'accepted_at', 'reopened_at'] + workaudit.descriptions() %}
            max({{ column }}) as {{ column }},
        {% endfor %}
        {% for role, columns in lasts.items() %}
            max(case when role = '{{ role }}' and recency = 1 then occurred_at end)
                as {{ 'last_' if role == 'accepted' }}{{ role }}_at,
            {% for column in columns %}
                max(case when role = '{{ role }}' and recency = 1 then {{ column }} end) as {{ role }}_{{ column }},
            {% endfor %}
        {% endfor %}
        {% for column in ['occurred_at', 'event', 'attempt_id', 'worker_id'] %}
            max(case when role = 'completion' and recency = 2 then {{ column }} end) as other_completion_{{ column }},
        {% endfor %}
        min(occurred_at) as first_at,
        max(occurred_at) as last_at,
        min(case when role = 'withdrawn' and event in ({{ final }}) then occurred_at end) as first_withdrawn_at,
        max(case when role = 'withdrawn' and event in ({{ final }}) then occurred_at end) as last_withdrawn_at,
        max(case when role = 'withdrawn' and event in ({{ final }}) then event end) as withdrawn_completion,
        -- Each reopening withdraws one completion.
        count(case when role = 'withdrawn' and event in ({{ final }}) then 1 end)
        > count(case when event = 'reopened' then 1 end) as has_withdrawn_twice,
        count(case when event = 'stalled' then 1 end) > 0 as has_stalled,
        count(case when is_kept then 1 end) > 0 as has_kept_events,
        count(case when role = 'paused' then 1 end) as pauses,
        min(case when role = 'entry' then occurred_at end) as first_entry_at,
        max(case when event = 'enqueued' then occurred_at end) as enqueued_at,
        min(case when role = 'run' then occurred_at end) as first_run_at,
        count(case when role = 'flawed' then 1 end) > 0 as is_flawed,
        count(case when event = 'enqueued' then 1 end) as enqueues,
        count(case when event in ('retried', 'reopened', 'stalled') then 1 end) as retries,
        count(case when role = 'run' then 1 end) as runs,
        count(case when role in ('ending', 'completion', 'withdrawn') then 1 end) as endings,
        count(case when ends_attempt and attempt_id = attempt_of_run then 1 end) > 0 as has_run_ended,
        max(case
            when (role in ('entry', 'accepted') or (role = 'heartbeat' and available_at > occurred_at))
                and coalesce({{ between('occurred_at', 'entry_at') }} <= clock_skew, true)
                then available_at
            else held_for
        end) as available_at,
        max(held_for) as held_for,
        max(case
            when role in ('run', 'heartbeat') and coalesce(occurred_at >= run_at, true)
                then coalesce(lease_expires_at, {{ workaudit.seconds_after('coalesce(held_for, occurred_at)', 'lease') }})
            -- A worker may take a retry at once and hold it until it is due, and may say so first.
            when event = 'retried' then lease_expires_at
        end) as lease_expires_at
    from held
    group by work_id, namespace, source_number, known_at
),

measured as (
    select
        *,
        -- One retry may be written as both `retried` and `enqueued`.
        greatest(enqueues + case when enqueued_at <= run_at and entry_at > run_at then 1 else 0 end, retries + 1)
            as entries,
        -- A completion that is only remembered had a run too.
        case when first_withdrawn_at < first_run_at then runs + 1 when runs > 0 then runs else endings end as answers,
        {{ between('coalesce(run_at, completion_at, ending_at, withdrawn_at)', 'entry_at') }} as entry_after_run,
        {% for opening in ['entry', 'run'] %}
            {% for closing in ['ending', 'completion'] %}
                {{ between(closing ~ '_at', opening ~ '_at') }} as {{ opening }}_after_{{ closing }},
            {% endfor %}
        {% endfor %}
        {{ between('first_entry_at', 'first_run_at') }} <= clock_skew as began_at_once,
        {{ between('first_run_at', 'run_at') }} >= lease as may_have_been_silent,
        ending_event in ('cancelled', 'dead_lettered') as was_given_up
    from ids
),

compared as (
    select
        *,
        case
            when entry_at is null then false
            when entry_after_run is null or entry_after_run > clock_skew then true
            when entry_after_run < -clock_skew then false
            when entry_attempt_number > run_attempt_number then true
            when entry_event <> 'enqueued' and entry_after_run >= 0 and entry_attempt_id = run_attempt_id
                then entry_attempt_number is null or entries > answers or may_have_been_silent
            when entries > answers
                then entry_after_run > 0 or retries >= answers or (endings > 0 and coalesce(began_at_once, true))
            else entry_after_run > 0 and entries > endings and (may_have_been_silent or has_run_ended)
        end as is_entry_unanswered,
        case
            when ending_at is null or entry_after_ending > clock_skew then true
            when ending_event = 'unanswered' then entry_after_ending > 0
            when entry_after_ending < -clock_skew or was_given_up then false
            else entries > endings or runs >= endings or entry_attempt_number > ending_attempt_number
        end as entry_outlives_ending,
        case
            when completion_at is null or entry_after_completion > clock_skew then true
            when entry_after_completion < -clock_skew then false
            else (entry_after_completion > 0 and entries > endings) or entry_attempt_number > completion_attempt_number
        end as entry_outlives_completion,
        case
            when ending_at is null or run_after_ending > clock_skew then true
            when ending_event = 'unanswered' then run_after_ending > 0
            when run_attempt_id <> ending_attempt_id
                then not has_run_ended and (run_after_ending >= -clock_skew or not was_given_up)
            when run_after_ending < -clock_skew or was_given_up then false
            else runs > endings and (run_after_ending > 0 or (entries > endings and entry_after_ending >= 0))
        end as run_outlives_ending,
        case
            when completion_at is null or run_after_completion > clock_skew then true
            when run_after_completion < -clock_skew then false
            when run_attempt_number <> completion_attempt_number then run_attempt_number > completion_attempt_number
            else run_attempt_id <> completion_attempt_id and run_after_completion > 0 and not has_run_ended
        end as run_outlives_completion
    from measured
),

decided as (
    select
        *,
        case
            when completion_at is null
                and paused_at >= {{ workaudit.greatest('paused_at', 'entry_at', 'run_at', 'ending_at') }}
                then 'paused'
            when is_entry_unanswered and entry_outlives_ending and entry_outlives_completion then 'queued'
            when run_at is not null and run_outlives_ending and run_outlives_completion then 'leased'
            when completion_at is not null and run_at is not null and run_outlives_completion then 'ended_again'
            when coalesce(completion_at, ending_at) is not null then 'ended'
            when entry_at is not null then 'queued'
            when heartbeat_at is not null then 'leased'
            else 'accepted'
        end as state
    from compared
)

select
    *,
    lead(known_at) over (partition by {{ id }} order by known_at) as known_until
from decided
