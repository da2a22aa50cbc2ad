{# Databricks takes Spark's macros, except for its tables: they are Delta, which can delete. #}
{% macro databricks__can_delete() %}
    {{ return(true) }}
{% endmacro %}


{% macro databricks__delete_where(relation, condition) %}
    {{ return(workaudit.default__delete_where(relation, condition)) }}
{% endmacro %}


{# Its `delete` allows no subquery within a subquery, so the keys are put in a table first. #}
{% macro databricks__delete_matching(relation, keys, query) %}
    {% set doomed = relation.incorporate(path={'identifier': relation.identifier ~ '__doomed'}) %}
    {{ return([
        'create or replace table ' ~ doomed ~ ' using delta as ' ~ query,
        'delete from ' ~ relation ~ ' as kept where exists (select 1 from ' ~ doomed ~ ' as doomed where ' ~ workaudit.keys_match(keys) ~ ')',
        'drop table ' ~ doomed,
    ]) }}
{% endmacro %}


{# A SQL warehouse refuses Spark's settings. #}
{% macro databricks__settings_for_steps() %}
    {{ return([]) }}
{% endmacro %}


{% macro databricks__after_building(relation) %}
    {{ return([]) }}
{% endmacro %}


{# sqlfluff cannot read `position(a in b || c)` in this dialect. #}
{% macro databricks__place_of(part, text) -%}
    locate({{ part }}, {{ text }})
{%- endmacro %}
