with

timeline as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__timeline')) }}
),

appearances as (
    select {{ workaudit.small('timeline') }}
        timeline.source_number,
        timeline.place,
        ids.namespace,
        ids.work_id,
        cast(ids.verdict as {{ workaudit.sql_type('text') }}) as verdict,
        cast(ids.reason as {{ workaudit.sql_type('text') }}) as reason,
        timeline.cutoff_at as seen_since
    from {{ ref('workaudit', 'int_workaudit__disjoint_union') }} as ids
    inner join timeline on ids.audit_id = timeline.audit_id and ids.cut_number = timeline.cut_number
    where ids.is_finding
    union all
    select {{ workaudit.small('timeline') }}
        timeline.source_number,
        timeline.place,
        stored.namespace,
        stored.work_id,
        stored.verdict,
        stored.reason,
        case when timeline.part = 'previous' then stored.first_seen_at else timeline.cutoff_at end as seen_since
    from {{ workaudit.stored('findings') }} as stored
    inner join timeline
        on
            stored.audit_id = timeline.stored_audit_id
            and stored.source = timeline.source
            and stored.snapshot_id = timeline.snapshot_id
),

-- Along an unbroken run of snapshots, place and row number rise together.
runs as (
    select
        *,
        place - row_number() over (partition by source_number, namespace, work_id order by place) as run
    from appearances
),

dated as (
    select
        *,
        min(seen_since) over (partition by source_number, namespace, work_id, run) as first_seen_at
    from runs
),

-- An acknowledgement ends by the clock too, so that it cannot cover for a collector that has stopped.
acknowledged as (
    select distinct
        timeline.place,
        acknowledgements.namespace,
        acknowledgements.work_id,
        acknowledgements.verdict
    from {{ ref('workaudit', 'stg_workaudit__acknowledgements') }} as acknowledgements
    inner join timeline on coalesce(acknowledgements.source, timeline.source) = timeline.source
    where acknowledgements.expires_at > greatest(timeline.cutoff_at, current_timestamp)
)

select {{ workaudit.small('timeline') }}
    timeline.audit_id,
    timeline.source,
    timeline.snapshot_id,
    dated.namespace,
    dated.work_id,
    dated.verdict,
    dated.reason,
    dated.first_seen_at,
    timeline.max_skew_seconds = 0
    or dated.verdict = 'UNVERIFIABLE'
    or {{ workaudit.seconds_between('dated.first_seen_at', 'timeline.cutoff_at') }} > timeline.max_skew_seconds
        as is_confirmed,
    acknowledged.work_id is not null as is_acknowledged
from dated
inner join timeline on dated.place = timeline.place
left join acknowledged
    on
        dated.place = acknowledged.place
        and dated.namespace = acknowledged.namespace
        and dated.work_id = acknowledged.work_id
        and dated.verdict = acknowledged.verdict
where timeline.part <> 'previous'
