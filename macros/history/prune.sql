{#
    dbt run-operation workaudit.prune_history --args '{before: "2026-01-01T00:00:00Z"}'

    `before` forgets earlier snapshots, but never a source's newest coherent one: the next audit continues
    from that. `source` alone forgets that source, and `snapshot_id` alone that snapshot. Together they narrow
    each other. What is still owed is never forgotten, and `before` keeps incidents and daily figures too.
#}
{% macro prune_history(before=none, source=none, snapshot_id=none) %}
    {% if before is none and source is none and snapshot_id is none %}
        {{ workaudit.refuse('Say what to prune: before, source or snapshot_id.') }}
    {% endif %}
    {% do workaudit.refuse_to_hide_effects(source) if before is none and snapshot_id is none else none %}
    {% if workaudit.history_relation('snapshots') %}
        {% do workaudit.prune_snapshots(before, source, snapshot_id) %}
    {% endif %}
    {% do workaudit.forget_effects(before, source) if snapshot_id is none else none %}
    {% do workaudit.commit() %}
{% endmacro %}


{% macro prune_snapshots(before, source, snapshot_id) %}
    {% do workaudit.migrate_history() %}
    {% set conditions = ['true'] %}
    {% for column, value in {'source': source, 'snapshot_id': snapshot_id}.items() if value is not none %}
        {% do conditions.append(column ~ ' = ' ~ workaudit.literal(value | string)) %}
    {% endfor %}
    {% if before is not none %}
        {% set time = workaudit.as_instant(workaudit.literal(before | string), 'text') %}
        {% do conditions.append('not decides and coalesce(cutoff_at < ' ~ time ~ ', true)') %}
    {% endif %}
    {% set chosen = 'select * from (' ~ workaudit.standing_snapshots(workaudit.history_place('snapshots')) ~ ') as standing where '
        ~ conditions | join(' and ') %}
    {% if before is none %}
        {% do workaudit.refuse_to_hide(ref('workaudit', 'workaudit__incidents'),
            'source in (select source from (' ~ chosen ~ ') as chosen where is_last_coherent)',
            'select source, max(cutoff_at) as cutoff_at from (' ~ chosen ~ ') as chosen where is_last_coherent group by source') %}
    {% endif %}
    {% do workaudit.run_statements(workaudit.pruning(chosen, is_alone=snapshot_id is not none)) %}
{% endmacro %}


{# For `workaudit watch`, which states for each of its sources the span of cutoffs that it may forget. #}
{% macro trimming() %}
    {% set chosen %}
        select standing.* from ({{ workaudit.standing_snapshots(workaudit.history_place('snapshots')) }}) as standing
        inner join {{ source('workaudit', 'trims') }} as trims on standing.source = trims.source
        where not standing.decides and standing.cutoff_at >= trims.first_cutoff_at and standing.cutoff_at < trims.kept_from
    {% endset %}
    {{ return(workaudit.pruning(chosen, is_alone=false)) }}
{% endmacro %}


{# The mark is the commit. It outlasts the snapshot, so that a folder which is still there stays pruned. #}
{% macro pruning(chosen, is_alone) %}
    {% set hist = workaudit.history_place %}
    {% set marks %}
        select {{ workaudit.select_list(workaudit.history_columns('snapshots'), {
            'audit_id': 'next_audit.audit_id',
            'revision': 'next_audit.audit_id + row_number() over (order by chosen.revision)',
            'is_correction': 'false', 'withdraws_from': workaudit.null_as('instant'), 'holds_rows': 'false',
            'pruned': "'alone'" if is_alone else "case when is_ahead or cutoff_at is null then 'alone' else 'with_earlier' end",
        }, 'chosen') }}
        from ({{ chosen }}) as chosen
        cross join ({{ workaudit.next_audit(hist('steps'), hist('snapshots')) }}) as next_audit
    {% endset %}
    {% set past_problems %}
        select job, noted_at
        from (select job, noted_at, max(noted_at) over (partition by job) as last_at from {{ hist('problems') }}) as noted
        where noted_at < last_at
    {% endset %}
    {{ return(
        workaudit.inserting('snapshots', marks) + workaudit.signing('load') + workaudit.forgetting()
        + workaudit.deleting('problems', ['job', 'noted_at'], past_problems)
    ) }}
{% endmacro %}


{# dbt run-operation workaudit.reset_history #}
{% macro reset_history() %}
    {% do workaudit.forget_effects() %}
    {% do workaudit.migrate_history() if workaudit.history_relation('snapshots') %}
    {% for name in (['snapshots'] + workaudit.history_tables() | list) | unique if name != 'steps' and workaudit.history_relation(name) %}
        {% do workaudit.delete_rows(workaudit.history_relation(name), 'true') %}
    {% endfor %}
    {% set gate = load_relation(ref('workaudit', 'workaudit__gate')) %}
    {% do workaudit.delete_rows(gate, 'true') if gate %}
    {% do workaudit.commit() %}
{% endmacro %}


{% macro refuse_to_hide_effects(source) %}
    {% set incidents = workaudit.effects_history('workaudit__effect_incidents', workaudit.history_place('snapshots')) %}
    {% do workaudit.refuse_to_hide(incidents, 'source = ' ~ workaudit.literal(source | string)) if incidents else none %}
{% endmacro %}


{#
    A resolution that no audit has applied yet counts too, as a retired source may never be audited again.
    One from before the source's cutoff in `newest` was applied, so its incident has opened again.
#}
{% macro refuse_to_hide(incidents, condition, newest=none) %}
    {% set decisions = workaudit.loaded('acknowledgements', []) %}
    {% set owed %}
        select source, count(*) as ids from {{ incidents }} as incidents
        where
            closed_at is null and verdict <> 'PHANTOM' and {{ condition }}
            {% if 'resolved_through' in decisions.columns %}
                and not exists (
                    select 1 from {{ decisions.relation }} as decided
                    {% if newest %}
                        inner join ({{ newest }}) as newest
                            on decided.source = newest.source and decided.resolved_through >= newest.cutoff_at
                    {% endif %}
                    where
                        decided.source = incidents.source and decided.namespace = incidents.namespace
                        and decided.work_id = incidents.work_id and decided.resolved_through >= incidents.opened_at
                )
            {% endif %}
        group by source
    {% endset %}
    {% for source, count in run_query(owed) %}
        {{ workaudit.refuse('Nothing was pruned: the source ' ~ workaudit.printable(source) ~ ' still owes ' ~ count
            ~ ' id(s). End those findings first, with `workaudit resolve --all --source NAME`.') }}
    {% endfor %}
{% endmacro %}
