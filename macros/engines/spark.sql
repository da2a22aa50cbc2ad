{% macro spark__sql_types() %}
    {{ return(workaudit.types_with(text='string', instant='timestamp')) }}
{% endmacro %}


{% macro spark__literal(text) %}
    {{ return("'" ~ text | replace("\\", "\\\\") | replace("'", "\\'") | replace("$", "\\u0024") ~ "'") }}
{% endmacro %}


{% macro spark__bit_functions() %}
    {{ return(workaudit.bit_operators()) }}
{% endmacro %}


{% macro spark__matches(text, pattern) -%}
    {{ text }} rlike '{{ pattern }}'
{%- endmacro %}


{% macro spark__quick_hash(values) -%}
    abs(hash({{ values | join(', ') }}) % 2147483648)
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


{% macro spark__small_if_few(alias, count_query) %}
    {% set is_few = workaudit.is_running() and (run_query(count_query)[0][0] or 0) <= 500000 %}
    {# With no hint, Spark would sort the large side too. #}
    {{ return(workaudit.small(alias) if is_few else '/*+ shuffle_hash(' ~ alias ~ ') */') }}
{% endmacro %}


{% macro spark__json_of(pairs) -%}
    to_json(map({{ pairs }}))
{%- endmacro %}


{% macro spark__create_history(relation, no_rows) %}
    create table {{ relation }} {{ file_format_clause() if config is defined and config else 'using parquet' }} as {{ no_rows }}
{% endmacro %}


{% macro spark__create_step(relation, sql) %}
    create table {{ relation }} {{ file_format_clause() }} as {{ sql }}
{% endmacro %}


{# Spark would run out of memory in working out what the sources' long conditions imply. #}
{% macro spark__build_step(sql) %}
    {% set name = 'spark.sql.constraintPropagation.enabled' %}
    {% set before = run_query('set ' ~ name)[0][1] if 'sources' in model.fqn else none %}
    {% do run_query('set ' ~ name ~ ' = false') if before is not none else none %}
    {% do workaudit.default__build_step(sql) %}
    {% do run_query('set ' ~ name ~ ' = ' ~ before | lower) if before is not none else none %}
{% endmacro %}


{% macro spark__add_columns(relation, definitions) %}
    alter table {{ relation }} add columns ({{ definitions | join(', ') }})
{% endmacro %}


{% macro spark__replace_rows(relation, query) %}
    insert overwrite {{ relation }} {{ query }}
{% endmacro %}


{# Parquet tables cannot delete. Replaced rows stay, unread, until a prune writes the table again. #}
{% macro spark__can_delete() %}
    {{ return(false) }}
{% endmacro %}


{% macro spark__delete_rows(relation, condition) %}
    {% for sql in [
        'drop table if exists ' ~ relation ~ '__pruned',
        'create table ' ~ relation ~ '__pruned like ' ~ relation,
        'insert into ' ~ relation ~ '__pruned select * from ' ~ relation ~ ' as kept where not (' ~ condition ~ ')',
        'alter table ' ~ relation ~ ' rename to ' ~ relation ~ '__before_prune',
        'alter table ' ~ relation ~ '__pruned rename to ' ~ relation,
        'drop table ' ~ relation ~ '__before_prune',
    ] %}
        {% do run_query(sql) %}
    {% endfor %}
{% endmacro %}


{# Adapters for other engines inherit this file. #}
{% macro spark__is_proven() %}
    {{ return(target.type == 'spark') }}
{% endmacro %}
