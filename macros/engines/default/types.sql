{% macro sql_type(kind) %}
    {{ return(adapter.dispatch('sql_types', 'workaudit')()[kind]) }}
{% endmacro %}


{% macro default__sql_types() %}
    {{ return(workaudit.types_with(text=dbt.type_string() | trim)) }}
{% endmacro %}


{% macro types_with() %}
    {{ return(dict({
        'text': 'text', 'instant': 'timestamp with time zone', 'boolean': 'boolean', 'count': 'bigint',
        'seconds': 'decimal(18, 6)', 'fraction': 'decimal(24, 12)', 'rate': 'decimal(13, 12)',
    }, **kwargs)) }}
{% endmacro %}


{% macro null_as(kind) -%}
    cast(null as {{ workaudit.sql_type(kind) }})
{%- endmacro %}


{# The greatest of these that is not null. Engines differ in what their own makes of a null. #}
{% macro greatest() %}
    {% set values = varargs | unique(true) | list %}
    {% if values | length == 1 or adapter.dispatch('greatest_skips_nulls', 'workaudit')() %}
        {{ return(values[0] if values | length == 1 else 'greatest(' ~ values | join(', ') ~ ')') }}
    {% endif %}
    {% set filled = [] %}
    {% for value in values %}
        {% do filled.append('coalesce(' ~ ([value] + values | reject('eq', value) | list) | join(', ') ~ ')') %}
    {% endfor %}
    {{ return('greatest(' ~ filled | join(', ') ~ ')') }}
{% endmacro %}


{% macro default__greatest_skips_nulls() %}
    {{ return(target.type in ['duckdb', 'postgres', 'spark', 'databricks']) }}
{% endmacro %}
