-- Each source's last days of acceptance.
select *
from (
    select
        source,
        accepted_on,
        sum(accepted) as accepted,
        sum(lost) as lost,
        row_number() over (partition by source order by accepted_on desc) as ordinal
    from {workaudit__daily}
    where accepted_on is not null
    group by source, accepted_on
) as days
where ordinal <= {limit}
order by accepted_on
