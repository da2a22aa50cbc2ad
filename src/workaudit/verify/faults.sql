-- Runs on the workbench, over this check's completed ids, deliverables and failures.
with

faults as (
    select completed.*, cast(null as bigint) as failure
    from completed
    anti join owed_deliverables using (namespace, work_id)
    union all
    select distinct completed.*, failed_rows.failure
    from failed_rows
    inner join owed_deliverables on failed_rows.ordinal = owed_deliverables.__ordinal
    inner join completed using (namespace, work_id)
    union all
    select distinct completed.* replace (null as work_id), failures.failure
    from failures, completed
    where failures.is_about_whole
)

select
    faults.source,
    faults.snapshot_id,
    faults.namespace,
    faults.work_id,
    if(failure is null, 'no_deliverable', 'failed_expectation') as fault,
    failures.expectation,
    failures.column_name,
    failures.description,
    {stamp}
from faults
left join failures using (failure)
