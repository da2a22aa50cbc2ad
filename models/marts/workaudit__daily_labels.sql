{{ config(enabled=workaudit.labels() | length > 0) }}

with

days as (
    {{ workaudit.days_of(workaudit.remembered_ids()) }}
    union all
    select {{ workaudit.history_columns('days') | join(', ') }} from {{ workaudit.stored('days') }} as forgotten
),

parts as (
    select
        source, labels, {{ workaudit.day_of('last_accepted_at') }} as accepted_on, accepted, ended, due, on_time,
        false as is_lost, false as is_duplicated, false as was_late
    from days
    union all
    select source, labels, accepted_on, 0, 0, 0, 0, is_lost, is_duplicated, was_late
    from {{ workaudit.troubled_ids() }} as troubled
    where accepted_at is not null
)

select
    source,
    label,
    value,
    accepted_on,
    {% for name in ['accepted', 'ended', 'due', 'on_time'] %}
        cast(sum({{ name }}) as bigint) as {{ name }},
    {% endfor %}
    count(case when is_lost then 1 end) as lost,
    count(case when is_duplicated then 1 end) as duplicated,
    count(case when was_late then 1 end) as missed_deadline
from ({{ workaudit.by_label('parts') }}) as labelled
where source in (select standing.source from {{ workaudit.standing() }} as standing)
group by source, label, value, accepted_on
