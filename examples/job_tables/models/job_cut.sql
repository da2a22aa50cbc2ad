-- One statement sees one state of the database. Models that run one after another would each see their own.
{{ config(materialized='table', file_format='parquet') }}

select
    'terminal' as ledger,
    job_id as work_id,
    attempt as attempt_id,
    recorded_at as happened_at,
    outcome,
    cancelled_by as actor,
    {{ workaudit.null_as('instant') }} as due_at
from {{ source('app', 'outcomes') }}

union all
select 'accepted', job_id, null, accepted_at, null, null, null from {{ source('app', 'acceptances') }}

union all
select 'queued', id, attempt, null, null, null, run_at from {{ source('app', 'jobs') }}
where locked_by is null

union all
select 'leased', id, attempt, null, null, locked_by, locked_until from {{ source('app', 'jobs') }}
where locked_by is not null

union all
select 'clock', null, null, current_timestamp, null, null, null
