{#
    History is four append-only tables. An audit appends findings, their rows and its counts under a new
    audit_id, then appends its snapshots. Only rows that a snapshot points at count, so that last insert
    is the commit: an audit that dies before it changes nothing, even on an engine without transactions.

    Users keep these tables across releases. A change here needs a new version and a tested migration.
#}
{% macro history_format_version() %}
    {{ return(1) }}
{% endmacro %}


{% macro history_columns(name) %}
    {% set key = {'audit_id': 'count', 'source': 'text', 'snapshot_id': 'text'} %}
    {% set id_counts = {}.fromkeys(workaudit.id_counts(), 'count') %}
    {{ return({
        'findings': dict(key,
            namespace='text', work_id='text', verdict='text', reason='text',
            first_seen_at='instant', is_confirmed='boolean', is_acknowledged='boolean'),
        'rows': dict(key,
            namespace='text', work_id='text', ledger='text', counted_as='text', attempt_id='text',
            happened_at='instant', available_at='instant', worker_id='text', lease_expires_at='instant',
            outcome='text', authorized_by='text', reopened_at='instant'),
        'namespaces': dict(key, namespace='text', **id_counts),
        'snapshots': dict(key,
            format_version='count', rows_audit_id='count', cutoff_at='instant', watermark='text', note='text',
            verdict='text', reason='text', detail='text', is_coherent='boolean', is_ahead='boolean',
            skew_seconds='seconds', max_skew_seconds='seconds',
            accepted_rows='count', queued_rows='count', leased_rows='count', terminal_rows='count',
            rows_without_work_id='count', rows_of_unknown_snapshot='count',
            open_count='count', pending_count='count', acknowledged_count='count', oldest_open_at='instant',
            **id_counts),
    }[name]) }}
{% endmacro %}


{# The counts of ids that history has for a snapshot and for a namespace. #}
{% macro id_counts() %}
    {% set names = [] %}
    {% for name in ['queued', 'leased', 'terminal', 'attention'] + workaudit.finding_verdicts() %}
        {% do names.append(name | lower ~ '_count') %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}


{# A history table, or none before the first audit. Found by name, since ref() would be a cycle. #}
{% macro history_relation(name) %}
    {% if not workaudit.is_running() or model.resource_type == 'unit_test' %}
        {{ return(none) }}
    {% endif %}
    {% set node = graph.nodes['model.workaudit.hist_workaudit__' ~ name] %}
    {% if node.config.materialized != 'workaudit_history' %}
        {{ workaudit.refuse('A `+materialized` config in your dbt_project.yml reaches ' ~ node.name
            ~ ' and would erase its history. Move that config under the name of your own project.') }}
    {% endif %}
    {% if adapter.get_relation(node.database, node.schema, node.alias ~ '__before_prune') is not none %}
        {{ workaudit.refuse('A prune was interrupted. Drop ' ~ node.alias ~ ' if it exists, then rename '
            ~ node.alias ~ '__before_prune to it.') }}
    {% endif %}
    {{ return(adapter.get_relation(node.database, node.schema, node.alias)) }}
{% endmacro %}


{# What earlier audits stored, to select from. #}
{% macro stored(name) %}
    {{ return(workaudit.history_relation(name) or '(' ~ workaudit.no_history(name) ~ ')') }}
{% endmacro %}


{% macro no_history(name) -%}
    select
    {%- for column, kind in workaudit.history_columns(name).items() %}
        {{ workaudit.null_as(kind) }} as {{ column }}{{ ',' if not loop.last }}
    {%- endfor %}
    where false
{%- endmacro %}


{# The last audit of each snapshot, which replaces its earlier ones. #}
{% macro current_snapshots(snapshots) -%}
    select audits.*
    from {{ snapshots }} as audits
    where not {{ workaudit.is_replaced('audits', snapshots) }}
{%- endmacro %}


{% macro is_replaced(alias, snapshots, by='audit_id') -%}
    exists (
        select 1 from {{ snapshots }} as later
        where
            later.source = {{ alias }}.source
            and later.snapshot_id = {{ alias }}.snapshot_id
            and later.{{ by }} > {{ alias }}.{{ by }}
    )
{%- endmacro %}


{# True for a row, under the alias `kept`, that none of these snapshots points at. #}
{% macro is_not_in(snapshots_query, audit_id) -%}
    not exists (
        select 1 from ({{ snapshots_query }}) as needed
        where
            needed.{{ audit_id }} = kept.audit_id
            and needed.source = kept.source
            and needed.snapshot_id = kept.snapshot_id
    )
{%- endmacro %}


{% macro refuse_newer_history() %}
    {% set snapshots = workaudit.history_relation('snapshots') %}
    {% if snapshots %}
        {% set version = run_query('select max(format_version) from ' ~ snapshots)[0][0] or 0 %}
        {% if version > workaudit.history_format_version() %}
            {{ workaudit.refuse('This history has format ' ~ version ~ ', from a later workaudit. Upgrade.') }}
        {% endif %}
    {% endif %}
    {{ return('') }}
{% endmacro %}
