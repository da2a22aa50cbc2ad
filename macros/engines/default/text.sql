{% macro literal(text) %}
    {{ return(adapter.dispatch('literal', 'workaudit')(text)) }}
{% endmacro %}


{% macro literals(texts) -%}
    {% for text in texts %}{{ workaudit.literal(text) }}{{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}


{% macro default__literal(text) %}
    {{ return("'" ~ dbt.escape_single_quotes(text) ~ "'") }}
{% endmacro %}


{% macro as_text(value) -%}
    cast({{ value }} as {{ workaudit.sql_type('text') }})
{%- endmacro %}


{# Those of the texts that are not null, or else the empty text. Snowflake's concat_ws is null if any is. #}
{% macro joined(separator, texts) -%}
    substr(''{% for text in texts %} || coalesce('{{ separator }}' || ({{ text }}), ''){% endfor %}, {{ separator | length + 1 }})
{%- endmacro %}


{# Values of any type as one text, to compare them at once. #}
{% macro spelt_out() %}
    {% set texts = [] %}
    {% for value in varargs %}{% do texts.append(workaudit.as_text(value)) %}{% endfor %}
    {{ return(workaudit.joined(' ', texts)) }}
{% endmacro %}


{# Where the part begins in the text, from 1, or 0. #}
{% macro place_of(part, text) %}
    {{ return(adapter.dispatch('place_of', 'workaudit')(part, text)) }}
{% endmacro %}


{% macro default__place_of(part, text) %}
    {{ return(dbt.position(part, text) | trim) }}
{% endmacro %}


{% macro md5(text) %}
    {{ return(dbt.hash(text) | trim) }}
{% endmacro %}


{# Whether the pattern occurs anywhere in the text. Write it without backslashes. #}
{% macro matches(text, pattern) -%}
    {{ adapter.dispatch('matches', 'workaudit')(text, pattern) }}
{%- endmacro %}


{% macro default__matches(text, pattern) -%}
    regexp_like({{ text }}, '{{ pattern }}')
{%- endmacro %}


{% macro default__without_matches(text, pattern) -%}
    regexp_replace({{ text }}, '{{ pattern }}', '')
{%- endmacro %}


{% macro default__trimmed(text, characters) -%}
    trim(both {{ characters }} from {{ text }})
{%- endmacro %}


{% macro default__byte_length(text) -%}
    octet_length({{ text }})
{%- endmacro %}


{# Null for text that is no whole number. #}
{% macro as_whole_number(text) -%}
    case
        when length({{ text }}) between 1 and 15 and not ({{ workaudit.matches(text, '[^0-9]') }})
            then cast({{ text }} as bigint)
    end
{%- endmacro %}


{# A JSON object, as text, from a mapping of names to SQL. #}
{% macro json_of(values) %}
    {% set pairs = [] %}
    {% for name, value in values.items() %}
        {% do pairs.append(workaudit.literal(name) ~ ', ' ~ value) %}
    {% endfor %}
    {{ return(adapter.dispatch('json_of', 'workaudit')(pairs | join(', '))) }}
{% endmacro %}


{% macro default__json_of(pairs) -%}
    {{ workaudit.as_text('json_object(' ~ pairs ~ ')') }}
{%- endmacro %}


{# The text under a key of an object that `json_of` wrote. #}
{% macro json_text(json, key) %}
    {{ return(adapter.dispatch('json_text', 'workaudit')(json, key)) }}
{% endmacro %}


{% macro default__json_text(json, key) -%}
    json_value({{ json }}, {{ workaudit.literal('$."' ~ key ~ '"') }})
{%- endmacro %}
