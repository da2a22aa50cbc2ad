-- Runs on the workbench. A row with no faults is how readers tell "checked and sound" from "never checked".
with

owed as (
    select source, snapshot_id, namespace, count(*) as completed_count
    from completed
    group by all
),

faulty as (
    select
        source,
        snapshot_id,
        namespace,
        count(work_id) filter (fault = 'no_deliverable') as absent_count,
        count(distinct work_id) filter (fault = 'failed_expectation') as failed_count
    from new_faults
    group by all
)

select
    owed.*,
    coalesce(faulty.absent_count, 0) as absent_count,
    coalesce(faulty.failed_count, 0) as failed_count,
    {stamp},
    cast({format_version} as bigint) as format_version
from owed
left join faulty using (source, snapshot_id, namespace)
