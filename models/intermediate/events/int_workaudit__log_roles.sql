-- For each followed id, at each cutoff by which it has news: the role of each event, and which is the last in its role.
{{ config(enabled=workaudit.has_sources('events'), materialized='ephemeral') }}
{% set between = workaudit.seconds_between %}
{% set id = 'work_id, namespace, source_number' %}
{% set of_cutoff = 'over (partition by events.work_id, events.namespace, events.source_number, news.cutoff_at)' %}
{% set endings = workaudit.literals(workaudit.outcome_words() | list + ['unanswered']) %}
{% set final = workaudit.outcomes_that_are('final') %}

with

readings as (
    {{ workaudit.judged_readings() }}
),

logged as (
    select * from {{ ref('workaudit', 'int_workaudit__log_events') }}
    where not is_of_worker
),

stories as (
    select {{ workaudit.small('readings') }}
        logged.source_number,
        logged.namespace,
        logged.work_id,
        coalesce(
            max(logged.known_accepted_at),
            min(case when logged.event = 'accepted' then logged.occurred_at end),
            case when not readings.has_acceptances then coalesce(
                min(case when logged.event = 'enqueued' then logged.occurred_at end), min(logged.occurred_at)
            ) end
        ) as accepted_at,
        -- No row that is still on its way can take a second completion back, so it does not wait for the cutoff.
        case
            when
                not readings.is_cutoff_typed and count(case when logged.event in ({{ final }}) then 1 end)
                > 1 + count(case when logged.event = 'reopened' then 1 end)
                then readings.cutoff_at
        end as known_by
    from logged
    inner join readings on logged.source_number = readings.source_number and readings.is_last
    group by
        logged.work_id, logged.namespace, logged.source_number,
        readings.has_acceptances, readings.is_cutoff_typed, readings.cutoff_at
),

events as (
    select
        logged.*,
        stories.accepted_at,
        case when logged.occurred_at > stories.known_by then stories.known_by else logged.occurred_at end as known_from
    from logged
    inner join stories on {{ workaudit.same_id('logged', 'stories') }}
    -- A producer that uses an id again and again says so each time, the first included.
    where not coalesce(logged.event = 'reopened' and logged.occurred_at <= stories.accepted_at, false)
),

news as (
    select distinct
        events.source_number, events.namespace, events.work_id, readings.cutoff_at, readings.clock_skew, readings.lease
    from events
    inner join readings
        on
            events.source_number = readings.source_number
            and coalesce(events.known_from <= readings.cutoff_at, readings.is_last)
            and coalesce(events.known_from > readings.previous_cutoff_at, true)
),

known as (
    select
        events.*,
        news.cutoff_at as known_at,
        news.clock_skew,
        news.lease,
        {{ workaudit.as_whole_number('events.attempt_id') }} as attempt_number,
        max(case when events.event = 'reopened' then events.occurred_at end) {{ of_cutoff }} as reopened_at,
        min(case when events.event in ({{ endings }}) then events.occurred_at end) {{ of_cutoff }} as first_ended_at,
        max(case when events.event = 'abandoned' then events.occurred_at end) {{ of_cutoff }} as abandoned_at,
        max(case when events.event in ('enqueued', 'retried', 'started') then events.occurred_at end) {{ of_cutoff }}
            as tried_at
    from events
    inner join news on {{ workaudit.same_id('events', 'news') }} and coalesce(events.known_from <= news.cutoff_at, true)
),

cast_in_roles as (
    select
        *,
        case
            when event is null or occurred_at is null or work_id = '' then 'flawed'
            when event in ('enqueued', 'retried', 'reopened', 'stalled') then 'entry'
            when event = 'started' then 'run'
            when event in ('accepted', 'heartbeat', 'paused', 'absent', 'events_dropped') then event
            when event not in ({{ endings }}) then 'unknown'
            -- `finished` after a lost worker, with no new try, only closes the record.
            when may_be_vague and occurred_at >= abandoned_at and coalesce(tried_at <= abandoned_at, true)
                then 'closing'
            -- Only what has ended can be reopened, whatever the clocks say.
            when
                occurred_at <= reopened_at
                or (occurred_at = first_ended_at and {{ between('reopened_at', 'occurred_at') }} <= clock_skew)
                then 'withdrawn'
            when event in ({{ final }}) then 'completion'
            else 'ending'
        end as role,
        event in ({{ endings }}, 'paused') as ends_attempt
    from known
),

dated as (
    select
        *,
        max(occurred_at) over (partition by {{ id }}, known_at, role) as last_in_role_at
    from cast_in_roles
)

-- Clocks cannot order events that are close together. Attempt numbers can.
select
    *,
    row_number() over (
        partition by {{ id }}, known_at, role
        order by
            case when {{ between('occurred_at', 'last_in_role_at') }} <= clock_skew then attempt_number end
                desc nulls last,
            occurred_at desc nulls last,
            event asc nulls last,
            attempt_id desc nulls last,
            worker_id desc nulls last
    ) as recency
from dated
