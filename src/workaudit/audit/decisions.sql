-- name: standing
-- This one runs in the warehouse. A person resolves what an audit has shown, and not what one is still to show.
select
    source,
    namespace,
    work_id,
    verdict,
    opened_at,
    case when state = 'acknowledged' and acknowledged_until > {now} then acknowledged_by end as holder,
    {seen_through} as resolved_through
from {table} as incidents
where closed_at is null

-- name: weighed
-- Each chosen incident, with what stands in the way of deciding on it. The last audit may not have seen the last word.
with

words as (
    select *, row_number() over (
        partition by source, namespace, work_id, verdict, resolved_at is null order by acknowledged_at desc
    ) = 1 as is_last
    from {recorded}
),

chosen as (
    select source, namespace, work_id, verdict, max(opened_at) as opened_at, bool_and(closed_at is not null) as was_closed
    from {chosen}
    group by all
),

weighed as (
    select
        chosen.*,
        standing.resolved_through,
        case
            when taken.work_id is null then standing.holder
            when taken.expires_at > now() then taken.acknowledged_by
        end as holder,
        case when resolved.resolved_through >= standing.resolved_through then resolved.acknowledged_by end as resolver,
        standing.work_id is null and not was_closed as is_over
    from chosen
    left join {standing} as standing using (source, namespace, work_id, verdict, opened_at)
    left join (from words where is_last and resolved_at is null) as taken using (source, namespace, work_id, verdict)
    left join (from words where is_last and resolved_at is not null) as resolved using (source, namespace, work_id, verdict)
)

select distinct
    source,
    namespace,
    work_id,
    verdict,
    resolved_through,
    holder,
    case
        when is_over then 'closed or changed in the meantime'
        when resolver is not null then 'already resolved by ' || resolver
        when not list_contains(list_transform({yielding}, lambda name: lower(trim(name))), lower(trim(holder)))
            then 'acknowledged by ' || holder
    end as obstacle
from weighed
