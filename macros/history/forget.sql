{# The statements that delete what only pruned snapshots needed. An id is forgotten whole or not at all, and its day keeps its count. #}
{% macro forgetting() %}
    {% set hist, statements = workaudit.history_place, [] %}
    {% set dead = workaudit.dead_revisions('(select max(audit_id) from ' ~ hist('snapshots') ~ ')') %}
    {% for name in ['endings', 'owed', 'rows', 'events', 'namespaces', 'snapshots'] if not adapter.dispatch('can_delete', 'workaudit')() %}
        {% do statements.extend(workaudit.deleting(name, ['revision'], dead)) %}
    {% endfor %}

    {# Each live revision, with what has become of its snapshot. #}
    {% set revisions %}
        (
            select
                source, revision, snapshot_id, cutoff_at, is_log,
                max(pruned) over (partition by source, snapshot_id, cutoff_at) as pruned,
                count(case when is_current and pruned is null then 1 end) over (partition by source) > 0 as is_source_kept,
                min(case when is_current and pruned is null then listed_since end) over (partition by source) as listed_since,
                max(case when pruned = 'with_earlier' then cutoff_at end) over (partition by source) as pruned_until
            from ({{ workaudit.live_revisions(hist('snapshots')) }}) as live
        )
    {% endset %}
    {% set needed = '(select distinct source, namespace, work_id from (' ~ workaudit.ids_still_needed(revisions) ~ ') as ids)' %}

    {% do statements.extend(workaudit.inserting('days', workaudit.days_of(
        '(select ids.* from ' ~ workaudit.remembered_ids() ~ ' as ids inner join ' ~ revisions ~ ' as revisions on ids.revision = revisions.revision
        left join ' ~ needed ~ ' as needed on ' ~ workaudit.same_id('ids', 'needed', 'source') ~ '
        where revisions.pruned is not null and needed.work_id is null)'
    ))) %}
    {% do statements.extend(workaudit.deleting('days', ['source'], 'select source from ' ~ revisions ~ ' as revisions where not is_source_kept')) %}

    {% for name in ['rows', 'events', 'endings', 'owed'] %}
        {% set forgotten %}
            select stored.revision, stored.namespace, stored.work_id
            from {{ hist(name) }} as stored
            inner join {{ revisions }} as revisions on stored.revision = revisions.revision
            left join {{ needed }} as needed
                on revisions.source = needed.source and stored.namespace = needed.namespace and stored.work_id = needed.work_id
            where revisions.pruned is not null and needed.work_id is null
        {% endset %}
        {% do statements.extend(workaudit.deleting(name, ['revision', 'namespace', 'work_id'], forgotten)) %}
    {% endfor %}
    {% do statements.extend(workaudit.deleting('namespaces', ['revision'], 'select revision from ' ~ revisions ~ ' as revisions where pruned is not null')) %}

    {# The last mark stands for all earlier ones, once nothing else is stored under their snapshots. #}
    {% set spent %}
        select revision
        from (
            select
                revisions.revision,
                count(filled.revision) over (partition by revisions.source, revisions.snapshot_id, revisions.cutoff_at) as holders
            from {{ revisions }} as revisions
            left join (
                {% for name in ['endings', 'owed', 'events'] %}
                    select distinct revision from {{ hist(name) }} {{ 'union distinct' if not loop.last }}
                {% endfor %}
            ) as filled on revisions.revision = filled.revision
            where revisions.pruned = 'with_earlier' and revisions.cutoff_at < revisions.pruned_until
        ) as counted
        where holders = 0
    {% endset %}
    {% for name in ['rows', 'snapshots'] %}
        {% do statements.extend(workaudit.deleting(name, ['revision'], spent)) %}
    {% endfor %}
    {{ return(statements) }}
{% endmacro %}


{#
    A query: the ids that are owed, that had a confirmed incident, or that a snapshot which is kept has spoken of.
    And those whose ending a ledger or a table still lists, since it could lose the outcome before the acceptance.
    The last audit's tables name these, if they are there. Else they are known by their age.
#}
{% macro ids_still_needed(revisions) -%}
    {%- set hist = workaudit.history_place -%}
    {%- set ids, timeline = load_relation(workaudit.step_table('ids')), load_relation(workaudit.step_table('timeline')) -%}
    {%- set just_read -%}
        {%- if ids and timeline -%}
            select timeline.source, timeline.source_number from {{ timeline }} as timeline
            inner join ({{ workaudit.standing_snapshots(hist('snapshots')) }}) as standing on timeline.revision = standing.revision
            where standing.is_last_coherent and timeline.part = 'read' and not timeline.is_log
        {%- else -%}
            select source, 0 as source_number from {{ hist('snapshots') }} where false
        {%- endif -%}
    {%- endset -%}
    select source, namespace, work_id from ({{ workaudit.latest(hist('owed'), revisions) }}) as owed
    where is_owed

    union all
    select revisions.source, owed.namespace, owed.work_id from {{ hist('owed') }} as owed
    inner join {{ revisions }} as revisions on owed.revision = revisions.revision
    where revisions.pruned is null or (revisions.pruned = 'with_earlier' and revisions.is_source_kept and owed.confirmed_at is not null)

    union all
    select revisions.source, endings.namespace, endings.work_id from {{ hist('endings') }} as endings
    inner join {{ revisions }} as revisions on endings.revision = revisions.revision
    left join (select distinct source from ({{ just_read }}) as just_read) as just_read on revisions.source = just_read.source
    where revisions.pruned is null or (just_read.source is null and not revisions.is_log and endings.accepted_at >= revisions.listed_since)
    {%- if ids and timeline %}

    union all
    select just_read.source, ids.namespace, ids.work_id from {{ ids }} as ids
    inner join ({{ just_read }}) as just_read on ids.source_number = just_read.source_number
    inner join {{ timeline }} as timeline on ids.source_number = timeline.source_number and ids.last_place = timeline.place
    where timeline.place = timeline.last_place
    {%- endif %}
{%- endmacro %}
