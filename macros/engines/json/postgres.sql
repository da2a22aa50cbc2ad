{# Before 16 there is no cast to jsonb that cannot raise. With no statistics on new tables, only hash joins are safe. #}
{% macro postgres__effects_header() -%}
    create or replace function pg_temp.workaudit_is_json_object(candidate text) returns boolean
    language plpgsql immutable strict as $$
        begin
            return jsonb_typeof(cast(candidate as jsonb)) = 'object';
        exception when data_exception or program_limit_exceeded then
            return false;
        end
    $$;
    set local enable_nestloop = off;
    set local jit = off;
{%- endmacro %}

{% macro postgres__is_json_object(text) -%}
    pg_temp.workaudit_is_json_object({{ text }})
{%- endmacro %}

{# As json, since jsonb would hide that a name stands twice. #}
{% macro postgres__json_fields(text, salt) -%}
    array(
        with recursive nodes (path, node, level) as (
            select key, value, 1 from json_each(cast({{ text }} as json))
            union all
            select nodes.path || '.' || members.name, members.value, nodes.level + 1
            from nodes, lateral (
                select {{ workaudit.member_name('key', salt) }} as name, value
                from json_each(case when json_typeof(node) = 'object' then node end)
                union all
                select cast(ordinality - 1 as text), value
                from json_array_elements(case when json_typeof(node) = 'array' then node end) with ordinality
            ) as members
            where nodes.level < {{ workaudit.opened_levels() }}
        ),

        leaves as materialized (
            select
                path,
                case json_typeof(node)
                    when 'number' then cast(trim_scale(cast(cast(node as jsonb) as numeric)) as text)
                    else normalize(cast(node as jsonb) #>> '{}')
                end collate "C" as leaf
            from nodes
            where json_typeof(node) not in ('object', 'array') or level = {{ workaudit.opened_levels() }}
        )

        select path || chr(31) || {{ workaudit.stand_in('leaf', salt) }} from leaves where leaf <> ''
    )
{%- endmacro %}

{% macro postgres__stated_fields(text) -%}
    array(select key || chr(31) || value from json_each_text(cast({{ text }} as json)))
{%- endmacro %}

{% macro postgres__sorted_and_joined(fields, condition, part) -%}
    array_to_string(
        array(select {{ part }} collate "C" from unnest({{ fields }}) as field where {{ condition }} order by 1), chr(30)
    )
{%- endmacro %}

{% macro postgres__has_twice(fields, condition, part) -%}
    (select count(*) > count(distinct {{ part }}) from unnest({{ fields }}) as field where {{ condition }})
{%- endmacro %}

{% macro postgres__each_field(columns, fields, relation) -%}
    select {{ columns }}, unnest({{ fields }}) as field from {{ relation }}
{%- endmacro %}
