{% macro duckdb__sql_types() %}
    {{ return(workaudit.types_with()) }}
{% endmacro %}


{% macro duckdb__matches(text, pattern) -%}
    regexp_matches({{ text }}, '{{ pattern }}')
{%- endmacro %}


{% macro duckdb__without_matches(text, pattern) -%}
    regexp_replace({{ text }}, '{{ pattern }}', '', 'g')
{%- endmacro %}


{# The characters are white space, which few texts begin or end with, and trim is slow. #}
{% macro duckdb__trimmed(text, characters) -%}
    if(ascii({{ text }}) between 33 and 126 and ascii(right({{ text }}, 1)) between 33 and 126, {{ text }}, trim({{ text }}, {{ characters }}))
{%- endmacro %}


{% macro duckdb__byte_length(text) -%}
    strlen({{ text }})
{%- endmacro %}


{# Adding an interval would go through the calendar, which is many times slower. #}
{% macro duckdb__seconds_after(instant, seconds) -%}
    make_timestamptz(epoch_us({{ instant }}) + {{ seconds }} * 1000000)
{%- endmacro %}


{% macro duckdb__days_after(day, days) -%}
    ({{ day }} + {{ days }})
{%- endmacro %}


{% macro duckdb__seconds_between(earlier, later) -%}
    ((epoch_us({{ later }}) - epoch_us({{ earlier }})) / 1000000)
{%- endmacro %}


{# A DuckDB catalog is named after its file, so a view that named it would break in a renamed copy. #}
{% macro duckdb__portable_name(relation) %}
    {% set is_local = workaudit.is_running() and model.config and model.config.materialized == 'view'
        and not workaudit.is_for_the_command() and relation.database == this.database == run_query('select current_database()')[0][0] %}
    {{ return(relation.include(database=false) if is_local else relation) }}
{% endmacro %}


{# Unlike `exists`, this does not read the table when nothing is to go. #}
{% macro duckdb__delete_matching(relation, keys, query) %}
    {{ return(['delete from ' ~ relation ~ ' as kept using (' ~ query ~ ') as doomed where ' ~ workaudit.keys_match(keys)]) }}
{% endmacro %}


{% macro duckdb__appending() %}
    {{ return('parallel_append') }}
{% endmacro %}


{# dbt's `append`. DuckDB reads the new rows on one thread until their temporary table is committed. #}
{% macro get_incremental_parallel_append_sql(arguments) %}
    {% do workaudit.commit() %}
    {{ return(get_incremental_append_sql(arguments)) }}
{% endmacro %}


{% macro duckdb__is_proven() %}
    {{ return(true) }}
{% endmacro %}


{% macro duckdb__json_text(json, key) -%}
    (cast({{ json }} as json) ->> {{ workaudit.literal(key) }})
{%- endmacro %}
