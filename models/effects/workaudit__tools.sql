{{ config(enabled=workaudit.audits_effects(), contract={'enforced': true}) }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set calls = ref('workaudit', 'int_workaudit__calls') %}
{% set tools = workaudit.write_tools() %}
{% set id_name = '(^|[._])(id|number|no|ref|sku|email|to|recipient)$|[a-z]I[dD]$' %}
{% set unfit_name = '[.][0-9#]|,|request|idempot|trace|nonce|call_?id' %}
{% set no_text = workaudit.null_as('text') %}
{% set never_seen = [] %}
{% for name, tool in tools.items() %}
    {% for field in tool.fields %}
        {% do never_seen.append('case when max(named.tool_name) = ' ~ workaudit.literal(name)
            ~ ' and min(' ~ workaudit.place_of(workaudit.literal(', ' ~ field ~ ','), 'tallied.absent') ~ ') > 0'
            ~ ' then ' ~ workaudit.literal(field) ~ ' end') %}
    {% endfor %}
{% endfor %}

with

-- To suggest fields: some calls of each tool, while none is named or where a named field is absent.
samples as (
    select *, row_number() over (partition by tool_name order by call_id) as place
    from ({{ workaudit.staged_calls() }}) as staged
    where
        not from_guard and arguments is not null and tool_name <> ''
        {% if tools %}
            and tool_name in (
                select tool_name from {{ calls }}
                where problem = 'field_absent'
                group by tool_name
            )
        {% endif %}
),

opened as (
    select
        tool_name,
        count(*) over (partition by tool_name) as sampled,
        {{ workaudit.call_fields() }} as call_fields
    from samples
    where place <= 1000 and arguments <> 'unreadable'
),

sampled_fields as (
    select
        tool_name,
        sampled,
        {{ dbt.split_part('field', 'chr(31)', 1) | trim }} as field_name,
        {{ dbt.split_part('field', 'chr(31)', 2) | trim }} as stand_in
    from ({{ workaudit.each_field('tool_name, sampled', 'call_fields', 'opened') }}) as fields
),

-- Every call has them, and a retry would not change them. Those named like ids are best.
candidates as (
    select
        tool_name,
        field_name,
        {{ workaudit.matches('field_name', id_name) }} as is_id
    from sampled_fields
    where not {{ workaudit.matches('lower(field_name)', unfit_name) }}
    group by tool_name, field_name
    having
        count(*) = max(sampled)
        and not {{ workaudit.any_row(workaudit.matches('stand_in', '^(timestamp|free_text|other):|[*]$')) }}
),

suggestions as (
    select tool_name, {{ workaudit.first_few('field_name') }} as suggested_fields
    from (
        select
            *,
            row_number() over (partition by tool_name order by is_id desc, field_name asc) as place,
            {{ workaudit.any_row('is_id', 'over (partition by tool_name)') }} as has_ids
        from candidates
    ) as ranked
    where is_id or not has_ids
    group by tool_name
),

named as (
    select {{ no_text }} as tool_name, {{ no_text }} as identifying_fields
    from {{ workaudit.one_row() }}
    where false
    {% for name, tool in tools.items() %}
        union all
        select {{ workaudit.literal(name) }}, {{ workaudit.literal(tool.key | join(', ')) }}
    {% endfor %}
),

tallied as (
    select
        nullif(tool_name, '') as tool_name,
        ', ' || absent_fields || ',' as absent,
        count(*) as call_count,
        count(case when from_guard then 1 end) as guarded_count,
        count(case when is_write and problem is null then 1 end) as judged_count,
        count(case when problem is null and idempotency_key is not null then 1 end) as keyed_count,
        count(case when is_write then 1 end) as write_count,
        min(started_at) as first_started_at,
        max(started_at) as last_started_at
    from {{ calls }}
    where status is distinct from 'enclosing'
    group by tool_name, absent_fields
)

select
    coalesce(tallied.tool_name, named.tool_name) as tool_name,
    case
        when named.identifying_fields is not null then 'fields'
        when sum(tallied.write_count) > 0 then 'key'
    end as judged_by,
    named.identifying_fields,
    nullif({{ workaudit.joined(', ', never_seen) }}, '') as fields_never_seen,
    {% for count in ['call_count', 'judged_count', 'guarded_count'] %}
        cast(coalesce(sum(tallied.{{ count }}), 0) as bigint) as {{ count }},
    {% endfor %}
    min(tallied.first_started_at) as first_started_at,
    max(tallied.last_started_at) as last_started_at,
    {{ workaudit.now() }} as audited_at,
    cast(coalesce(sum(tallied.keyed_count), 0) as bigint) as keyed_count,
    max(suggestions.suggested_fields) as suggested_fields
from tallied
full join named on tallied.tool_name = named.tool_name
left join suggestions on tallied.tool_name = suggestions.tool_name
group by coalesce(tallied.tool_name, named.tool_name), named.identifying_fields
