{% macro snowflake__sql_types() %}
    {{ return(workaudit.types_with(instant='timestamp_tz')) }}
{% endmacro %}


{% macro snowflake__literal(text) %}
    {{ return("'" ~ text | replace("\\", "\\\\") | replace("'", "''") | replace("\n", "\\n") | replace("\r", "\\r") ~ "'") }}
{% endmacro %}


{# regexp_like must match the whole text. #}
{% macro snowflake__matches(text, pattern) -%}
    (regexp_substr({{ text }}, '{{ pattern }}') is not null)
{%- endmacro %}


{% macro snowflake__place_of(part, text) -%}
    charindex({{ part }}, {{ text }})
{%- endmacro %}


{% macro snowflake__trimmed(text, characters) -%}
    trim({{ text }}, {{ characters }})
{%- endmacro %}


{% macro snowflake__byte_length(text) -%}
    (bit_length({{ text }}) / 8)
{%- endmacro %}


{% macro snowflake__json_of(pairs) -%}
    to_json(object_construct_keep_null({{ pairs }}))
{%- endmacro %}


{% macro snowflake__instant(value) -%}
    cast({{ value }} as timestamp_tz)
{%- endmacro %}


{# A cast of the time in UTC to timestamp_tz would give it the session's zone. #}
{% macro snowflake__in_zone(time, zone) -%}
    dateadd(
        microsecond,
        date_part(epoch_microsecond, convert_timezone({{ zone }}, 'UTC', cast({{ time }} as timestamp_ntz))),
        {{ workaudit.epoch() }}
    )
{%- endmacro %}


{% macro snowflake__unmatched() %}
    {{ return(workaudit.unmatched_by_join(*varargs)) }}
{% endmacro %}


{% macro snowflake__json_text(json, key) -%}
    json_extract_path_text({{ json }}, {{ workaudit.literal('"' ~ key ~ '"') }})
{%- endmacro %}
