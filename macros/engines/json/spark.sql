{% macro spark__is_json_object(text) -%}
    json_object_keys({{ text }}) is not null
{%- endmacro %}

{# from_json gives strings, numbers and containers alike as text, so each string is first marked with an s. #}
{% macro spark__json_fields(text, salt) -%}
    {%- set marked -%}
        regexp_replace({{ text }}, '"((?:[^"\\\\]++|\\\\.)*+)"', '"s$1"')
    {%- endset -%}
    transform(
        {{ workaudit.spark_leaves(marked, none, 1, salt) }},
        leaf -> leaf.path || chr(31) || {{ workaudit.stand_in('leaf.text', salt) }}
    )
{%- endmacro %}

{% macro spark_leaves(json, parent, level, salt) -%}
    {%- set member = 'member' ~ level -%}
    {%- set name, value = 'substr(' ~ member ~ '.key, 2)', member ~ '.value' -%}
    {%- set path -%}
        {%- if parent -%}
            {{ parent }} || '.' || coalesce({{ workaudit.member_name(name, salt) }}, cast(place{{ level }} as string))
        {%- else -%}
            {{ name }}
        {%- endif -%}
    {%- endset -%}
    flatten(transform(
        {% if parent -%}
        if(
            startswith({{ json }}, '['),
            transform(from_json({{ json }}, 'array<string>'), item -> named_struct('key', string(null), 'value', item)),
        {% endif -%}
            map_entries(from_json({{ json }}, 'map<string, string>')){{ ')' if parent }},
        ({{ member }}, place{{ level }}) -> case
            when {{ value }} is null or {{ value }} = 's' then array()
            {% if level < workaudit.opened_levels() | int -%}
            when substr({{ value }}, 1, 1) in ('{', '[') then {{ workaudit.spark_leaves(value, path, level + 1, salt) }}
            {% endif -%}
            else array(named_struct('path', {{ path }}, 'text', case
                when startswith({{ value }}, 's') then substr({{ value }}, 2)
                when {{ value }} rlike '^-?[0-9]+[.eE]' then regexp_replace(coalesce(
                    if(abs(double({{ value }})) >= 1e-6, string(try_cast(double({{ value }}) as decimal(38, 22))), null),
                    string(double({{ value }}))
                ), '^([^E]*?)[.]?0*$', '$1')
                else {{ value }}
            end))
        end
    ))
{%- endmacro %}

{% macro spark__stated_fields(text) -%}
    transform(map_entries(from_json({{ text }}, 'map<string, string>')), member -> member.key || chr(31) || member.value)
{%- endmacro %}

{% macro spark__sorted_and_joined(fields, condition, part) -%}
    array_join(sort_array(transform(filter({{ fields }}, field -> {{ condition }}), field -> {{ part }})), chr(30))
{%- endmacro %}

{% macro spark__has_twice(fields, condition, part) -%}
    {%- set parts = 'transform(filter(' ~ fields ~ ', field -> ' ~ condition ~ '), field -> ' ~ part ~ ')' -%}
    size({{ parts }}) > size(array_distinct({{ parts }}))
{%- endmacro %}

{% macro spark__each_field(columns, fields, relation) -%}
    select {{ columns }}, explode({{ fields }}) as field from {{ relation }}
{%- endmacro %}
