{% macro bigquery__sql_types() %}
    {{ return(workaudit.types_with(text='string', instant='timestamp', seconds='numeric', fraction='numeric', rate='numeric')) }}
{% endmacro %}


{% macro bigquery__literal(text) %}
    {{ return("'" ~ text | replace("\\", "\\\\") | replace("'", "\\'") | replace("\n", "\\n") | replace("\r", "\\r") ~ "'") }}
{% endmacro %}


{% macro bigquery__matches(text, pattern) -%}
    regexp_contains({{ text }}, '{{ pattern }}')
{%- endmacro %}


{% macro bigquery__trimmed(text, characters) -%}
    trim({{ text }}, {{ characters }})
{%- endmacro %}


{% macro bigquery__json_of(pairs) -%}
    to_json_string(json_object({{ pairs }}))
{%- endmacro %}


{% macro bigquery__is_instant(type) %}
    {{ return(type == 'timestamp') }}
{% endmacro %}


{% macro bigquery__in_zone(time, zone) -%}
    timestamp(cast({{ time }} as datetime), {{ zone }})
{%- endmacro %}


{% macro bigquery__seconds_between(earlier, later) -%}
    (cast(timestamp_diff({{ later }}, {{ earlier }}, microsecond) as numeric) / 1000000)
{%- endmacro %}


{% macro bigquery__seconds_after(instant, seconds) -%}
    timestamp_add({{ instant }}, interval {{ seconds }} second)
{%- endmacro %}


{# With no unique key, a merge only inserts. #}
{% macro bigquery__appending() %}
    {{ return('merge') }}
{% endmacro %}


{% macro bigquery__unmatched() %}
    {{ return(workaudit.unmatched_by_join(*varargs)) }}
{% endmacro %}


{% macro bigquery__create_table(relation, query) %}
    {% set is_clustered = relation.identifier.endswith(('__endings', '__owed', '__rows', '__events')) %}
    {{ return(['create table if not exists ' ~ relation ~ (' cluster by revision, work_id' if is_clustered else '') ~ ' as ' ~ query]) }}
{% endmacro %}


{# An operation lists no tables here, so dbt would take this one for the dataset's only table. #}
{% macro bigquery__note_created(relation) %}
    {% do workaudit.default__note_created(relation) if flags.WHICH != 'run-operation' else none %}
{% endmacro %}
