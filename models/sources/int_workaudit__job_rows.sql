-- The ledger rows that stand for each row of a status table, and of its table of promises. One statement reads both.
{{ config(enabled=workaudit.has_sources('jobs')) }}
{% set between = workaudit.seconds_between %}
{% set of_id = 'over (partition by work_id, namespace, snapshot_id)' %}

with

versions as (
    select {{ workaudit.small('readings') }}
        jobs.*,
        {% for column in ['snapshot_id', 'cutoff_at', 'is_growing', 'has_promises', 'late', 'lease'] %}
            readings.{{ column }},
        {% endfor %}
        coalesce(jobs.accepted_at, jobs.started_at, jobs.ended_at, jobs.updated_at) as created_at,
        {{ workaudit.greatest('jobs.updated_at', 'jobs.heartbeat_at', 'jobs.started_at', 'jobs.accepted_at') }} as heard_at,
        case
            when jobs.is_promise then null
            when not jobs.is_deleted or jobs.status not in ('queued', 'leased') then jobs.status
            else coalesce(jobs.status_if_deleted, 'gone')
        end as last_status
    from {{ ref('workaudit', 'stg_workaudit__jobs') }} as jobs
    inner join {{ workaudit.whole(ref('workaudit', 'int_workaudit__readings')) }} as readings
        on
            jobs.source_number = readings.source_number
            and coalesce(jobs.valid_from <= readings.cutoff_at, true)
            and coalesce(jobs.valid_to > readings.cutoff_at, true)
    where readings.flaw is null and readings.cutoff_at is not null
),

dated as (
    select
        *,
        case when last_status in ('queued', 'leased', 'gone') then heard_at else coalesce(ended_at, heard_at) end as changed_at,
        max(case when is_promise then 1 else 0 end) {{ of_id }} = 1 as is_promised,
        min(case when is_promise then created_at end) {{ of_id }} as promised_at,
        max(case when not is_promise then 1 else 0 end) {{ of_id }} = 1 as has_job,
        max(case when not is_promise then coalesce(started_at, created_at) end) {{ of_id }} as last_attempt_at,
        min(case when last_status in ({{ workaudit.outcomes_that_are('final') }}) then coalesce(ended_at, heard_at) end)
            {{ of_id }} as completed_at,
        max(case when last_status = 'ignored' then 1 else 0 end) {{ of_id }} = 1 as is_ignored
    from versions
),

-- A row that changed after the cutoff was alive at it, and a promise may be a moment ahead of its job.
placed as (
    select
        *,
        case
            when is_promise
                then case
                        when not has_job and not is_deleted and {{ between('created_at', 'cutoff_at') }} <= late then 'alive'
                    end
            when created_at > cutoff_at or changed_at > cutoff_at then 'alive'
            when last_status in ('queued', 'leased', 'gone') then last_status
            when
                last_status not in ({{ workaudit.outcomes_that_are('final') }})
                and coalesce(started_at, created_at) < last_attempt_at
                then 'retried'
            else 'ended'
        end as state
    from dated
    where
        not is_ignored
        and coalesce(coalesce(promised_at, created_at) <= cutoff_at, true)
        and not coalesce(
            has_promises and is_growing and not is_promised and {{ between('created_at', 'cutoff_at') }} < late, false
        )
)

{{ workaudit.ledger_row('accepted', happened_at='created_at', acknowledged='not (is_promise and is_deleted)') }} from placed
where is_promise = has_promises

union all
{{ workaudit.ledger_row(
    'queued',
    happened_at="case when state = 'queued' then changed_at end",
    attempt_id='attempt_id',
    available_at="case when state = 'queued' then available_at end",
) }} from placed
where state in ('queued', 'alive')

-- Work that ran again after it completed is a duplicate, however long ago its worker fell silent.
union all
{{ workaudit.ledger_row(
    'leased',
    happened_at='coalesce(started_at, heard_at)',
    attempt_id='attempt_id',
    worker_id='worker_id',
    lease_expires_at='case when completed_at < coalesce(started_at, case when created_at = last_attempt_at then heard_at end)'
        ~ ' then ' ~ workaudit.far_future()
        ~ ' else coalesce(lease_expires_at, ' ~ workaudit.seconds_after('heard_at', 'lease') ~ ') end',
) }} from placed
where state = 'leased'

union all
{{ workaudit.ledger_row(
    'terminal', happened_at='changed_at', outcome='last_status', attempt_id='attempt_id', authorized_by='authorized_by'
) }} from placed
where state = 'ended'
