-- The first rows of a table of the effects audit. The verdicts take turns.
select *
from (
    select
        effects.*,
        row_number() over (
            partition by verdict order by is_acknowledged, last_started_at desc, first_call_id
        ) as ordinal,
        count(*) over () as total
    from {table} as effects
) as ranked
where ordinal <= {limit}
order by is_acknowledged, verdict, ordinal
