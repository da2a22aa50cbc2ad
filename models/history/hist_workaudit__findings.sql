with

timeline as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__timeline')) }}
),

stored as (
    select {{ workaudit.small('timeline') }}
        timeline.*,
        findings.namespace,
        findings.work_id,
        findings.verdict,
        findings.reason,
        findings.first_seen_at
    from {{ workaudit.stored('findings') }} as findings
    inner join timeline
        on
            findings.audit_id = timeline.stored_audit_id
            and findings.source = timeline.source
            and findings.snapshot_id = timeline.snapshot_id
    where findings.audit_id >= (select min(oldest.stored_audit_id) from timeline as oldest)
),

appearances as (
    select {{ workaudit.small('timeline') }}
        timeline.source_number,
        timeline.place,
        timeline.is_alone,
        timeline.cutoff_at,
        ids.namespace,
        ids.work_id,
        ids.verdict,
        ids.reason
    from {{ ref('workaudit', 'int_workaudit__placed') }} as ids
    inner join timeline on ids.audit_id = timeline.audit_id and ids.cut_number = timeline.cut_number
    where ids.is_finding
    union all
    select source_number, place, is_alone, cutoff_at, namespace, work_id, verdict, reason
    from stored
    where part = 'restated'
),

-- Along an unbroken run of snapshots, place and row number rise together.
numbered as (
    select
        *,
        place - row_number() over (partition by source_number, namespace, work_id order by place) as run
    from appearances
    where not is_alone
),

runs as (
    select
        place,
        namespace,
        work_id,
        verdict,
        reason,
        min(place) over (partition by source_number, namespace, work_id, run) as first_place,
        min(cutoff_at) over (partition by source_number, namespace, work_id, run) as first_cutoff_at
    from numbered
    -- Most runs add one snapshot to a source, and need not sort an outage's findings.
    union all
    select place, namespace, work_id, verdict, reason, place as first_place, cutoff_at as first_cutoff_at
    from appearances
    where is_alone
),

-- A run that begins just after the previous snapshot may continue one that was stored there.
dated as (
    select
        runs.*,
        coalesce(previous.first_seen_at, runs.first_cutoff_at) as first_seen_at
    from runs
    left join stored as previous
        on
            previous.part = 'previous'
            and runs.first_place = previous.next_place
            and runs.namespace = previous.namespace
            and runs.work_id = previous.work_id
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
