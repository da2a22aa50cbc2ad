-- The first evidence kept for some findings, in the order in which work moves.
select *
from (
    select
        kept.*,
        row_number() over (
            partition by source, snapshot_id, cutoff_at, namespace, work_id
            order by
                case ledger when 'accepted' then 1 when 'queued' then 2 when 'leased' then 3 else 4 end,
                happened_at,
                attempt_id
        ) as ordinal
    from {rows} as kept
    where {condition}
) as ranked
where ordinal <= {limit}
order by ordinal
