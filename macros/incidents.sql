{#
    Which decisions hold for a finding, of work or of effects. It joins at most one row of `decisions` as
    `acknowledgements`, and one as `resolutions`. Both sides have `verdict` and the columns that `id` lists.

    Of the acknowledgements of its verdict, the longest holds. Of the resolutions, the last that was made while the
    finding stood does, which is from `since` to `until`.
#}
{% macro join_decisions(finding, decisions, id, since, until) -%}
    left join (
        select
            *,
            row_number() over (partition by {{ id }}, verdict order by expires_at desc, acknowledged_by asc) as precedence
        from {{ decisions }}
        where resolved_at is null
    ) as acknowledgements
        on
            {% for name in id.split(', ') %}{{ finding }}.{{ name }} = acknowledgements.{{ name }} and {% endfor -%}
            {{ finding }}.verdict = acknowledgements.verdict and acknowledgements.precedence = 1
    left join (
        select
            *,
            {{ workaudit.fault_of('verdict') }} as fault,
            lead(resolved_through) over (
                partition by {{ id }}, {{ workaudit.fault_of('verdict') }} order by resolved_through asc, resolved_at desc
            ) as next_through
        from {{ decisions }}
        where resolved_at is not null
    ) as resolutions
        on
            {% for name in id.split(', ') %}{{ finding }}.{{ name }} = resolutions.{{ name }} and {% endfor -%}
            {{ workaudit.fault_of(finding ~ '.verdict') }} = resolutions.fault
            and {{ since }} <= resolutions.resolved_through and coalesce({{ until }} > resolutions.resolved_through, true)
            and coalesce({{ until }} <= resolutions.next_through, resolutions.next_through is null)
{%- endmacro %}


{# What a resolution is of. Lost work stays resolved as its evidence decays. #}
{% macro fault_of(verdict) -%}
    case when {{ verdict }} in ('MISSING', 'EXPIRED_LEASE', 'UNVERIFIABLE') then 'lost' else {{ verdict }} end
{%- endmacro %}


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
