{{ config(
    enabled=workaudit.audits_effects(), tags='workaudit_effects', materialized='table', contract={'enforced': true}
) }}
{% set tools = workaudit.write_tools() %}
{% set no_text = workaudit.null_as('text') %}

with

calls as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__calls')) }}
),

named as (
    select {{ no_text }} as tool_name, {{ no_text }} as identifying_fields
    where false
    {% for name, tool in tools.items() %}
        union all
        select {{ workaudit.literal(name) }}, {{ workaudit.literal(tool.key | join(', ')) }}
    {% endfor %}
),

tallied as (
    select
        tool_name,
        ', ' || absent_fields || ',' as absent,
        count(*) as call_count,
        count(case when from_guard then 1 end) as guarded_count,
        count(case when is_write and problem is null then 1 end) as judged_count,
        count(case when is_write then 1 end) as write_count,
        min(started_at) as first_started_at,
        max(started_at) as last_started_at
    from calls
    group by tool_name, absent_fields
)

select
    coalesce(tallied.tool_name, named.tool_name) as tool_name,
    case
        when named.identifying_fields is not null then 'fields'
        when sum(tallied.write_count) > 0 then 'key'
    end as judged_by,
    named.identifying_fields,
    nullif(concat_ws(
        ', ',
        {% for name, tool in tools.items() %}
            {% for field in tool.fields %}
                case
                    when
                        max(named.tool_name) = {{ workaudit.literal(name) }}
                        and min(position({{ workaudit.literal(', ' ~ field ~ ',') }} in tallied.absent)) > 0
                        then {{ workaudit.literal(field) }}
                end,
            {% endfor %}
        {% endfor %}
        {{ no_text }}
    ), '') as fields_never_seen,
    {% for count in ['call_count', 'judged_count', 'guarded_count'] %}
        cast(coalesce(sum(tallied.{{ count }}), 0) as bigint) as {{ count }},
    {% endfor %}
    min(tallied.first_started_at) as first_started_at,
    max(tallied.last_started_at) as last_started_at,
    current_timestamp as audited_at
from tallied
full join named on tallied.tool_name = named.tool_name
group by coalesce(tallied.tool_name, named.tool_name), named.identifying_fields
