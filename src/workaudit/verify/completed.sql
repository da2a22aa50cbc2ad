-- The ids that owe a deliverable. One that is also a finding still claims to be completed.
-- History also remembers ids from before the evidence begins, and those are not asked for.
select source, snapshot_id, namespace, work_id
from {workaudit__verdicts} as verdicts
inner join (
    select source as of_source, min(listed_since) as listed_since from {workaudit__snapshots} where decides group by source
) as listing on verdicts.source = listing.of_source
where bucket = 'terminal' and reason = {outcome} and accepted_at >= listed_since and {in_scope}
union all
select distinct source, snapshot_id, namespace, work_id
from {workaudit__finding_rows} as kept
where
    ledger = 'terminal' and counted_as = {outcome} and work_id is not null and {in_scope}
    and exists (
        select 1 from {workaudit__last_run} as newest
        where
            newest.is_newest and newest.source = kept.source and newest.snapshot_id = kept.snapshot_id
            and newest.cutoff_at = kept.cutoff_at
    )
