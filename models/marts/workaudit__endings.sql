with

snapshots as (
    select revisions.source, revisions.revision, revisions.snapshot_id, revisions.cutoff_at
    from {{ workaudit.live() }} as revisions
    inner join {{ workaudit.standing() }} as standing
        on
            revisions.source = standing.source and revisions.snapshot_id = standing.snapshot_id
            and revisions.cutoff_at = standing.cutoff_at
)

select {{ workaudit.small('snapshots') }}
    snapshots.source,
    snapshots.snapshot_id,
    snapshots.cutoff_at,
    endings.namespace,
    endings.work_id,
    endings.outcome,
    endings.task,
    endings.accepted_at,
    endings.ended_at,
    endings.labels
from {{ ref('workaudit', 'hist_workaudit__endings') }} as endings
inner join snapshots on endings.revision = snapshots.revision
