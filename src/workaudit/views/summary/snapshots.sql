-- The snapshots that decide each source that the last run answers for, and how many older ones it found fault with.
select *
from (
    select
        snapshots.*,
        this_read.source is not null as is_in_evidence,
        coalesce(this_read.left_out_count, 0) as left_out_count,
        count(case when not snapshots.decides then 1 end) over () as older_with_findings
    from {workaudit__snapshots} as snapshots
    left join {workaudit__last_run} as this_read
        on
            snapshots.source = this_read.source
            and snapshots.snapshot_id = this_read.snapshot_id
            and snapshots.cutoff_at is not distinct from this_read.cutoff_at
    where
        snapshots.source in ({sources})
        and (snapshots.decides or (this_read.cutoff_at is not null and snapshots.verdict <> 'CONSERVED'))
) as listed
where decides
