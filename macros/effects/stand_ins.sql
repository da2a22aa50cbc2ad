{#
    No argument's value is kept. Each leaf of a call's JSON becomes a field, "PATH, chr(31), KIND:DIGEST", in
    the form that the guard writes: enough to compare values and to say what drifted.

    Where trimming, lower case or dropping idle zeros change the value, DIGEST is of the changed one, and "~DIGEST" of its own follows.
    Stored intents were made when only ASCII's spaces were trimmed. So where trimming the others changes more, "DIGEST!" of that
    comes first, and is no part of an intent. A * ends the stand-in of a value that was redacted.
    The loader runs these macros on files, so that values never reach the warehouse. It has no `dbt` and no `return`.
#}

{% macro stand_in(value, salt) -%}
    {%- set ascii_spaces = ' \t\r\n' -%}
    {%- set folded = workaudit.folded(value, ascii_spaces) -%}
    {{ workaudit.value_kind(value) }} || ':'
    || case
        when {{ workaudit.unspaced(value) }} = {{ workaudit.unspaced(value, ascii_spaces) }} then ''
        else {{ workaudit.digest(workaudit.folded(value), salt) }} || '!'
    end
    || {{ workaudit.digest(folded, salt) }}
    || case when {{ folded }} = {{ value }} then '' else '~' || {{ workaudit.digest(value, salt) }} end
    || case when {{ workaudit.is_redacted(value) }} then '*' else '' end
{%- endmacro %}


{# What nearly equal values have in common: 500.00 and 500, or 2026-07-27T12:00:00.000Z and 2026-07-27 12:00+00. #}
{% macro folded(value, spaces=none) -%}
    {%- set text = workaudit.loose(value, spaces) -%}
    {%- set without = adapter.dispatch('without_matches', 'workaudit') -%}
    case
        when {{ value }} like '%.%0%' and {{ workaudit.matches(text, '^-?(0|[1-9][0-9]*)[.][0-9]+$') }}
            then {{ without(text, '[.]?0+$') }}
        when {{ value }} like '%-%-%:%' and {{ workaudit.matches(text, '^[0-9]{4}-[0-9]{2}-[0-9]{2}[t ][0-9]{2}:[0-9]{2}') }}
            then {{ without(without(text, ' ?(z|utc|[+]00:?(00)?)$'), '[t ]|[:.0]+$') }}
        else {{ text }}
    end
{%- endmacro %}


{% macro digest(value, salt) -%}
    substr({{ workaudit.md5("'" ~ salt ~ "' || " ~ value) }}, 1, 24)
{%- endmacro %}


{# A key that was made by joining arguments holds their values. A hash or a UUID does not. #}
{% macro opaque_key(key) -%}
    case
        when length({{ key }}) between 32 and 128 and not {{ workaudit.matches(key, '[^0-9a-fA-F-]') }} then {{ key }}
        when {{ workaudit.matches(key, '^digest:[0-9a-f]{24}$') }} then {{ key }}
        when {{ workaudit.is_redacted(key) }} then 'redacted'
        when {{ workaudit.unspaced(key) }} <> '' then 'digest:' || {{ workaudit.digest(key, '') }}
    end
{%- endmacro %}


{# The key that this one nearly equals, if it is another. #}
{% macro alike_key(key) -%}
    case when {{ workaudit.loose(key) }} <> {{ key }} then {{ workaudit.opaque_key(workaudit.loose(key)) }} end
{%- endmacro %}


{# A key for a public table. Without a salt, the values in it could be found by trying them. #}
{% macro shown_key(key) -%}
    case when {{ key }} like 'digest:%' then 'digest:' || {{ workaudit.digest(key, invocation_id) }} else {{ key }} end
{%- endmacro %}


{# As workaudit.guard.values.kind. The lengths spare most values most patterns. #}
{% macro value_kind(value) -%}
    {%- set matches = workaudit.matches -%}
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
            or {{ workaudit.matches(name, '[@/: ]|[0-9].*[0-9].*[0-9].*[0-9]') }}
            then '#' || substr({{ workaudit.digest(name, salt) }}, 1, 12)
        else {{ name }}
    end
{%- endmacro %}
