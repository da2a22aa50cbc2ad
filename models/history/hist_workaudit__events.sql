-- The events of each id of a log, so that the log may rotate. A completion stands for those up to its `heard_at`.
{{ config(enabled=workaudit.has_sources('events')) }}

with

logs as (
    select * from ({{ workaudit.judged_readings() }}) as readings
    where is_last and is_log
),

events as (
    select * from {{ ref('workaudit', 'int_workaudit__log_events') }}
),

completed as (
    select judged.source_number, judged.namespace, judged.work_id
    from {{ ref('workaudit', 'int_workaudit__judged') }} as judged
    inner join logs on judged.revision = logs.revision
    inner join events on {{ workaudit.same_id('judged', 'events') }}
    where judged.is_settled and judged.outcome in ({{ workaudit.outcomes_that_are('final') }})
    group by judged.work_id, judged.namespace, judged.source_number
    having max(events.occurred_at) <= max(judged.heard_at)
),

workers as (
    select distinct source_number, worker_id from events
    where not is_of_worker
),

kept as (
    select {{ workaudit.small('logs') }}
        {{ workaudit.select_list(
            workaudit.history_columns('events'), {'revision': 'logs.revision', 'labels': 'events.all_labels'}, 'events'
        ) }}
    from events
    inner join logs on events.source_number = logs.source_number
    left join completed on {{ workaudit.same_id('events', 'completed') }}
    left join workers on events.source_number = workers.source_number and events.worker_id = workers.worker_id
    where case
        -- A dead worker is remembered for a day, and for as long as an event names it.
        when events.is_of_worker
            then workers.worker_id is not null
                or {{ workaudit.seconds_between('events.occurred_at', 'logs.cutoff_at') }} < 86400
        else events.work_id <> '' and not events.is_kept and completed.work_id is null
    end
)

select * from kept
{{ workaudit.unless_stored('events') }}
