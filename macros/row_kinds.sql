{#
    int_workaudit__claims counts each evidence row as one of these kinds, or as a recognised outcome.
    A submission is an acceptance that was never acknowledged; an old one predates terminal_complete_since.
    An id's verdict depends on which kinds it has. That set is held as one bit for each kind, because one
    aggregate over every id is several times cheaper than an aggregate for each kind.
#}
{% macro row_kinds() %}
    {{ return([
        'acceptance', 'queue_entry', 'valid_lease', 'expired_lease', 'reopened_outcome', 'starved_entry',
        'overdue_lease', 'old_acceptance', 'submission', 'old_submission', 'later_acceptance', 'after_cutoff',
        'unauthorized_outcome', 'unrecognised_outcome', 'incomplete_row',
    ]) }}
{% endmacro %}


{% macro kind_bits() %}
    {% set bits = {} %}
    {% for kind in workaudit.terminal_policy() | list + workaudit.row_kinds() %}
        {% do bits.update({kind: 2 ** loop.index0}) %}
    {% endfor %}
    {{ return(bits) }}
{% endmacro %}


{% macro bit_of_kind(column) -%}
    {%- set bits = workaudit.kind_bits() -%}
    cast(case {{ column }}
        {#- Half of all rows are acceptances, so they are tested first. #}
        {%- for kind in (['acceptance'] + bits | list) | unique %}
        when {{ workaudit.literal(kind) }} then {{ bits[kind] }}
        {%- endfor %}
    end as {{ 'integer' if bits | length < 32 else 'bigint' }})
{%- endmacro %}


{# Whether the column `kinds` holds any of these. #}
{% macro has() -%}
    ((kinds & {{ workaudit.mask(varargs) }}) <> 0)
{%- endmacro %}


{% macro has_two() -%}
    {%- set held = '(kinds & ' ~ workaudit.mask(varargs) ~ ')' -%}
    {#- Clearing the lowest bit leaves something only if there were two. -#}
    (({{ held }} & ({{ held }} - 1)) <> 0)
{%- endmacro %}


{% macro has_only(kind) -%}
    (kinds = {{ workaudit.mask([kind]) }})
{%- endmacro %}


{% macro mask(kinds) %}
    {% set bits = workaudit.kind_bits() %}
    {{ return(bits.items() | selectattr(0, 'in', kinds) | sum(attribute=1)) }}
{% endmacro %}
