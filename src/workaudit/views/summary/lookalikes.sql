-- Missing ids and phantoms that are probably one id, spelled two ways.
with

suspects as (
    select source, snapshot_id, cutoff_at, verdict, namespace, work_id, {plain_id} as plain_id
    from {workaudit__findings}
    where {condition}
),

-- One phantom for each spelling, or ids that repeat in every namespace would pair with each other.
phantoms as (
    select
        *,
        row_number() over (partition by source, snapshot_id, cutoff_at, plain_id order by namespace, work_id) as ordinal
    from suspects
    where verdict = 'PHANTOM'
)

select
    source,
    snapshot_id,
    cutoff_at,
    case
        when missing.work_id = phantoms.work_id then 'namespace'
        when lower(missing.work_id) = lower(phantoms.work_id) then 'letter case'
        else 'a trailing .0'
    end as difference,
    count(*) as missing_ids
from suspects as missing
inner join phantoms using (source, snapshot_id, cutoff_at, plain_id)
where missing.verdict = 'MISSING' and phantoms.ordinal = 1
group by 1, 2, 3, 4
order by difference
