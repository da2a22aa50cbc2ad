-- Each row of a status table, and of its promises and endings, with its state at each cutoff. One statement reads all.
{{ config(enabled=workaudit.has_sources('jobs')) }}
{% set between = workaudit.seconds_between %}
{% set of_id = 'over (partition by work_id, namespace, source_number, place)' %}
{% set open, final = "'queued', 'paused', 'leased'", workaudit.outcomes_that_are('final') %}

with

versions as (
    select {{ workaudit.small('readings') }}
        jobs.*,
        {% for column in ['place', 'cutoff_at', 'is_growing', 'has_promises', 'late', 'lease'] %}
            readings.{{ column }},
        {% endfor %}
        coalesce(jobs.accepted_at, jobs.started_at, jobs.ended_at, jobs.updated_at) as created_at,
        {{ workaudit.greatest('jobs.updated_at', 'jobs.heartbeat_at', 'jobs.started_at', 'jobs.accepted_at') }}
            as heard_at,
        case
            when not jobs.is_deleted or jobs.status not in ({{ open }}) then jobs.status
            when jobs.role = 'job' then coalesce(jobs.status_if_deleted, 'gone')
        end as last_status
    from {{ ref('workaudit', 'stg_workaudit__jobs') }} as jobs
    inner join ({{ workaudit.judged_readings() }}) as readings
        on
            jobs.source_number = readings.source_number
            and coalesce(jobs.valid_from <= readings.cutoff_at, true)
            and coalesce(jobs.valid_to > readings.cutoff_at, true)
    where jobs.role <> 'ending' or (not jobs.is_deleted and jobs.ended_at <= readings.cutoff_at)
),

dated as (
    select
        *,
        case when last_status in ({{ open }}, 'gone') then heard_at else coalesce(ended_at, heard_at) end as changed_at,
        {{ workaudit.any_row("role = 'promise'", of_id) }} as is_promised,
        min(case when role = 'promise' then created_at end) {{ of_id }} as promised_at,
        {{ workaudit.any_row("role = 'job'", of_id) }} as has_job,
        max(case when role = 'job' then coalesce(started_at, created_at) end) {{ of_id }} as last_attempt_at,
        min(case when role = 'job' and last_status in ({{ final }}) then coalesce(ended_at, heard_at) end) {{ of_id }}
            as completed_at,
        min(case when role = 'ending' then ended_at end) {{ of_id }} as ended_elsewhere_at,
        min(case when role = 'ending' and last_status in ({{ final }}) then ended_at end) {{ of_id }}
            as completed_elsewhere_at,
        {{ workaudit.any_row("last_status = 'ignored'", of_id) }} as is_ignored
    from versions
),

-- The first completion ends the work. Failing one, the first row in a table of endings does.
decided as (
    select
        *,
        case
            when completed_at <= cutoff_at and coalesce(completed_at <= completed_elsewhere_at, true) then null
            else coalesce(completed_elsewhere_at, ended_elsewhere_at)
        end as ends_elsewhere_at
    from dated
),

-- A row that changed after the cutoff was alive at it, and a promise may be a moment ahead of its job.
placed as (
    select
        *,
        case
            when role = 'ending'
                then case when ended_at = ends_elsewhere_at and (is_promised or has_job) then 'ended' end
            when ends_elsewhere_at is not null then null
            when role = 'promise'
                then case
                        when not has_job and not is_deleted and {{ between('created_at', 'cutoff_at') }} <= late
                            then 'alive'
                    end
            when created_at > cutoff_at or changed_at > cutoff_at then 'alive'
            when last_status in ({{ open }}, 'gone') then last_status
            when last_status not in ({{ final }}) and coalesce(started_at, created_at) < last_attempt_at then 'retried'
            else 'ended'
        end as state,
        coalesce(lease_expires_at, {{ workaudit.seconds_after('heard_at', 'lease') }}) as held_until,
        -- Work that ran again after it completed is a duplicate, however long ago its worker fell silent.
        completed_at < coalesce(started_at, case when created_at = last_attempt_at then heard_at end) as is_second_run
    from decided
    where
        not is_ignored
        and coalesce(coalesce(promised_at, created_at) <= cutoff_at, true)
        and not coalesce(
            has_promises and is_growing and not is_promised and {{ between('created_at', 'cutoff_at') }} < late, false
        )
)

select
    source_number,
    place,
    namespace,
    work_id,
    {{ workaudit.descriptions() | join(', ') }},
    role = case when has_promises then 'promise' else 'job' end as is_acceptance,
    role = 'promise' and is_deleted as is_withdrawn,
    created_at,
    started_at,
    state,
    case state when 'alive' then null when 'leased' then coalesce(started_at, heard_at) else changed_at end as since,
    is_second_run or held_until > cutoff_at as is_held,
    held_until,
    last_status,
    role = 'job' and ended_at is not null as is_time_stated,
    attempt_id,
    worker_id,
    release,
    available_at,
    authorized_by
from placed
