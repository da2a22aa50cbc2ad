-- The first ids that need each kind of attention. Only the last run's are kept by name.
select *
from (
    select
        source,
        namespace,
        work_id,
        attention,
        row_number() over (partition by source, attention order by namespace, length(work_id), work_id) as ordinal,
        count(*) over (partition by source, attention) as total
    from {workaudit__verdicts}
    inner join (
        select source, snapshot_id from {workaudit__snapshots}
        where is_newest and attention_count > 0
    ) as newest using (source, snapshot_id)
    where attention is not null
) as ranked
where ordinal <= {limit}
order by attention, ordinal
