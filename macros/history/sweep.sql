{#
    The statements that follow a commit, and free what no audit will read again. Nothing depends on them: an engine
    that cannot delete leaves these rows until a prune.
#}
{% macro sweep() %}
    {% if not adapter.dispatch('can_delete', 'workaudit')() %}
        {{ return([]) }}
    {% endif %}
    {% set hist = workaudit.history_place %}
    {% set revisions, timeline = workaudit.step_table('revisions'), workaudit.step_table('timeline') %}
    {% set id = ['revision', 'namespace', 'work_id'] %}
    {% set audit_id = '(select max(audit_id) from ' ~ timeline ~ ')' %}

    {% set dead = workaudit.dead_revisions(audit_id) %}

    {# Healthy work needs no state once it has ended. The delay lets recent snapshots be judged again exactly. #}
    {% set healthy_and_over %}
        select owed.revision, owed.namespace, owed.work_id
        from {{ hist('owed') }} as owed
        inner join {{ revisions }} as revisions on owed.revision = revisions.revision
        inner join (
            select revisions.source_number, closing.namespace, closing.work_id, max(closing.revision) as revision
            from {{ hist('owed') }} as closing
            inner join {{ revisions }} as revisions on closing.revision = revisions.revision
            where not revisions.is_recent and not closing.is_owed and not closing.had_incident
            group by revisions.source_number, closing.namespace, closing.work_id
        ) as closings
            on
                revisions.source_number = closings.source_number
                and owed.namespace = closings.namespace and owed.work_id = closings.work_id
        where owed.revision <= closings.revision
    {% endset %}

    {# A completion stands for the events that led to it. Rows with no id, the workers' heartbeats, are stored anew. #}
    {% set events_summed_up %}
        select revision, namespace, work_id
        from (
            select
                events.revision, events.namespace, events.work_id,
                max(ended.heard_at) as heard_at,
                max(max(events.occurred_at)) over (partition by ended.source_number, events.namespace, events.work_id) as last_at
            from {{ hist('events') }} as events
            inner join (
                select source_number, revision from {{ revisions }} union all select source_number, revision from {{ timeline }}
            ) as revisions on events.revision = revisions.revision
            inner join (
                select timeline.source_number, endings.namespace, endings.work_id, endings.heard_at
                from {{ hist('endings') }} as endings
                inner join {{ timeline }} as timeline on endings.revision = timeline.revision
                where timeline.part = 'read' and endings.outcome in ({{ workaudit.outcomes_that_are('final') }})
                union all
                select source_number, 'default', '', {{ workaudit.far_future() }} from {{ timeline }} where part = 'read'
            ) as ended
                on revisions.source_number = ended.source_number and events.namespace = ended.namespace and events.work_id = ended.work_id
            group by ended.source_number, events.revision, events.namespace, events.work_id
        ) as kept
        where last_at <= heard_at and revision < {{ audit_id }}
    {% endset %}

    {% set no_longer_shown %}
        select revision from {{ revisions }} where not is_recent
    {% endset %}

    {% set said_again %}
        select revision from ({{ workaudit.live_revisions(hist('snapshots')) }}) as live
        where not is_current and not holds_rows and not is_correction and withdraws_from is null
    {% endset %}

    {# The note of what a dead audit saw of a log stays until that log is read again. #}
    {% set spent_reads %}
        select reads.audit_id from {{ hist('reads') }} as reads
        left join (
            select source, max(read_revision) as revision from {{ hist('snapshots') }} where is_coherent group by source
        ) as lasts on reads.source = lasts.source
        where reads.audit_id < {{ audit_id }}
        group by reads.audit_id
        having count(case when reads.revision > coalesce(lasts.revision, 0) then reads.first_new_row_at end) = 0
    {% endset %}

    {% set superseded_ids %}
        select revisions.revision, 'unjudged' as counted_as from {{ revisions }} as revisions
        inner join {{ timeline }} as timeline on revisions.source = timeline.source and revisions.cutoff_at < timeline.cutoff_at
        where not revisions.is_coherent and not timeline.is_ahead
    {% endset %}

    {% set statements = [] %}
    {% for name, keys, query in [
        ('endings', ['revision'], dead),
        ('owed', ['revision'], dead),
        ('rows', ['revision'], dead),
        ('events', ['revision'], dead),
        ('namespaces', ['revision'], dead ~ ' union all ' ~ no_longer_shown ~ ' union all ' ~ said_again),
        ('snapshots', ['revision'], dead ~ ' union all ' ~ said_again),
        ('owed', id, healthy_and_over),
        ('events', id, events_summed_up),
        ('rows', ['revision', 'counted_as'], superseded_ids),
        ('reads', ['audit_id'], spent_reads),
        ('steps', ['audit_id'], 'select audit_id from ' ~ hist('steps') ~ ' where audit_id < ' ~ audit_id),
    ] if name != 'events' or workaudit.has_sources('events') %}
        {% do statements.extend(workaudit.deleting(name, keys, query)) %}
    {% endfor %}
    {{ return(statements) }}
{% endmacro %}


{# A query: the revisions, up to those of this audit, that an audit left when it died or that a correction withdrew. #}
{% macro dead_revisions(audit_id) -%}
    {%- set reads, snapshots = workaudit.history_place('reads'), workaudit.history_place('snapshots') -%}
    select used.revision
    from (select audit_id, revision from {{ reads }} union all select audit_id, revision from {{ snapshots }}) as used
    left join ({{ workaudit.live_revisions(snapshots) }}) as live on used.revision = live.revision
    where live.revision is null and used.audit_id <= {{ audit_id }}
{%- endmacro %}
