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
    {% if before is none and snapshot_id is none and workaudit.history_relation('tails') %}
        {% do workaudit.delete_history('tails', 'kept.source = ' ~ workaudit.literal(source | string)) %}
    {% endif %}
    {% do workaudit.forget_effects(before, source) if snapshot_id is none else none %}
    {% do adapter.commit() %}
{% endmacro %}


{# For `workaudit watch`. `firsts` gives each of its sources the cutoff before which no snapshot is its own. #}
{% macro trim_history(before, firsts) %}
    {% set own = [] %}
    {% for source, first in firsts.items() %}
        {% do own.append('source = ' ~ workaudit.literal(source)
            ~ ' and cutoff_at >= ' ~ workaudit.as_instant(workaudit.literal(first | string), 'text')) %}
    {% endfor %}
    {% do workaudit.prune_snapshots(before, none, none, '(' ~ own | join(' or ') ~ ')') %}
    {% do adapter.commit() %}
{% endmacro %}


{% macro prune_snapshots(before, source, snapshot_id, among='true') %}
    {% do workaudit.migrate_history() %}
    {% set conditions = [among] %}
    {% for column, value in {'source': source, 'snapshot_id': snapshot_id}.items() if value is not none %}
        {% do conditions.append(column ~ ' = ' ~ workaudit.literal(value | string)) %}
    {% endfor %}
    {% if before is not none %}
        {% set time = workaudit.as_instant(workaudit.literal(before | string), 'text') %}
        {% do conditions.append('not decides and coalesce(cutoff_at < ' ~ time ~ ', true)') %}
        {% do workaudit.delete_history('problems', 'kept.noted_at < ' ~ time ~ ' and exists (select 1 from '
            ~ workaudit.history_relation('problems') ~ ' as later where later.job = kept.job and later.noted_at > kept.noted_at)') %}
    {% endif %}
    {% set snapshots = workaudit.history_relation('snapshots') %}
    {% set chosen = 'select * from (' ~ workaudit.standing_snapshots(snapshots) ~ ') as standing where '
        ~ conditions | join(' and ') %}
    {% if before is none %}
        {% do workaudit.refuse_to_hide(ref('workaudit', 'workaudit__incidents'),
            'source in (select source from (' ~ chosen ~ ') as chosen where is_last_coherent)',
            'select source, max(cutoff_at) as cutoff_at from (' ~ chosen ~ ') as chosen where is_last_coherent group by source') %}
    {% endif %}

    {# The mark is the commit. It outlasts the snapshot, so that a folder which is still there stays pruned. #}
    {% set columns = workaudit.history_columns('snapshots') %}
    {% set marked %}
        select
            {{ columns | reject('in', ['audit_id', 'pruned']) | join(', ') }},
            {{ workaudit.next_audit_id() }} as audit_id,
            case
                when {{ snapshot_id is none }} and not is_ahead and cutoff_at is not null then 'with_earlier' else 'alone'
            end as pruned
        from ({{ chosen }}) as chosen
    {% endset %}
    {% call statement('mark') %}{{ workaudit.insert_by_name(snapshots, columns, marked) }}{% endcall %}
    {% do workaudit.forget_pruned(snapshots) %}
{% endmacro %}


{# dbt run-operation workaudit.reset_history #}
{% macro reset_history() %}
    {% do workaudit.forget_effects() %}
    {% for name in (['snapshots', 'tails'] + workaudit.history_tables() | list) | unique if workaudit.history_relation(name) %}
        {% do workaudit.delete_history(name, 'true') %}
    {% endfor %}
    {% for name in ['int_workaudit__ids', 'int_workaudit__judged', 'workaudit__gate'] %}
        {% set last_run = load_relation(ref('workaudit', name)) %}
        {% do adapter.dispatch('delete_rows', 'workaudit')(last_run, 'true') if last_run else none %}
    {% endfor %}
    {% do adapter.commit() %}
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


{# An id is forgotten whole or not at all, since its verdict is worked out from all its sightings. #}
{% macro forget_pruned(snapshots) %}
    {% set live = workaudit.current_snapshots(snapshots) %}
    {% set needed = workaudit.ids_still_needed(live) %}
    {% set listed = needed ~ ' union all ' ~ workaudit.ids_still_listed(live) %}
    {% do workaudit.count_forgotten(snapshots, listed) %}
    {% do workaudit.delete_history('days',
        'not exists (select 1 from (' ~ live ~ ') as live where live.pruned is null and live.source = kept.source)') %}
    {% for name, audit, slot, ids in [
        ('endings', 'rows_audit_id', 'rows_slot', listed),
        ('sightings', 'changes_audit_id', 'slot', needed),
        ('findings', 'changes_audit_id', 'slot', needed),
    ] %}
        {% set is_forgotten %}
            {{ workaudit.is_pointed_at('select * from (' ~ live ~ ') as live where pruned is not null', audit, slot) }}
            and not exists (
                select 1
                from {{ workaudit.history_relation(name) }} as stored
                inner join ({{ live }}) as live on stored.audit_id = live.{{ audit }} and stored.slot = live.{{ slot }}
                inner join ({{ ids }}) as needed
                    on live.source = needed.source and stored.namespace = needed.namespace and stored.work_id = needed.work_id
                where
                    stored.audit_id = kept.audit_id and stored.slot = kept.slot
                    and stored.namespace = kept.namespace and stored.work_id = kept.work_id
            )
        {% endset %}
        {% do workaudit.delete_history(name, is_forgotten) %}
    {% endfor %}
    {% do workaudit.delete_unreachable() %}

    {% set is_unneeded %}
        coalesce(kept.pruned, '') = 'with_earlier'
        and exists (
            select 1 from {{ snapshots }} as later
            where later.source = kept.source and later.pruned = 'with_earlier' and later.cutoff_at > kept.cutoff_at
        )
        {% for name, audit, slot in [
            ('endings', 'rows_audit_id', 'rows_slot'),
            ('sightings', 'changes_audit_id', 'slot'),
            ('findings', 'changes_audit_id', 'slot'),
        ] %}
            and not exists (
                select 1 from {{ workaudit.history_relation(name) }} as stored
                where stored.audit_id = kept.{{ audit }} and stored.slot = kept.{{ slot }}
            )
        {% endfor %}
    {% endset %}
    {% do workaudit.delete_history('snapshots', is_unneeded) %}
{% endmacro %}


{# Those that are still sighted, or still a finding, or that changed in a snapshot which is kept, or had an incident. #}
{% macro ids_still_needed(live) -%}
    {% for name, stands in {'sightings': 'kinds <> 0', 'findings': 'verdict is not null and resolved_at is null'}.items() %}
        select of_source as source, namespace, work_id
        from (
            select
                changes.*,
                live.source as of_source,
                live.pruned,
                live.snapshots_kept,
                row_number() over (
                    partition by live.source, changes.namespace, changes.work_id
                    order by live.cutoff_at desc, live.snapshot_id desc
                ) as recency
            from {{ workaudit.history_relation(name) }} as changes
            inner join (
                select live.*, count(case when pruned is null then 1 end) over (partition by source) as snapshots_kept
                from ({{ live }}) as live
            ) as live on changes.audit_id = live.changes_audit_id and changes.slot = live.slot
        ) as dated
        where pruned is null or (recency = 1 and {{ stands }})
            {%- if name == 'findings' %}
            or (pruned = 'with_earlier' and confirmed_at is not null and snapshots_kept > 0)
            {%- endif %}
        {{ 'union all' if not loop.last }}
    {% endfor %}
{%- endmacro %}


{#
    Those whose ending the evidence may still list: it could lose the outcome before the acceptance. The last audit
    names them, unless it was of other sources or of a log's changes. Else they are known by their age.
#}
{% macro ids_still_listed(live) -%}
    {%- set ids, digests = load_relation(ref('workaudit', 'int_workaudit__ids')), workaudit.history_relation('digests') %}
    select snapshots.source, endings.namespace, endings.work_id
    from {{ workaudit.history_relation('endings') }} as endings
    inner join (
        select
            live.*,
            min(case when pruned is null then oldest_settled_at end) over (partition by source) as still_listed_since
        from ({{ live }}) as live
    ) as snapshots on endings.audit_id = snapshots.rows_audit_id and endings.slot = snapshots.rows_slot
    {%- if ids %}
    left join (
        select source, max(rows_slot) as cut_number
        from ({{ workaudit.standing_snapshots(workaudit.history_relation('snapshots')) }}) as standing
        where is_last_coherent
            {%- if digests %} and source not in (select source from {{ digests }}){% endif %}
        group by source
        having count(*) = 1 and max(rows_audit_id) = (select max(audit_id) from {{ ids }})
    ) as last_cuts on snapshots.source = last_cuts.source
    left join {{ ids }} as ids
        on last_cuts.cut_number = ids.cut_number and endings.namespace = ids.namespace and endings.work_id = ids.work_id
    {%- endif %}
    where snapshots.pruned is null or (
        endings.accepted_at >= snapshots.still_listed_since
        {%- if ids %} and (last_cuts.source is null or ids.work_id is not null){% endif %}
    )
{%- endmacro %}
