-- The coherent snapshots whose findings this run writes, in order. A late or corrected snapshot can
-- change how long a finding in a later one has lasted, so those are restated from their stored findings.
with

cuts as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }}
),

stored as (
    select
        snapshots.*,
        cuts.snapshot_id is not null as is_audited_again
    from ({{ workaudit.current_snapshots(workaudit.stored('snapshots')) }}) as snapshots
    left join cuts on snapshots.source = cuts.source and snapshots.snapshot_id = cuts.snapshot_id
    where snapshots.is_coherent
),

changes as (
    select
        source,
        max(audit_id) as audit_id,
        min(cutoff_at) as earliest_cutoff_at
    from (
        select source, audit_id, cutoff_at from cuts
        union all
        select source, audit_id, cutoff_at from stored
        where is_audited_again
    ) as changed
    group by source
),

neighbours as (
    select
        stored.source,
        stored.snapshot_id,
        stored.cutoff_at,
        stored.max_skew_seconds,
        stored.audit_id as stored_audit_id,
        changes.audit_id,
        stored.cutoff_at >= changes.earliest_cutoff_at as is_restated,
        lead(stored.cutoff_at) over (
            partition by stored.source order by stored.cutoff_at, stored.snapshot_id
        ) < changes.earliest_cutoff_at as is_settled
    from stored
    inner join changes on stored.source = changes.source
    where not stored.is_audited_again
),

involved as (
    select
        audit_id,
        source,
        snapshot_id,
        cutoff_at,
        max_skew_seconds,
        'audited' as part,
        cut_number,
        cast(null as bigint) as stored_audit_id
    from cuts
    where incoherence is null
    union all
    select
        audit_id,
        source,
        snapshot_id,
        cutoff_at,
        max_skew_seconds,
        case when is_restated then 'restated' else 'previous' end as part,
        cast(null as integer) as cut_number,
        stored_audit_id
    from neighbours
    where not coalesce(is_settled, false)
),

placed as (
    select
        *,
        cast(dense_rank() over (order by source) as integer) as source_number,
        cast(row_number() over (order by source, cutoff_at, snapshot_id) as integer) as place,
        count(case when part <> 'previous' then 1 end) over (partition by source) = 1 as is_alone
    from involved
)

select
    *,
    lead(place) over (partition by source order by place) as next_place
from placed
