{# History in format 2, which kept changes to findings, and what each snapshot showed of an id as bits in `kinds`. #}
{% macro format_2() %}
    {% set old, has = workaudit.old_table, workaudit.format_2_has %}
    {% set so_far = 'over (partition by source, namespace, work_id order by revision rows between unbounded preceding and current row)' %}
    {% set of_finding = [
        'verdict', 'reason', 'confirmed_at', 'resolution', 'is_acknowledged', 'acknowledged_by', 'acknowledged_why',
        'acknowledged_until', 'resolved_by', 'resolved_why', 'resolved_at', 'resolved_through',
    ] %}
    {% set ctes %}
        snapshots as (
            select
                *,
                oldest_settled_at as listed_since,
                case when watermark like '% rows read' then cast(replace(watermark, ' rows read', '') as bigint) end as row_count,
                row_number() over (order by source, cutoff_at nulls first, snapshot_id) as revision,
                max(case when is_coherent then cutoff_at end) over (partition by source) as last_cutoff_at
            from (
                select *, row_number() over (partition by source, snapshot_id, cutoff_at order by audit_id desc) as recency
                from {{ old('snapshots') }}
                where format_version = 2
            ) as audits
            where recency = 1
        ),

        {% for name in ['findings', 'sightings'] %}
            {{ name }} as (
                select snapshots.revision, snapshots.source as of_source, old.namespace, old.work_id, old.accepted_at, old.task, old.queue, old.labels,
                {% if name == 'findings' %}
                    old.detail, old.first_seen_at, old.rows_audit_id, old.rows_slot, {{ 'old.' ~ of_finding | join(', old.') }}
                {% else %}
                    old.kinds, nullif(old.outcome, '') as outcome, old.retention_seconds, old.runs_unseen
                {% endif %}
                from {{ old(name) }} as old
                inner join snapshots on old.audit_id = snapshots.changes_audit_id and old.slot = snapshots.slot
                where snapshots.is_coherent
            ),
        {% endfor %}

        merged as (
            select
                coalesce(findings.of_source, sightings.of_source) as source,
                {% for column in ['revision', 'namespace', 'work_id', 'accepted_at', 'task', 'queue', 'labels'] %}
                    coalesce(findings.{{ column }}, sightings.{{ column }}) as {{ column }},
                {% endfor %}
                {{ 'findings.' ~ of_finding | join(', findings.') }},
                findings.detail, findings.first_seen_at as opened_at,
                coalesce(sightings.kinds, 0) as kinds, sightings.outcome, sightings.retention_seconds, sightings.runs_unseen
            from findings
            full outer join sightings
                on findings.revision = sightings.revision and findings.namespace = sightings.namespace and findings.work_id = sightings.work_id
        ),

        carried as (
            select
                source, revision, namespace, work_id, {{ of_finding | join(', ') }}, detail, opened_at, kinds, outcome, runs_unseen,
                {% for column in ['accepted_at', 'task', 'queue', 'labels', 'retention_seconds'] %}
                    coalesce({{ column }}, max({{ column }}) {{ so_far }}) as {{ column }},
                {% endfor %}
                {{ workaudit.any_row(has(0, 1) ~ " or verdict = 'MISSING'", so_far) }} as is_promised,
                coalesce(max(case when verdict is not null then revision end) {{ so_far }}, 0)
                > coalesce(max(case when resolution is not null then revision end) {{ so_far }}, 0) as is_in_incident
            from merged
        ),

        -- While a finding stands, its own row is the id's state.
        changes as (
            select
                carried.*,
                snapshots.cutoff_at,
                snapshots.last_cutoff_at,
                case
                    when carried.is_in_incident or carried.accepted_at is null then null
                    when {{ has(5, 6) }} then 'queued'
                    when {{ has(11, 12) }} then 'leased'
                end as bucket
            from carried
            inner join snapshots on carried.revision = snapshots.revision
            where carried.verdict is not null or not carried.is_in_incident
        )
    {% endset %}

    {# An id that needed its past to be called finished was only sighted. Format 2 kept no time of an ending. #}
    {% set endings %}
        select {{ workaudit.select_list(workaudit.history_columns('endings'), {
            'revision': 'revision', 'namespace': 'namespace', 'work_id': 'work_id', 'outcome': 'outcome', 'task': 'task',
            'accepted_at': 'accepted_at', 'heard_at': 'cutoff_at', 'is_counted': 'is_counted',
            'replaces': 'row_number() over (partition by source, namespace, work_id order by revision) > 1',
            'attention': 'case when ' ~ has(22, 22) ~ ' then outcome end',
        }) }}
        from (
            select
                snapshots.source, snapshots.revision, snapshots.cutoff_at, old.namespace, old.work_id, old.kinds, old.outcome, old.task,
                old.accepted_at, coalesce(old.accepted_at <= counted.last_accepted_at, false) as is_counted
            from {{ old('endings') }} as old
            inner join snapshots on old.audit_id = snapshots.rows_audit_id and old.slot = snapshots.rows_slot
            left join (
                select snapshots.revision, max(days.last_accepted_at) as last_accepted_at from snapshots
                inner join {{ old('days') }} as days on snapshots.source = days.source and snapshots.rows_audit_id >= days.audit_id
                group by snapshots.revision
            ) as counted on snapshots.revision = counted.revision
            where snapshots.is_coherent and old.outcome <> 'cleared'
            union all
            select source, revision, cutoff_at, namespace, work_id, kinds, outcome, task, accepted_at, false from changes
            where not is_in_incident and outcome is not null and accepted_at is not null
        ) as ended
    {% endset %}

    {% set rows %}
        select {{ workaudit.select_list(workaudit.history_columns('rows'), {'revision': 'wanted.revision'}, 'old') }}
        from {{ old('rows') }} as old
        inner join (
            select revision, rows_audit_id, rows_slot, namespace, work_id from findings where verdict is not null
            union all
            select revision, rows_audit_id, rows_slot, null, '' from snapshots
        ) as wanted on old.audit_id = wanted.rows_audit_id and old.slot = wanted.rows_slot and coalesce(old.work_id, '') = wanted.work_id
        where coalesce(old.namespace = wanted.namespace, true)
    {% endset %}

    {% set namespaces %}
        select {{ workaudit.old_namespace_counts({}) }}
        from {{ old('namespaces') }} as old
        inner join snapshots on old.audit_id = snapshots.changes_audit_id and old.slot = snapshots.slot
    {% endset %}

    {% set copied = ['source', 'namespace', 'task', 'last_accepted_at', 'accepted', 'ended'] %}
    {% set days %}
        select {{ workaudit.select_list(workaudit.history_columns('days'), dict(
            zip(copied, copied), timed='0', seconds_to_end='0', due='0', on_time='0'
        )) }}
        from {{ old('days') }}
    {% endset %}

    {% set queries = {'endings': endings, 'rows': rows, 'namespaces': namespaces, 'days': days} %}
    {% if old('tails') %}
        {% set copied = [
            'namespace', 'work_id', 'event', 'occurred_at', 'attempt_id', 'worker_id', 'lease_expires_at', 'available_at',
            'authorized_by', 'task', 'queue',
        ] %}
        {% set events %}
            select distinct {{ workaudit.select_list(workaudit.history_columns('events'), dict(zip(copied, copied), revision='lasts.revision')) }}
            from {{ old('tails') }} as old
            inner join (select source, max(revision) as revision from snapshots where is_coherent group by source) as lasts
                on old.source = lasts.source
            where old.work_id <> ''
        {% endset %}
        {% do queries.update({'events': events}) %}
    {% endif %}

    {{ return({'ctes': ctes, 'queries': queries, 'snapshot_columns': [
        'max_age_seconds', 'blind_spot', 'generation', 'terminal_complete_since', 'runs_unseen', 'reuse_after_seconds',
        'listed_since', 'row_count',
    ]}) }}
{% endmacro %}


{# Whether `kinds` has any of these bits. 0 and 1 were acceptances, 5 and 6 queue entries, 11 and 12 valid leases. #}
{% macro format_2_has(first, last) -%}
    (mod(kinds, {{ 2 ** (last + 1) }}) >= {{ 2 ** first }})
{%- endmacro %}
