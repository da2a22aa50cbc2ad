{% set seconds, count = workaudit.sql_type('seconds'), workaudit.sql_type('count') %}
{% set is_loss = "verdict in ('MISSING', 'EXPIRED_LEASE')" %}
{% set is_unmended = "coalesce(resolution, 'resolved') = 'resolved'" %}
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
),

incidents as (
    select
        source,
        namespace,
        work_id,
        count(case when {{ is_loss }} and {{ is_unmended }} then 1 end) > 0 as is_lost,
        count(case when {{ is_loss }} then 1 end) > 0 as was_lost,
        count(case when verdict = 'DUPLICATE_STATE' then 1 end) > 0 as is_duplicated,
        count(case when verdict = 'MISSED_DEADLINE' then 1 end) > 0 as was_late,
        count(case when verdict = 'UNVERIFIABLE' and {{ is_unmended }} then 1 end) > 0 as is_unverifiable,
        min(accepted_at) as accepted_at,
        min(confirmed_at) as detected_at,
        case when count(closed_at) = count(*) then max(closed_at) end as closed_at
    from {{ ref('workaudit', 'workaudit__incidents') }}
    where confirmed_at is not null
    group by work_id, namespace, source
),

dated as (
    select
        incidents.*,
        coalesce(ids.task, '') as task,
        {{ workaudit.day_of(workaudit.dated('ids.accepted_at')) }} as accepted_on,
        {{ workaudit.seconds_between(workaudit.dated('incidents.accepted_at'), 'incidents.detected_at') }}
            as seconds_to_detect,
        {{ workaudit.seconds_between('incidents.detected_at', 'incidents.closed_at') }} as seconds_to_resolve
    from {{ workaudit.remembered_ids() }} as ids
    inner join incidents on {{ workaudit.same_id('ids', 'incidents', 'source') }}
)

select
    days.source,
    days.namespace,
    nullif(days.task, '') as task,
    days.accepted_on,
    max(days.accepted) as accepted,
    max(days.ended) as ended,
    count(case when dated.is_lost then 1 end) as lost,
    count(case when dated.was_lost and not dated.is_lost then 1 end) as recovered,
    count(case when dated.is_duplicated then 1 end) as duplicated,
    count(case when dated.is_unverifiable then 1 end) as unverifiable,
    cast(
        cast(count(case when dated.is_lost then 1 end) as {{ workaudit.sql_type('fraction') }}) / max(days.accepted)
        as {{ workaudit.sql_type('rate') }}
    ) as loss_rate,
    count(dated.seconds_to_detect) as detected,
    cast(avg(dated.seconds_to_detect) as {{ seconds }}) as mean_seconds_to_detect,
    cast(max(dated.seconds_to_detect) as {{ seconds }}) as max_seconds_to_detect,
    count(dated.seconds_to_resolve) as resolved,
    cast(avg(dated.seconds_to_resolve) as {{ seconds }}) as mean_seconds_to_resolve,
    cast(max(dated.seconds_to_resolve) as {{ seconds }}) as max_seconds_to_resolve,
    count(case when dated.was_late then 1 end) as missed_deadline,
    max(days.due) as due,
    max(days.on_time) as on_time,
    cast(
        cast(max(days.seconds_to_end) as {{ workaudit.sql_type('fraction') }}) / nullif(max(days.timed), 0)
        as {{ seconds }}
    ) as mean_seconds_to_end,
    cast(max(days.max_seconds_to_end) as {{ seconds }}) as max_seconds_to_end
from days
left join dated
    on
        days.source = dated.source and days.namespace = dated.namespace and days.task = dated.task
        and coalesce(days.accepted_on, {{ no_day }}) = coalesce(dated.accepted_on, {{ no_day }})
where days.source in (select standing.source from {{ workaudit.standing() }} as standing)
group by days.source, days.namespace, days.task, days.accepted_on
