-- The newest snapshot of each source in the last audit, with the reason if it is not coherent.
select snapshots.source, snapshots.snapshot_id, case when not snapshots.is_coherent then snapshots.reason end as reason
from {workaudit__last_run} as last_run
inner join {workaudit__snapshots} as snapshots
    on
        last_run.source = snapshots.source
        and last_run.snapshot_id = snapshots.snapshot_id
        and last_run.cutoff_at is not distinct from snapshots.cutoff_at
where last_run.is_newest
order by snapshots.source, snapshots.snapshot_id
