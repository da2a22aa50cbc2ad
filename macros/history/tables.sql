{# What earlier audits stored, to select from. The lineage graph shows it as a source, since ref() would be a cycle. #}
{% macro stored(name) %}
    {% set declared = source('workaudit_history', name) %}
    {% if not workaudit.has_warehouse() %}
        {{ return(declared) }}
    {% endif %}
    {% set relation = workaudit.history_relation(name) %}
    {{ return(workaudit.portable_name(relation) if relation else '(' ~ workaudit.no_history(name) ~ ')') }}
{% endmacro %}


{% macro has_warehouse() %}
    {{ return(workaudit.is_running() and model.resource_type != 'unit_test') }}
{% endmacro %}


{# Where a history table is, whatever schema or alias the user's project gives it. #}
{% macro history_place(name) %}
    {% set node = graph.nodes.get('model.workaudit.hist_workaudit__' ~ name) %}
    {% do workaudit.require_incremental(node) if node else none %}
    {% set home = node or graph.nodes['model.workaudit.hist_workaudit__snapshots'] %}
    {{ return(api.Relation.create(home.database, home.schema, node.alias if node else 'hist_workaudit__' ~ name, 'table')) }}
{% endmacro %}


{# An intermediate model's table, for hooks and operations, which the graph does not order by ref(). #}
{% macro step_table(name) %}
    {% set node = graph.nodes['model.workaudit.int_workaudit__' ~ name] %}
    {{ return(api.Relation.create(node.database, node.schema, node.alias, 'table')) }}
{% endmacro %}


{% macro require_incremental(node) %}
    {% if node.config.materialized != 'incremental' or node.config.full_refresh is not false %}
        {{ workaudit.refuse('A `+materialized` or `+full_refresh` config in your dbt_project.yml reaches ' ~ node.name
            ~ ' and would erase its history. Move that config under the name of your own project.') }}
    {% endif %}
{% endmacro %}


{# A history table, or none before the first audit. #}
{% macro history_relation(name) %}
    {% if not workaudit.has_warehouse() %}
        {{ return(none) }}
    {% endif %}
    {% set place = workaudit.history_place(name) %}
    {% if adapter.get_relation(place.database, place.schema, place.identifier ~ '__before_prune') is not none %}
        {{ workaudit.refuse('A prune was interrupted. Drop ' ~ place.identifier ~ ' if it exists, then rename '
            ~ place.identifier ~ '__before_prune to it.') }}
    {% endif %}
    {{ return(load_cached_relation(place)) }}
{% endmacro %}


{% macro no_history(name) -%}
    select {{ workaudit.select_list(workaudit.history_columns(name)) }}
    from {{ workaudit.one_row() }}
    where false
{%- endmacro %}


{% macro create_table(relation, query) %}
    {% do workaudit.run_statements(adapter.dispatch('create_table', 'workaudit')(relation, query)) %}
    {% do adapter.dispatch('note_created', 'workaudit')(relation) %}
{% endmacro %}


{# The statements that add a query's rows, by name. #}
{% macro inserting(name, query) %}
    {% set columns = workaudit.history_columns(name) | join(', ') %}
    {{ return(['insert into ' ~ workaudit.history_place(name) ~ ' (' ~ columns ~ ')\nselect ' ~ columns ~ ' from (' ~ query ~ ') as added']) }}
{% endmacro %}


{# The statements that delete each row whose `keys` equal those of a row of the query. #}
{% macro deleting(name, keys, query) %}
    {{ return(adapter.dispatch('delete_matching', 'workaudit')(workaudit.history_place(name), keys, query)) }}
{% endmacro %}


{# The condition calls the table `kept`, and has no subquery within a subquery. #}
{% macro delete_rows(relation, condition) %}
    {% do workaudit.run_statements(adapter.dispatch('delete_where', 'workaudit')(relation, condition)) %}
{% endmacro %}


{% macro run_statements(statements) %}
    {% for sql in statements %}
        {% call statement('workaudit') %}{{ sql }}{% endcall %}
    {% endfor %}
{% endmacro %}


{# Postgres refuses to commit where nothing has begun. #}
{% macro commit() %}
    {% do workaudit.run_statements(['select 1']) %}
    {% do adapter.commit() %}
{% endmacro %}


{# Ends a model of history, so that a retry of it adds nothing twice. #}
{% macro unless_stored(name) -%}
    where revision > (select coalesce(max(stored.revision), 0) from {{ workaudit.stored(name) }} as stored)
{%- endmacro %}
