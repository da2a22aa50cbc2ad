-- The coherent snapshots whose findings this run writes, in order. A late or corrected snapshot can
-- change how long a finding in a later one has lasted, so those are restated from their stored findings.
with

cuts as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }}
),

stored as (
    select
        snapshots.*,
        cuts.snapshot_id is not null as is_audited_again,
        case when cuts.incoherence is null then cuts.cutoff_at end as new_cutoff_at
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
        stored.*,
        changes.audit_id as new_audit_id,
        not stored.is_audited_again and stored.cutoff_at >= changes.earliest_cutoff_at as is_restated,
        -- Which one the findings continue from. A snapshot's own last audit can: first if its id came back
        -- with a later cutoff, and last if it is unchanged and those before it were pruned.
        case
            when stored.cutoff_at = changes.earliest_cutoff_at and stored.cutoff_at < stored.new_cutoff_at then 1
            when stored.cutoff_at < changes.earliest_cutoff_at then 2
            when stored.cutoff_at = changes.earliest_cutoff_at and stored.cutoff_at = stored.new_cutoff_at then 3
        end as preference
    from stored
    inner join changes on stored.source = changes.source
),

ranked as (
    select
        *,
        preference is not null and row_number() over (
            partition by source order by preference asc nulls last, cutoff_at desc, snapshot_id desc
        ) = 1 as is_previous
    from neighbours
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
        new_audit_id,
        source,
        snapshot_id,
        cutoff_at,
        max_skew_seconds,
        case when is_restated then 'restated' else 'previous' end as part,
        cast(null as integer) as cut_number,
        audit_id as stored_audit_id
    from ranked
    where is_restated or is_previous
),

placed as (
    select
        *,
        cast(dense_rank() over (order by source) as integer) as source_number,
        cast(row_number() over (order by source, part <> 'previous', cutoff_at, snapshot_id) as integer) as place,
        count(case when part <> 'previous' then 1 end) over (partition by source) = 1 as is_alone
    from involved
)

select
    *,
    lead(place) over (partition by source order by place) as next_place
from placed
