{#
    A query: one row for each incident, of work or of effects, with its state and how it closed.

    `changes` has an id's versions in the order of `revision`, each with the number of its `incident`. One that has a
    `resolution` closes the incident, and the last one before it says what the incident was. So does a `resolved_at`.
    `maxima` names further values to take from any of an incident's changes.
#}
{% macro incidents_of(changes, maxima={}) -%}
    {%- set maxima = dict(
        maxima,
        last_revision='case when resolution is null then revision end',
        ended_on='case when resolution is not null then changed_at end',
        ended_as='resolution',
    ) -%}
    select
        *,
        coalesce(resolved_at, ended_on) as closed_at,
        case when resolved_at is not null then 'resolved' else ended_as end as closed_as,
        cast(case
            when coalesce(resolved_at, ended_on) is not null then 'closed'
            when is_acknowledged then 'acknowledged'
            when confirmed_at is null then 'pending'
            else 'open'
        end as {{ workaudit.sql_type('text') }}) as state
    from (
        select
            *
            {%- for name, value in maxima.items() %},
            max({{ value }}) over (partition by source, namespace, work_id, incident) as {{ name }}
            {%- endfor %}
        from {{ changes }}
    ) as versions
    where revision = last_revision
{%- endmacro %}
