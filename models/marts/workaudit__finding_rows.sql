with

snapshots as (
    {{ workaudit.current_snapshots(workaudit.whole(ref('workaudit', 'hist_workaudit__snapshots'))) }}
),

kept as (
    select * from {{ workaudit.whole(ref('workaudit', 'hist_workaudit__rows')) }}
)

select
    kept.source,
    kept.snapshot_id,
    snapshots.cutoff_at,
    kept.namespace,
    kept.work_id,
    kept.ledger,
    kept.counted_as,
    kept.attempt_id,
    kept.happened_at,
    kept.available_at,
    kept.worker_id,
    kept.lease_expires_at,
    kept.outcome,
    kept.authorized_by,
    kept.reopened_at
from kept
inner join snapshots
    on
        kept.audit_id = snapshots.rows_audit_id
        and kept.source = snapshots.source
        and kept.snapshot_id = snapshots.snapshot_id
