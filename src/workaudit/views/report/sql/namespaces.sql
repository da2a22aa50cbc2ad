-- The worst namespaces of each source.
select *
from (
    select
        state.*,
        row_number() over (
            partition by source
            order by open_count desc, pending_count + acknowledged_count desc, attention_count desc, namespace
        ) as ordinal,
        count(*) over (partition by source) as total
    from {workaudit__current_state} as state
    where namespace is not null
) as ranked
where ordinal <= {limit}
order by ordinal
