{% macro spark__sql_types() %}
    {{ return(workaudit.types_with(text='string', instant='timestamp')) }}
{% endmacro %}


{% macro spark__literal(text) %}
    {{ return("'" ~ text | replace("\\", "\\\\") | replace("'", "\\'") | replace("$", "\\u0024") ~ "'") }}
{% endmacro %}


{% macro spark__matches(text, pattern) -%}
    {{ text }} rlike '{{ pattern }}'
{%- endmacro %}


{% macro spark__is_instant(type) %}
    {{ return(type == 'timestamp') }}
{% endmacro %}


{% macro spark__in_zone(time, zone) -%}
    cast(concat(cast(cast({{ time }} as timestamp_ntz) as string), ' ', {{ zone }}) as timestamp)
{%- endmacro %}


{% macro spark__seconds_after(instant, seconds) -%}
    ({{ instant }} + {{ seconds }} * interval '1' second)
{%- endmacro %}


{% macro spark__days_after(day, days) -%}
    ({{ day }} + {{ days }})
{%- endmacro %}


{% macro spark__seconds_between(earlier, later) -%}
    ((unix_micros({{ later }}) - unix_micros({{ earlier }})) / 1000000)
{%- endmacro %}


{% macro spark__json_of(pairs) -%}
    to_json(map({{ pairs }}))
{%- endmacro %}


{% macro spark__create_table(relation, query) %}
    {% set format = graph.nodes['model.workaudit.hist_workaudit__snapshots'].config.get('file_format') %}
    {{ return(['create table if not exists ' ~ relation ~ ' using ' ~ format ~ ' as ' ~ query]) }}
{% endmacro %}


{# Spark would run out of memory in working out what long conditions imply. #}
{% macro spark__settings_for_steps() %}
    {{ return(['set spark.sql.constraintPropagation.enabled = false']) }}
{% endmacro %}


{% macro spark__after_building(relation) %}
    {{ return(['reset spark.sql.constraintPropagation.enabled']) }}
{% endmacro %}


{# Parquet tables cannot delete. Replaced rows stay, unread, until a prune writes the table again. #}
{% macro spark__can_delete() %}
    {{ return(false) }}
{% endmacro %}


{% macro spark__delete_where(relation, condition) %}
    {{ return(workaudit.spark_rewrite(relation, 'where not (' ~ condition ~ ')')) }}
{% endmacro %}


{% macro spark__delete_matching(relation, keys, query) %}
    {{ return(workaudit.spark_rewrite(relation, 'left anti join (' ~ query ~ ') as doomed on ' ~ workaudit.keys_match(keys))) }}
{% endmacro %}


{% macro spark_rewrite(relation, rest_of_query) %}
    {{ return([
        'drop table if exists ' ~ relation ~ '__pruned',
        'create table ' ~ relation ~ '__pruned like ' ~ relation,
        'insert into ' ~ relation ~ '__pruned select kept.* from ' ~ relation ~ ' as kept ' ~ rest_of_query,
        'alter table ' ~ relation ~ ' rename to ' ~ relation ~ '__before_prune',
        'alter table ' ~ relation ~ '__pruned rename to ' ~ relation,
        'drop table ' ~ relation ~ '__before_prune',
    ]) }}
{% endmacro %}


{# Adapters for other engines inherit this file. #}
{% macro spark__is_proven() %}
    {{ return(target.type == 'spark') }}
{% endmacro %}


{% macro spark__json_text(json, key) -%}
    get_json_object({{ json }}, {{ workaudit.literal('$.' ~ key) }})
{%- endmacro %}
