{#
    No argument's value is kept. Each leaf of a call's JSON becomes a field, "PATH, chr(31), KIND:DIGEST", in
    the form that the guard writes: enough to compare values and to say what drifted.

    The loader (workaudit.effects.stand_ins) renders this file and json.sql for DuckDB without dbt, so that
    values never reach the warehouse. Use only plain Jinja and adapter.dispatch in the two.
#}

{% macro stand_in(value, salt) -%}
    {{ workaudit.value_kind(value) }} || ':' || {{ workaudit.digest(value, salt) }}
{%- endmacro %}


{# Without a salt, an amount or a password could be found by trying values. #}
{% macro digest(value, salt) -%}
    substr(md5('{{ salt }}' || {{ value }}), 1, 24)
{%- endmacro %}


{# A key that was made by joining arguments holds their values. A hash or a UUID does not. #}
{% macro opaque_key(key, salt) -%}
    case
        when {{ adapter.dispatch('matches', 'workaudit')(key, '^([0-9a-fA-F-]{32,128}|digest:[0-9a-f]{24})$') }}
            then {{ key }}
        else 'digest:' || {{ workaudit.digest(key, salt) }}
    end
{%- endmacro %}


{# As workaudit.guard.values.kind. The lengths spare most values most patterns. #}
{% macro value_kind(value) -%}
    {%- set matches = adapter.dispatch('matches', 'workaudit') -%}
    {%- set day = '[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}[0-9:.,]* ?(Z|UTC|[+-][0-9:]+)?' -%}
    {%- set epoch = '(1[5-9]|2[0-4])[0-9]{8}([0-9]{3}){0,3}([.][0-9]+)?' -%}
    {%- set uuid = '[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}' -%}
    {%- set unspaced = '\u0e00-\u9fff' -%}
    case
        when length({{ value }}) >= 10 and {{ matches(value, '^(' ~ day ~ '|' ~ epoch ~ ')$') }} then 'timestamp'
        when {{ value }} < 'A' and {{ matches(value, '^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]+)?$') }} then 'number'
        when
            length({{ value }}) between 16 and 200
            and {{ matches(value, '^([A-Za-z]+[-_:])*(' ~ uuid ~ '|[A-Za-z0-9]{16,})$') }}
            and {{ matches(value, '([A-Za-z][0-9]|[0-9][A-Za-z]|[0-9A-Fa-f]{4}-[0-9A-Fa-f]{12})[A-Za-z0-9]*$') }}
            then 'random_id'
        when {{ value }} like '% % % %' and {{ matches(value, '[^ ] +[^ ]+ +[^ ]+ +[^ ]') }} then 'free_text'
        when
            {{ adapter.dispatch('byte_length', 'workaudit')(value) }} >= length({{ value }}) + 24
            and {{ matches(value, '^([^' ~ unspaced ~ ']*[' ~ unspaced ~ ']){12}') }}
            then 'free_text'
        when {{ value }} in ('true', 'false') then 'other'
        else 'text'
    end
{%- endmacro %}


{# A nested name may be data itself, as in {"recipients": {"ana@example.com": ...}}. #}
{% macro member_name(name, salt) -%}
    case
        when
            length({{ name }}) > 64
            or {{ adapter.dispatch('matches', 'workaudit')(name, '[@/: ]|[0-9].*[0-9].*[0-9].*[0-9]') }}
            then '#' || substr({{ workaudit.digest(name, salt) }}, 1, 12)
        else {{ name }}
    end
{%- endmacro %}


{% macro default__matches(text, pattern) -%} {{ text }} ~ '{{ pattern }}' {%- endmacro %}
{% macro duckdb__matches(text, pattern) -%} regexp_matches({{ text }}, '{{ pattern }}') {%- endmacro %}
{% macro spark__matches(text, pattern) -%} {{ text }} rlike '{{ pattern }}' {%- endmacro %}

{% macro default__byte_length(text) -%} octet_length({{ text }}) {%- endmacro %}
{% macro duckdb__byte_length(text) -%} strlen({{ text }}) {%- endmacro %}
