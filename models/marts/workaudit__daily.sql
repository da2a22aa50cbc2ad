{% set seconds, count = workaudit.sql_type('seconds'), workaudit.sql_type('count') %}
{% set no_day = "cast('1970-01-01' as date)" %}
{% set sums = ['accepted', 'ended', 'timed', 'seconds_to_end', 'due', 'on_time'] %}

with

-- A prune forgets only ids that had no confirmed incident, and leaves their counts.
days as (
    select
        source, namespace, coalesce(task, '') as task, {{ workaudit.day_of('last_accepted_at') }} as accepted_on,
        {% for name in sums %}
            cast(sum({{ name }}) as {{ count }}) as {{ name }},
        {% endfor %}
        max(max_seconds_to_end) as max_seconds_to_end
    from (
        {{ workaudit.days_of(workaudit.remembered_ids()) }}
        union all
        select {{ workaudit.history_columns('days') | join(', ') }} from {{ workaudit.stored('days') }} as forgotten
    ) as parts
    group by 1, 2, 3, 4
)

select
    days.source,
    days.namespace,
    nullif(days.task, '') as task,
    days.accepted_on,
    max(days.accepted) as accepted,
    max(days.ended) as ended,
    count(case when troubled.is_lost then 1 end) as lost,
    count(case when troubled.was_lost and not troubled.is_lost then 1 end) as recovered,
    count(case when troubled.is_duplicated then 1 end) as duplicated,
    count(case when troubled.is_unverifiable then 1 end) as unverifiable,
    cast(
        cast(count(case when troubled.is_lost then 1 end) as {{ workaudit.sql_type('fraction') }}) / max(days.accepted)
        as {{ workaudit.sql_type('rate') }}
    ) as loss_rate,
    count(troubled.seconds_to_detect) as detected,
    cast(avg(troubled.seconds_to_detect) as {{ seconds }}) as mean_seconds_to_detect,
    cast(max(troubled.seconds_to_detect) as {{ seconds }}) as max_seconds_to_detect,
    count(troubled.seconds_to_resolve) as resolved,
    cast(avg(troubled.seconds_to_resolve) as {{ seconds }}) as mean_seconds_to_resolve,
    cast(max(troubled.seconds_to_resolve) as {{ seconds }}) as max_seconds_to_resolve,
    count(case when troubled.was_late then 1 end) as missed_deadline,
    max(days.due) as due,
    max(days.on_time) as on_time,
    cast(
        cast(max(days.seconds_to_end) as {{ workaudit.sql_type('fraction') }}) / nullif(max(days.timed), 0)
        as {{ seconds }}
    ) as mean_seconds_to_end,
    cast(max(days.max_seconds_to_end) as {{ seconds }}) as max_seconds_to_end
from days
left join {{ workaudit.troubled_ids() }} as troubled
    on
        days.source = troubled.source and days.namespace = troubled.namespace
        and days.task = coalesce(troubled.task, '')
        and coalesce(days.accepted_on, {{ no_day }}) = coalesce(troubled.accepted_on, {{ no_day }})
where days.source in (select standing.source from {{ workaudit.standing() }} as standing)
group by days.source, days.namespace, days.task, days.accepted_on
