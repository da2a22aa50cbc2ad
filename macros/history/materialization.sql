{# Appends the model's rows once for each audit_id, by name. It never rebuilds, so --full-refresh erases nothing. #}
{% materialization workaudit_history, default %}
    {% set name = model.name | replace('hist_workaudit__', '') %}
    {% set relation = this.incorporate(type='table') %}
    {% set is_step = name in workaudit.history_tables() %}

    {{ run_hooks(pre_hooks) }}
    {% if workaudit.is_dry_run() %}
        {% do workaudit.make_if_absent(relation, workaudit.no_history(name) if is_step else sql) %}
    {% else %}
        {% set audit_id = workaudit.require_turn() if is_step else none %}
        {% do workaudit.check_planted() if name == 'snapshots' and workaudit.plants() else none %}
        {% set columns = workaudit.history_columns(name) if is_step else workaudit.fit_to_query(relation, sql) %}
        {% set audited = adapter.dispatch('audited_rows', 'workaudit')(sql) %}
        {% call statement('main') %}
            {{ workaudit.insert_by_name(relation, columns, audited) }}
            where audit_id > (select coalesce(max(audit_id), 0) from {{ relation }})
        {% endcall %}
        {% do workaudit.sweep_history() if name == 'snapshots' else none %}
        {% do workaudit.drop_old_tails() if name == 'tails' else none %}
        {% do workaudit.record_step(audit_id) if is_step else none %}
    {% endif %}
    {{ run_hooks(post_hooks) }}
    {{ return(workaudit.finish(relation)) }}
{% endmaterialization %}


{# A table that lasts for one audit. #}
{% materialization workaudit_step, default %}
    {% set relation = this.incorporate(type='table') %}
    {% set existing = load_cached_relation(relation) %}

    {{ run_hooks(pre_hooks) }}
    {% if workaudit.is_dry_run() %}
        {% do workaudit.make_if_absent(relation, sql) %}
    {% else %}
        {% set audit_id = workaudit.require_turn() %}
        {% do adapter.drop_relation(existing) if existing else none %}
        {% do adapter.dispatch('build_step', 'workaudit')(adapter.dispatch('create_step', 'workaudit')(relation, sql)) %}
        {% do workaudit.record_step(audit_id) %}
    {% endif %}
    {{ run_hooks(post_hooks) }}
    {{ return(workaudit.finish(relation)) }}
{% endmaterialization %}


{# Brings history to today's format, then begins an audit. #}
{% materialization workaudit_audit, default %}
    {% set relation = this.incorporate(type='table') %}
    {% if workaudit.is_dry_run() %}
        {{ log('workaudit: nothing is audited under --empty, --sample or a partial --defer.', info=true) }}
        {% do workaudit.make_if_absent(relation, sql) %}
        {{ return(workaudit.finish(relation)) }}
    {% endif %}
    {% do workaudit.migrate_history() %}
    {% if load_cached_relation(relation) is none %}
        {% do workaudit.create_history(relation, sql) %}
    {% endif %}
    {% call statement('main') %}
        {{ adapter.dispatch('replace_rows', 'workaudit')(relation,
            workaudit.step_rows(workaudit.next_audit_id(), [model.name, workaudit.begun_by(), workaudit.begun_after()])) }}
    {% endcall %}
    {{ return(workaudit.finish(relation)) }}
{% endmaterialization %}


{% macro finish(relation) %}
    {# Postgres refuses to commit where nothing has begun. #}
    {% call statement('begin') %}select 1{% endcall %}
    {% do apply_grants(relation, config.get('grants'), should_revoke=true) %}
    {% do persist_docs(relation, model) %}
    {% do adapter.commit() %}
    {{ return({'relations': [relation]}) }}
{% endmacro %}


{% macro make_if_absent(relation, query) %}
    {% if load_cached_relation(relation) is none %}
        {% do workaudit.create_history(relation, 'select * from (\n' ~ query ~ '\n) as shape where false') %}
    {% endif %}
    {% call noop_statement('main', 'NOT AUDITED') %}{% endcall %}
{% endmacro %}


{% macro insert_by_name(relation, columns, query) -%}
    insert into {{ relation }} ({{ columns | join(', ') }})
    select {{ columns | join(', ') }}
    from (
        {{ query }}
    ) as added
{%- endmacro %}


{% macro create_history(relation, no_rows) %}
    {% call statement('create') %}
        {{ adapter.dispatch('create_history', 'workaudit')(relation, no_rows) }}
    {% endcall %}
    {% do adapter.dispatch('note_created', 'workaudit')(relation) %}
{% endmacro %}


{# Makes the table, or adds the columns that it lacks. Returns the query's columns. #}
{% macro fit_to_query(relation, query) %}
    {% set no_rows = 'select * from (\n' ~ query ~ '\n) as shape where false' %}
    {% set wanted = adapter.get_column_schema_from_query(no_rows) %}
    {% if load_cached_relation(relation) is none %}
        {% do workaudit.create_history(relation, no_rows) %}
    {% else %}
        {% set types, drivers_names = {}, {'DATETIMETZ': 'timestamptz', 'LONGINTEGER': 'bigint', 'FIXED': 'bigint'} %}
        {% for column in wanted %}
            {% do types.update({column.name | lower: drivers_names.get(column.dtype, column.dtype)}) %}
        {% endfor %}
        {% do workaudit.add_columns(relation, types) %}
    {% endif %}
    {{ return(wanted | map(attribute='name') | list) }}
{% endmacro %}


{% macro add_columns(relation, types) %}
    {% set present = adapter.get_columns_in_relation(relation) | map(attribute='name') | map('lower') | list %}
    {% set absent = [] %}
    {% for column, type in types.items() if column not in present %}
        {% do absent.append(column ~ ' ' ~ type) %}
    {% endfor %}
    {% if absent %}
        {% call statement('alter') %}
            {{ adapter.dispatch('add_columns', 'workaudit')(relation, absent) }}
        {% endcall %}
    {% endif %}
{% endmacro %}
