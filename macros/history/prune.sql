{#
    dbt run-operation workaudit.prune_history --args '{before: "2026-01-01T00:00:00Z"}'

    `before` forgets earlier snapshots, but never a source's newest or newest coherent one: the next audit
    continues from those. `source` alone forgets that source, and `snapshot_id` alone that snapshot.
    Together they narrow each other.
#}
{% macro prune_history(before=none, source=none, snapshot_id=none) %}
    {% if before is none and source is none and snapshot_id is none %}
        {{ workaudit.refuse('Say what to prune: before, source or snapshot_id.') }}
    {% endif %}
    {% set conditions = ['true'] %}
    {% for column, value in {'source': source, 'snapshot_id': snapshot_id}.items() if value is not none %}
        {% do conditions.append('kept.' ~ column ~ ' = ' ~ workaudit.literal(value | string)) %}
    {% endfor %}
    {% if before is not none %}
        {% set time = workaudit.as_instant(workaudit.literal(before | string), 'text') %}
        {% do conditions.append('(kept.cutoff_at is null or kept.cutoff_at < ' ~ time ~ ')') %}
        {% do conditions.append("exists (select 1 from (" ~ workaudit.newest_coherent_cutoffs() ~ ") as newest
            where newest.source = kept.source and (kept.cutoff_at is null or kept.cutoff_at < newest.cutoff_at))") %}
    {% endif %}
    {% do workaudit.forget_snapshots(conditions | join(' and ')) %}
{% endmacro %}


{# dbt run-operation workaudit.reset_history #}
{% macro reset_history() %}
    {% do workaudit.forget_snapshots('true') %}
    {% for name in ['int_workaudit__ids', 'int_workaudit__disjoint_union', 'workaudit__gate'] %}
        {% set last_run = load_relation(ref('workaudit', name)) %}
        {% do adapter.truncate_relation(last_run) if last_run else none %}
    {% endfor %}
    {% do adapter.commit() %}
{% endmacro %}


{% macro newest_coherent_cutoffs() -%}
    select source, coalesce(
        max(case when is_coherent and not is_ahead then cutoff_at end),
        max(case when not is_ahead then cutoff_at end),
        max(cutoff_at)
    ) as cutoff_at
    from ({{ workaudit.current_snapshots(workaudit.stored('snapshots')) }}) as snapshots
    group by source
{%- endmacro %}


{# Snapshots go first: once they are gone, nothing reads their findings or rows. #}
{% macro forget_snapshots(condition) %}
    {% do workaudit.refuse_newer_history() %}
    {% set snapshots = workaudit.history_relation('snapshots') %}
    {% if snapshots is none %}
        {{ workaudit.refuse('This warehouse has no workaudit history.') }}
    {% endif %}
    {% set delete = adapter.dispatch('delete_history', 'workaudit') %}
    {% do delete(snapshots, workaudit.is_replaced('kept', snapshots) ~ ' or (' ~ condition ~ ')') %}
    {% for name, needed_by, audit_id in [
        ('findings', 'select * from ' ~ snapshots, 'audit_id'),
        ('rows', 'select * from ' ~ snapshots, 'rows_audit_id'),
        ('namespaces', workaudit.speaking_snapshots(snapshots), 'rows_audit_id'),
    ] %}
        {% do delete(workaudit.history_relation(name), workaudit.is_not_in(needed_by, audit_id)) %}
    {% endfor %}
    {% do adapter.commit() %}
{% endmacro %}


{% macro default__delete_history(relation, condition) %}
    {% call statement('delete') %}
        delete from {{ relation }} as kept where {{ condition }}
    {% endcall %}
{% endmacro %}

{% macro spark__delete_history(relation, condition) %}
    {% for sql in [
        'drop table if exists ' ~ relation ~ '__pruned',
        'create table ' ~ relation ~ '__pruned like ' ~ relation,
        'insert into ' ~ relation ~ '__pruned select * from ' ~ relation ~ ' as kept where not (' ~ condition ~ ')',
        'alter table ' ~ relation ~ ' rename to ' ~ relation ~ '__before_prune',
        'alter table ' ~ relation ~ '__pruned rename to ' ~ relation,
        'drop table ' ~ relation ~ '__before_prune',
    ] %}
        {% do run_query(sql) %}
    {% endfor %}
{% endmacro %}
