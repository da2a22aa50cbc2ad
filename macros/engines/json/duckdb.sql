{% macro duckdb__is_json_object(text) -%}
    (json_valid({{ text }}) and regexp_matches({{ text }}, '^\s*[{]'))
{%- endmacro %}

{% macro duckdb__json_fields(text, salt) -%}
    list_transform(
        {{ workaudit.duckdb_leaves(text, none, 1, salt) }},
        lambda leaf: leaf[1] || chr(31) || {{ workaudit.stand_in('leaf[2]', salt) }}
    )
{%- endmacro %}

{% macro duckdb_leaves(json, parent, level, salt) -%}
    {%- set member = 'member' ~ level -%}
    {%- set name, value = member ~ '[1]', member ~ '[2]' -%}
    {%- set path -%}
        {%- if parent -%}
            {{ parent }} || '.' || if({{ json }} ^@ '[', {{ name }}, {{ workaudit.member_name(name, salt) }})
        {%- else -%}
            {{ name }}
        {%- endif -%}
    {%- endset -%}
    flatten(list_transform(
        case
            when {{ json }} ^@ '[' then list_zip(
                cast(range(cast(json_array_length({{ json }}) as bigint)) as text[]),
                cast(json_extract({{ json }}, '$[*]') as text[])
            )
            else list_zip(json_keys({{ json }}), cast(json_extract({{ json }}, '$.*') as text[]))
        end,
        lambda {{ member }}: case
            when {{ value }} is null or {{ value }} in ('null', '""') then []
            {% if level < workaudit.opened_levels() | int -%}
            when {{ value }} ^@ '{' or {{ value }} ^@ '['
                then {{ workaudit.duckdb_leaves(value, path, level + 1, salt) }}
            {% endif -%}
            else [row({{ path }}, case
                when {{ value }} ^@ '"' then nfc_normalize(json_extract_string({{ value }}, '$'))
                when {{ value }} like '%.0' then {{ value }}[:-3]
                else {{ value }}
            end)]
        end
    ))
{%- endmacro %}

{% macro duckdb__stated_fields(text) -%}
    list_transform(
        list_zip(json_keys({{ text }}), json_extract_string({{ text }}, '$.*')),
        lambda member: member[1] || chr(31) || member[2]
    )
{%- endmacro %}

{# Not array_to_string, which works out its argument twice. #}
{% macro duckdb__sorted_and_joined(fields, condition, part) -%}
    coalesce(list_aggregate(list_sort([{{ part }} for field in {{ fields }} if {{ condition }}]), 'string_agg', chr(30)), '')
{%- endmacro %}

{% macro duckdb__has_twice(fields, condition, part) -%}
    [len(parts) > list_unique(parts) for parts in [[{{ part }} for field in {{ fields }} if {{ condition }}]]][1]
{%- endmacro %}

{% macro duckdb__each_field(columns, fields, relation) -%}
    select {{ columns }}, unnest({{ fields }}) as field from {{ relation }}
{%- endmacro %}
