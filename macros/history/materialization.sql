{# Appends the model's rows once for each audit_id. It never rebuilds, so --full-refresh erases nothing. #}
{% materialization workaudit_history, default %}
    {% set name = model.name | replace('hist_workaudit__', '') %}
    {% set relation = this.incorporate(type='table') %}
    {% set existing = load_cached_relation(relation) %}

    {{ run_hooks(pre_hooks) }}
    {% if existing is none %}
        {% call statement('create') %}
            {{ adapter.dispatch('create_history', 'workaudit')(relation, workaudit.no_history(name)) }}
        {% endcall %}
    {% endif %}
    {% set audited = adapter.dispatch('audited_rows', 'workaudit')(sql) %}
    {% call statement('main') %}
        insert into {{ relation }}
        select {{ workaudit.history_columns(name) | join(', ') }}
        from (
            {{ audited }}
        ) as audited
        where audit_id > (select coalesce(max(audit_id), 0) from {{ relation }})
    {% endcall %}
    {% if name == 'snapshots' %}
        {% do adapter.dispatch('sweep_history', 'workaudit')(relation) %}
    {% endif %}
    {{ run_hooks(post_hooks) }}

    {% do apply_grants(relation, config.get('grants'), should_revoke=existing is not none) %}
    {% do persist_docs(relation, model) %}
    {% do adapter.commit() %}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{% macro default__create_history(relation, no_rows) %}
    create table {{ relation }} as {{ no_rows }}
{% endmacro %}

{% macro postgres__create_history(relation, no_rows) %}
    create table {{ relation }} as {{ no_rows }};
    create index on {{ relation }} (audit_id)
{% endmacro %}

{% macro spark__create_history(relation, no_rows) %}
    create table {{ relation }} {{ file_format_clause() }} as {{ no_rows }}
{% endmacro %}


{% macro default__audited_rows(sql) %}
    {{ return(sql) }}
{% endmacro %}

{#
    Postgres runs `create table as` in parallel, and `insert` not. This run's tables have no statistics yet,
    so it would also join millions of rows in a loop, or sort them all to pick out a few. That leaves hash joins.
#}
{% macro postgres__audited_rows(sql) %}
    {% call statement('audited') %}
        set local enable_nestloop = off;
        set local enable_mergejoin = off;
        {{ workaudit.without_compiling() }}
        create temporary table workaudit_audited on commit drop as {{ sql }}
    {% endcall %}
    {{ return('select * from workaudit_audited') }}
{% endmacro %}


{# Frees what a repeated audit replaced, so that a dead collector does not fill the disk. #}
{% macro default__sweep_history(snapshots) %}
    {% for name, audit_id in [('findings', 'audit_id'), ('rows', 'rows_audit_id'), ('snapshots', 'audit_id')] %}
        {% set of_replaced = 'from ' ~ snapshots ~ ' as gone where ' ~ workaudit.is_replaced('gone', snapshots, by=audit_id) %}
        {% call statement('sweep') %}
            delete from {{ snapshots if name == 'snapshots' else workaudit.history_relation(name) }} as kept
            using {{ snapshots }} as replaced
            where
                kept.audit_id = replaced.{{ audit_id }}
                and kept.source = replaced.source
                and kept.snapshot_id = replaced.snapshot_id
                and {{ workaudit.is_replaced('replaced', snapshots, by=audit_id) }}
                {# The same audits as a range, which an index finds without a scan of all history. #}
                and kept.audit_id between (select min({{ audit_id }}) {{ of_replaced }})
                    and (select max({{ audit_id }}) {{ of_replaced }})
        {% endcall %}
    {% endfor %}
    {% call statement('sweep') %}
        delete from {{ workaudit.history_relation('namespaces') }} as kept
        where {{ workaudit.is_not_in(workaudit.speaking_snapshots(snapshots), 'rows_audit_id') }}
    {% endcall %}
{% endmacro %}

{# Parquet tables cannot delete. Replaced rows stay, unread, until a prune. #}
{% macro spark__sweep_history(snapshots) %}
{% endmacro %}
