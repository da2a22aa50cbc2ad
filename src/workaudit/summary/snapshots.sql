-- The newest snapshots in the evidence, and any other that fails the job.
select
    snapshots.*,
    cuts.snapshot_id is not null and cuts.is_newest as is_in_evidence
from {workaudit__snapshots} as snapshots
left join {int_workaudit__cuts} as cuts
    on snapshots.source = cuts.source and snapshots.snapshot_id = cuts.snapshot_id
left join (select distinct source, snapshot_id from {workaudit__gate}) as raised
    on snapshots.source = raised.source and snapshots.snapshot_id = raised.snapshot_id
where cuts.is_newest or raised.snapshot_id is not null
