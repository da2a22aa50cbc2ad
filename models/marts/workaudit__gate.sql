-- What fails this run, and what only warns. The tests read nothing else, and nothing reads this, so a
-- failing test skips no table. It waits for the other public tables, for the sake of --fail-fast.
-- depends_on: {{ ref('workaudit', 'workaudit__incidents') }}
{{ config(materialized='table', sql_header=workaudit.without_compiling()) }}
{% set no_text = workaudit.null_as('text') %}

with

last_run as (
    select * from {{ ref('workaudit', 'workaudit__last_run') }}
),

sources as (
    select distinct source from last_run
),

statuses as (
    select * from {{ ref('workaudit', 'workaudit__source_status') }}
),

-- The snapshots whose findings stand, as this run judged them.
last_coherent as (
    select timeline.source, timeline.source_number, timeline.snapshot_id, timeline.place
    from {{ ref('workaudit', 'int_workaudit__timeline') }} as timeline
    inner join {{ workaudit.standing() }} as standing on timeline.revision = standing.revision
    where standing.is_last_coherent
),

ids as (
    select {{ workaudit.small('last_coherent') }}
        last_coherent.source, last_coherent.snapshot_id, ids.verdict, ids.reason, ids.is_confirmed,
        ids.detail, ids.work_id
    from (
        select
            source_number, place, verdict, coalesce(attention, reason) as reason,
            is_finding and confirmed_at is not null as is_confirmed,
            detail, work_id
        from {{ ref('workaudit', 'int_workaudit__judged') }}
        where
            case
                when is_finding then not is_acknowledged
                else attention is not null and (is_owed or case when is_log then is_new_ending else has_rows end)
            end
        union all
        select source_number, last_place, 'CONSERVED', outcome, false, {{ no_text }}, work_id
        from {{ ref('workaudit', 'int_workaudit__ids') }}
        where is_simple and outcome in ({{ workaudit.outcomes_that_are('needs_attention') }})
    ) as ids
    inner join last_coherent on ids.source_number = last_coherent.source_number and ids.place = last_coherent.place
),

ranked as (
    select
        *,
        row_number() over (
            partition by source, snapshot_id, verdict, reason, is_confirmed order by length(work_id), work_id
        ) as place
    from ids
),

raised as (
    select
        source,
        snapshot_id,
        verdict,
        reason,
        min(detail) as detail,
        count(*) as occurrences,
        is_confirmed as objects,
        {{ workaudit.first_few('work_id', 5) }} as first_ids
    from ranked
    group by source, snapshot_id, verdict, reason, is_confirmed

    union all
    select source, snapshot_id, 'UNVERIFIABLE', reason, detail, occurrences, true, null
    from {{ workaudit.doubts() }} as doubts

    union all
    select source, null, 'UNVERIFIABLE', 'too_old', null, 1, true, null from sources

    -- However the models were selected, a failing source fails the run.
    union all
    select
        statuses.source, statuses.snapshot_id, statuses.verdict, statuses.reason,
        null, statuses.open_incidents, true, null
    from statuses
    where
        statuses.open_incidents > 0 and statuses.source not in (
            select ids.source from ids
            where ids.is_confirmed
        )
),

-- A source that this run did not commit, or a run with nothing to audit, is no pass.
of_the_run as (
    select source, snapshot_id, 'not_recorded' as reason from last_run
    where not is_recorded
    union all
    select {{ no_text }}, {{ no_text }}, 'no_snapshot'
    from {{ workaudit.one_row() }}
    where (select count(last_run.snapshot_id) from last_run) = 0
),

gate as (
    select
        raised.source,
        case when raised.reason = 'too_old' then statuses.snapshot_id else raised.snapshot_id end as snapshot_id,
        raised.verdict,
        raised.reason,
        raised.occurrences,
        raised.objects and statuses.status in ('failing', 'unverifiable', 'stale') as fails_job,
        raised.detail,
        raised.first_ids
    from raised
    inner join sources on raised.source = sources.source
    inner join statuses on raised.source = statuses.source
    where raised.reason <> 'too_old' or statuses.is_stale
    union all
    select source, snapshot_id, 'UNVERIFIABLE', reason, 1, true, null, null from of_the_run
)

select
    source,
    snapshot_id,
    verdict,
    reason,
    cast(occurrences as bigint) as occurrences,
    fails_job,
    {{ workaudit.next_step('verdict', 'reason') }} as next_step,
    detail,
    first_ids
from gate
