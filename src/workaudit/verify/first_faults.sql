-- Runs on the workbench: each kind of fault, with how many ids have it and the first few.
select
    fault,
    expectation,
    column_name,
    description,
    count(work_id) as id_count,
    coalesce(min_by(
        { 'source': source, 'namespace': namespace, 'work_id': work_id },
        (source, namespace, length(work_id), work_id),
        {limit}
    ) filter (work_id is not null), []) as ids
from new_faults
group by all
order by fault desc, id_count desc, expectation, column_name
