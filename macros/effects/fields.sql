{# A staged call's fields (see stand_ins.sql), or null if its arguments are absent or unreadable. #}
{% macro call_fields() -%}
    case
        when {{ workaudit.is_json_object('arguments') }}
            then case
                when arguments_digested then {{ workaudit.stated_fields('arguments') }}
                {#- When dbt only compiles, the input has no columns, and this nests too deep for SQL linters. #}
                {% if workaudit.is_running() and not workaudit.are_calls_loaded() %}
                else {{ workaudit.json_fields('arguments', '') }}
                {% endif %}
            end
    end
{%- endmacro %}


{# Whether a field is one of these arguments, or lies within one. #}
{% macro is_within(field, names) -%}
    (false{% for name in names %} or substr({{ field }}, 1, {{ name | length + 1 }}) in (
        {{- workaudit.literal(name) }} || chr(31), {{ workaudit.literal(name ~ '.') }}){% endfor %})
{%- endmacro %}


{# Those of the fields that lie within these arguments, in order, as one text. Each follows a chr(30). #}
{% macro joined_fields(fields, names, part='field') -%}
    chr(30) || {{ adapter.dispatch('sorted_and_joined', 'workaudit')(fields, workaudit.is_within('field', names), part) }}
{%- endmacro %}

{# The same, without what tells nearly equal values apart: places in lists, kinds, letter case and surrounding space. #}
{% macro blurred_fields(fields, names) -%}
    {%- set blurred = adapter.dispatch('without_matches', 'workaudit')('field', '[.][0-9]+|[a-z_]+:|[~!][0-9a-f~]+$') -%}
    {{ workaudit.joined_fields(fields, names, blurred) }}
{%- endmacro %}

{# Whether a name stands twice within these arguments. Parsers differ in which of its values they take. #}
{% macro is_given_twice(fields, names) -%}
    {{ adapter.dispatch('has_twice', 'workaudit')(fields, workaudit.is_within('field', names), dbt.split_part('field', 'chr(31)', 1) | trim) }}
{%- endmacro %}

{# Those of the arguments that joined_fields lacks, separated by commas. #}
{% macro absent_from(joined, names) -%}
    {%- set absent = [] -%}
    {%- for name in names -%}
        {%- set text -%}
            case
                when
                    {{ workaudit.place_of('chr(30) || ' ~ workaudit.literal(name) ~ ' || chr(31)', joined) }} = 0
                    and {{ workaudit.place_of('chr(30) || ' ~ workaudit.literal(name ~ '.'), joined) }} = 0
                    then {{ workaudit.literal(name) }}
            end
        {%- endset -%}
        {%- do absent.append(text) -%}
    {%- endfor -%}
    {{ workaudit.joined(', ', absent) }}
{%- endmacro %}


{# An aggregate: the column's values in the rows whose `place` is 1 to `count`, in that order. #}
{% macro first_few(column, count=10) -%}
    {%- set values = [] -%}
    {%- for place in range(1, count + 1) -%}
        {%- do values.append('max(case when place = ' ~ place ~ ' then ' ~ column ~ ' end)') -%}
    {%- endfor -%}
    nullif({{ workaudit.joined(', ', values) }}, '')
{%- endmacro %}
