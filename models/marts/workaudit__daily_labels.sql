{{ config(enabled=workaudit.labels() | length > 0) }}

with

incidents as (
    select
        source,
        namespace,
        work_id,
        {{ workaudit.any_row(
            "verdict in ('MISSING', 'EXPIRED_LEASE') and coalesce(resolution, 'resolved') = 'resolved'"
        ) }} as is_lost,
        {{ workaudit.any_row("verdict = 'DUPLICATE_STATE'") }} as is_duplicated,
        {{ workaudit.any_row("verdict = 'MISSED_DEADLINE'") }} as was_late
    from {{ ref('workaudit', 'workaudit__incidents') }}
    where confirmed_at is not null
    group by work_id, namespace, source
),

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
    select
        ids.source, ids.labels, {{ workaudit.day_of(workaudit.dated('ids.accepted_at')) }}, 0, 0, 0, 0,
        incidents.is_lost, incidents.is_duplicated, incidents.was_late
    from {{ workaudit.remembered_ids() }} as ids
    inner join incidents on {{ workaudit.same_id('ids', 'incidents', 'source') }}
    where ids.accepted_at is not null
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
