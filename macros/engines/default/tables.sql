{# Each of these gives a list of statements. #}
{% macro default__create_table(relation, query) %}
    {{ return(['create table if not exists ' ~ relation ~ ' as ' ~ query]) }}
{% endmacro %}


{% macro default__lock_history() %}
    {{ return([]) }}
{% endmacro %}


{% macro default__settings_for_steps() %}
    {{ return([]) }}
{% endmacro %}


{% macro default__after_building(relation) %}
    {{ return([]) }}
{% endmacro %}


{% macro default__delete_where(relation, condition) %}
    {{ return(['delete from ' ~ relation ~ ' as kept where ' ~ condition]) }}
{% endmacro %}


{% macro default__delete_matching(relation, keys, query) %}
    {{ return(workaudit.default__delete_where(
        relation, 'exists (select 1 from (' ~ query ~ ') as doomed where ' ~ workaudit.keys_match(keys) ~ ')'
    )) }}
{% endmacro %}


{% macro default__note_other_audits() %}
    {{ return(none) }}
{% endmacro %}


{% macro keys_match(keys) -%}
    {% for key in keys %}kept.{{ key }} = doomed.{{ key }}{{ ' and ' if not loop.last }}{% endfor %}
{%- endmacro %}


{# dbt matches the name of a table that it made in any letter case. #}
{% macro default__note_created(relation) %}
    {% do adapter.cache_added(relation.incorporate(dbt_created=true)) %}
{% endmacro %}


{% macro default__can_delete() %}
    {{ return(true) }}
{% endmacro %}


{# A `from` for a select of constants: BigQuery allows no `where` without one. #}
{% macro one_row() -%}
    (select 1 as one) as one_row
{%- endmacro %}


{# How dbt's own incremental models add rows and change none. #}
{% macro appending() %}
    {{ return(adapter.dispatch('appending', 'workaudit')()) }}
{% endmacro %}


{% macro default__appending() %}
    {{ return('append') }}
{% endmacro %}


{# A query's rows, as mappings. Snowflake would give the names in capitals. #}
{% macro rows_of(query) %}
    {% set table, rows = run_query(query), [] %}
    {% for row in table %}
        {% do rows.append(dict(zip(table.column_names | map('lower'), row))) %}
    {% endfor %}
    {{ return(rows) }}
{% endmacro %}


{# A query: the rows of one relation that no row of another matches. The condition must hold an equality. #}
{% macro unmatched(relation, alias, others, other_alias, condition) %}
    {{ return(adapter.dispatch('unmatched', 'workaudit')(relation, alias, others, other_alias, condition)) }}
{% endmacro %}


{% macro default__unmatched(relation, alias, others, other_alias, condition) -%}
    select {{ alias }}.* from {{ relation }} as {{ alias }}
    where not exists (select 1 from {{ others }} as {{ other_alias }} where {{ condition }})
{%- endmacro %}


{# For engines that correlate a subquery only by simple comparisons. DuckDB would run this join as a loop. #}
{% macro unmatched_by_join(relation, alias, others, other_alias, condition) -%}
    select {{ alias }}.* from {{ relation }} as {{ alias }}
    left join (select *, true as is_match from {{ others }}) as {{ other_alias }} on {{ condition }}
    where {{ other_alias }}.is_match is null
{%- endmacro %}
