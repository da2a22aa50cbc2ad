-- The first ids with each kind of fault in their deliverables.
select *
from (
    select
        faults.*,
        row_number() over (
            partition by source, fault, expectation, column_name, description
            order by namespace, length(work_id), work_id
        ) as ordinal,
        count(work_id) over (partition by source, fault, expectation, column_name, description) as total
    from {workaudit__deliverable_faults} as faults
    where source in (select source from {workaudit__snapshots})
) as ranked
where ordinal <= {limit}
order by source, fault desc, total desc, expectation, ordinal
