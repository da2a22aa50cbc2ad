{#
    JSON on each engine. All give the leaves of an object with their paths (`lines.0.sku`), so that
    spacing, the order of names and 500 against 500.0 make no difference. Null, "" and empty containers are
    left out: they mean the same as an absent argument.
#}

{# What lies deeper than this is compared as its text. #}
{% macro opened_levels() %}6{% endmacro %}


{# Whether text is one JSON object. It never raises: an engine's error would quote it. #}
{% macro is_json_object(text) -%}
    {{ adapter.dispatch('is_json_object', 'workaudit')(text) }}
{%- endmacro %}

{# What must run before a model that reads JSON or joins history. #}
{% macro effects_header() -%}
    {%- do workaudit.check_json() if model.name == 'int_workaudit__calls' and not workaudit.is_proven() else none -%}
    {{ adapter.dispatch('effects_header', 'workaudit')() }}
{%- endmacro %}

{% macro default__effects_header() %}{% endmacro %}

{# An array of fields, in any order, from text that is_json_object. #}
{% macro json_fields(text, salt) -%}
    {{ adapter.dispatch('json_fields', 'workaudit')(text, salt) }}
{%- endmacro %}

{# The same, from a flat object whose values are stand-ins already. #}
{% macro stated_fields(text) -%}
    {{ adapter.dispatch('stated_fields', 'workaudit')(text) }}
{%- endmacro %}


{# A query: these columns of the relation, and `field`, once for each item of an array of fields. #}
{% macro each_field(columns, fields, relation) -%}
    {{ adapter.dispatch('each_field', 'workaudit')(columns, fields, relation) }}
{%- endmacro %}


{# Standard SQL cannot open JSON of unknown shape. #}
{% macro reads_json() %}
    {{ return(adapter.dispatch('is_json_object', 'workaudit')('1') | trim != '') }}
{% endmacro %}

{% macro default__is_json_object(text) %}{% endmacro %}
{% macro default__json_fields(text, salt) %}{% endmacro %}
{% macro default__stated_fields(text) %}{% endmacro %}
{% macro default__sorted_and_joined(fields, condition, part) %}{% endmacro %}
{# Snowflake refuses an object that has a name twice, and BigQuery shows only the first. #}
{% macro default__has_twice(fields, condition, part) %}false{% endmacro %}
{% macro default__each_field(columns, fields, relation) %}{% endmacro %}
