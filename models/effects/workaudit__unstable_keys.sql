{{ config(enabled=workaudit.audits_effects(), contract={'enforced': true}) }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set tools = workaudit.write_tools() %}
{# Where the values of a field look different from call to call, the first of these names them. #}
{% set kinds = ['timestamp', 'random_id', 'free_text', 'number', 'text'] %}
{# What calls have in common where they may show each fault. #}
{% set ways = {'UNSTABLE_KEY': 'intent', 'REUSED_KEY': 'idempotency_key'} %}

with

staged as (
    {{ workaudit.staged_calls() }}
),

-- After a call that did nothing, the next may rightly change its arguments.
calls as (
    select * from {{ ref('workaudit', 'int_workaudit__calls') }}
    where idempotency_key is not null and intent is not null and coalesce(status, '') not in ('no_effect', 'enclosing')
),

{% for shared in ways.values() %}
    repeated_{{ shared }}s as (
        select {{ shared }} from calls
        group by {{ shared }}
        having count(*) > 1
    ),
{% endfor %}

memberships as (
    {% for verdict, shared in ways.items() %}
        select *, '{{ verdict }}' as verdict, {{ shared }} as shared
        from calls
        where {{ shared }} in (select {{ shared }} from repeated_{{ shared }}s)
        {{ 'union all' if not loop.last }}
    {% endfor %}
),

members as (
    select
        *,
        dense_rank() over (order by source, tool_name, scope, verdict, shared) as finding,
        row_number() over (
            partition by source, tool_name, scope, verdict, shared order by started_at nulls last, call_id
        ) as place
    from memberships
),

findings as (
    select
        finding,
        source,
        tool_name,
        scope,
        verdict,
        max(case when place = 1 then call_id end) as first_call_id,
        count(distinct idempotency_key) as key_count,
        count(*) as call_count,
        {{ workaudit.first_few('call_id') }} as call_ids,
        case when verdict = 'REUSED_KEY' then min(idempotency_key) end as reused_key,
        min(started_at) as first_started_at,
        max(started_at) as last_started_at
    from members
    group by finding, source, tool_name, scope, verdict
    having (verdict = 'REUSED_KEY' and count(*) > 1) or count(distinct idempotency_key) > 1
),

-- One copy of each call, however often it was exported.
member_arguments as (
    select
        members.finding,
        max(staged.arguments) as arguments,
        {{ workaudit.any_row('staged.arguments_digested') }} as arguments_digested
    from members
    inner join staged
        on members.source = staged.source and members.tool_name = staged.tool_name and members.call_id = staged.call_id
    where members.finding in (select finding from findings)
    group by members.finding, members.call_id
),

readable as (
    select *, count(*) over (partition by finding) as readable_calls
    from member_arguments
    where {{ workaudit.is_json_object('arguments') }}
),

member_fields as (
    select
        *,
        {{ dbt.split_part('field', 'chr(31)', 1) | trim }} as field_name,
        {{ dbt.split_part(dbt.split_part('field', 'chr(31)', 2), "':'", 1) | trim }} as value_kind
    from ({{ workaudit.each_field('finding, readable_calls', workaudit.call_fields(), 'readable') }}) as fields
),

differing as (
    select
        finding,
        field_name,
        min(field) as any_field,
        case
            {% for kind in kinds %}
                when {{ workaudit.any_row("value_kind = '" ~ kind ~ "'") }} then '{{ kind }}'
            {% endfor %}
            else 'other'
        end as field_kind
    from member_fields
    group by finding, field_name
    having min(field) <> max(field) or count(*) < max(readable_calls)
)

select
    findings.source,
    findings.tool_name,
    nullif(findings.scope, '') as scope,
    findings.first_call_id,
    findings.verdict,
    differing.field_name,
    coalesce(differing.field_kind, 'not_in_arguments') as field_kind,
    findings.key_count,
    findings.call_count,
    findings.call_ids,
    {{ workaudit.shown_key('findings.reused_key') }} as idempotency_key,
    findings.first_started_at,
    findings.last_started_at,
    {{ workaudit.is_before_since('findings.last_started_at') }} as is_acknowledged,
    {{ workaudit.effects_next_step('findings.verdict') }} as next_step,
    {{ workaudit.now() }} as audited_at
from findings
left join differing on findings.finding = differing.finding
where
    case
        when findings.verdict = 'UNSTABLE_KEY' then true
        {% for name, tool in tools.items() %}
            {% set is_tool = 'findings.tool_name = ' ~ workaudit.literal(name) %}
            when {{ is_tool }} and {{ workaudit.is_within('differing.any_field', tool.fields) }} then true
            when {{ is_tool }} and {{ workaudit.is_within('differing.any_field', tool.ignore) }} then false
        {% endfor %}
        -- A new time or new wording under the same key is a retry, keyed as it should be.
        else differing.field_kind not in ('timestamp', 'free_text')
    end
