-- Runs on the workbench: ids with no deliverable that a spare row names in another spelling or namespace.
select count(*)
from new_faults
where
    fault = 'no_deliverable'
    and lower(regexp_replace(work_id, '[.]0+$', '')) in (
        select lower(regexp_replace(spare.work_id, '[.]0+$', ''))
        from {deliverables} as spare
        anti join completed using (namespace, work_id)
    )
