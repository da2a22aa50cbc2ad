-- The first findings of each verdict, among those that meet the condition.
select *
from (
    select *, row_number() over (partition by source, snapshot_id, cutoff_at, verdict order by {order}) as ordinal
    from (select * from {workaudit__findings} where {condition} {shortlist}) as listed
) as ranked
where ordinal <= {limit}
order by ordinal
