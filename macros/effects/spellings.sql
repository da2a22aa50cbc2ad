{# What two spellings of one text have in common. The loader runs these too, so they use no `dbt` and no `return`. #}

{# Without the space around it: Unicode's white space, and the marks that have no width. #}
{% macro unspaced(text, spaces=none) -%}
    {%- set every_space = ' \t\r\n\x0b\x0c\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a'
        ~ '\u2028\u2029\u202f\u205f\u3000\u180e\u200b\u200c\u200d\u200e\u200f\u2060\ufeff' -%}
    {{ adapter.dispatch('trimmed', 'workaudit')(text, workaudit.literal(spaces or every_space)) }}
{%- endmacro %}


{% macro loose(text, spaces=none) -%}
    lower({{ workaudit.unspaced(text, spaces) }})
{%- endmacro %}


{# send_invoice, Send-Invoice and sendInvoice are one name. #}
{% macro loose_name(name) -%}
    replace(replace(replace(replace({{ workaudit.loose(name) }}, '_', ''), '-', ''), '.', ''), ' ', '')
{%- endmacro %}


{# The write tool that a name spells, or else that name. #}
{% macro named_tool(name, tools) -%}
    case
        when false{% for tool in tools %} or {{ name }} = {{ workaudit.literal(tool) }}{% endfor %} then {{ name }}
        when {{ workaudit.loose_name(name) }} not in (''{% for tool in tools %}, {{ workaudit.loose_name(workaudit.literal(tool)) }}{% endfor %})
            then {{ name }}
        {%- for tool in tools %}
        when {{ workaudit.loose_name(name) }} = {{ workaudit.loose_name(workaudit.literal(tool)) }} then {{ workaudit.literal(tool) }}
        {%- endfor %}
        else {{ name }}
    end
{%- endmacro %}


{#
    Whether all or part of a value was hidden: ***, j***@example.com, [REDACTED_EMAIL], [Scrubbed due to 'auth'].
    `separator` parts the values, where the text holds several. Z-^ is the opening bracket without a backslash.
#}
{% macro is_redacted(text, separator=none) -%}
    {%- set or_between = '|' ~ separator if separator else '' -%}
    {%- set masked = '(^' ~ or_between ~ ') *(redacted|[^ ]*[*\u2022]{3}([^ ]*|[^a-z]*)) *($' ~ or_between ~ ')' -%}
    {%- set marked = '([<Z-^]|__)([a-z]+[ _])?redacted|[<Z-^](filtered|masked|scrubbed)' -%}
    ({{ workaudit.matches('lower(' ~ text ~ ')', masked ~ '|' ~ marked) }})
{%- endmacro %}
