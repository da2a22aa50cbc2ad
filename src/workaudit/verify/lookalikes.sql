-- Runs on the workbench: ids with no deliverable that a spare row names in another spelling or namespace.
select count(*)
from new_faults
where
    fault = 'no_deliverable'
    and {plain_id} in (
        select {plain_id}
        from {given} as spare
        anti join completed using (namespace, work_id)
    )
