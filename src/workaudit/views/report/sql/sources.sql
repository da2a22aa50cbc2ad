-- Each source's status, beside the counts of the snapshot that speaks for it.
select
    sources.*,
    snapshots.is_coherent,
    snapshots.totals_balance,
    snapshots.accepted_rows,
    snapshots.skew_seconds,
    snapshots.max_skew_seconds,
    snapshots.note,
    snapshots.attention_count,
    {counts}
from {workaudit__source_status} as sources
inner join {workaudit__snapshots} as snapshots
    on
        sources.source = snapshots.source
        and sources.snapshot_id = snapshots.snapshot_id
        and sources.cutoff_at is not distinct from snapshots.cutoff_at
