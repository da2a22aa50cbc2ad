-- The ledger rows that stand for each row of a status table, and of its promises and endings. One statement reads all.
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

{{ workaudit.ledger_row(
    'accepted',
    "case when created_at is null then 'incomplete_row'
        when role = 'promise' and is_deleted then 'submission' else 'acceptance' end",
    happened_at='created_at',
) }}
from placed
where role = case when has_promises then 'promise' else 'job' end

union all
{{ workaudit.ledger_row(
    'queued',
    "case state when 'alive' then 'assumed_entry' when 'paused' then 'paused_entry' else 'queue_entry' end",
    happened_at="case when state <> 'alive' then changed_at end",
    attempt_id='attempt_id',
    available_at="case when state = 'queued' then available_at end",
) }}
from placed
where state in ('queued', 'paused', 'alive')

union all
{% set counted_as %}
    case
        when is_second_run or held_until > cutoff_at then 'valid_lease'
        when held_until is null then 'incomplete_row'
        else 'expired_lease'
    end
{% endset %}
{{ workaudit.ledger_row(
    'leased', counted_as, happened_at='coalesce(started_at, heard_at)', attempt_id='attempt_id', worker_id='worker_id',
    release='release', available_at='available_at', lease_expires_at='held_until',
) }}
from placed
where state = 'leased'

union all
{% set counted_as %}
    case
        when last_status is null or changed_at is null then 'incomplete_row'
        else {{ workaudit.outcome_counts_as('last_status', 'authorized_by') }}
    end
{% endset %}
{{ workaudit.ledger_row(
    'terminal', counted_as, happened_at='changed_at', outcome='last_status', attempt_id='attempt_id',
    worker_id='worker_id',
    release='release', authorized_by='authorized_by', is_time_stated="role = 'job' and ended_at is not null",
) }}
from placed
where state = 'ended'
