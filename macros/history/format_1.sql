{# History in format 1, which kept each finding and its rows at every snapshot, and nothing of healthy work. #}
{% macro format_1() %}
    {% set old, no_text, no_time = workaudit.old_table, workaudit.null_as('text'), workaudit.null_as('instant') %}
    {% set of_snapshot = 'old.source = snapshots.source and old.snapshot_id = snapshots.snapshot_id' %}
    {% set is_open = 'is_confirmed and not is_acknowledged' %}
    {% set ctes %}
        last_audits as (
            select *, is_ahead and cutoff_at > current_timestamp as is_still_ahead
            from (
                select *, row_number() over (partition by source, snapshot_id order by audit_id desc) as recency
                from {{ old('snapshots') }}
            ) as audits
            where recency = 1
        ),

        states as (
            select
                old.audit_id, old.source, old.snapshot_id, old.namespace,
                count(case when {{ is_open }} then 1 end) as open_count,
                count(case when {{ is_open }} and verdict <> 'UNVERIFIABLE' then 1 end) as failing_count,
                count(case when not is_confirmed and not is_acknowledged then 1 end) as pending_count,
                count(case when is_acknowledged then 1 end) as acknowledged_count,
                min(case when {{ is_open }} then first_seen_at end) as oldest_open_at
            from {{ old('findings') }} as old
            group by old.audit_id, old.source, old.snapshot_id, old.namespace
        ),

        snapshots as (
            select
                {% for column in [
                    'audit_id', 'rows_audit_id', 'source', 'snapshot_id', 'cutoff_at', 'watermark', 'note', 'detail', 'skew_seconds',
                    'max_skew_seconds', 'accepted_rows', 'queued_rows', 'leased_rows', 'terminal_rows', 'rows_without_work_id',
                    'rows_of_unknown_snapshot', 'oldest_open_at', 'open_count', 'pending_count', 'acknowledged_count',
                ] + workaudit.id_counts() if column != 'missed_deadline_count' %}
                    snapshots.{{ column }},
                {% endfor %}
                coalesce(old.failing_count, 0) as failing_count,
                row_number() over (order by snapshots.source, cutoff_at nulls first, snapshots.snapshot_id) as revision,
                is_coherent and not is_still_ahead as is_coherent,
                coalesce(is_still_ahead, false) as is_ahead,
                case when is_still_ahead then 'UNVERIFIABLE' else verdict end as verdict,
                case when is_still_ahead then 'cutoff_ahead' else reason end as reason,
                {{ no_text }} as pruned,
                -- The newest folder is read again if it is there, to learn what is open and what has ended.
                cutoff_at = max(case when is_coherent and not is_still_ahead then cutoff_at end) over (partition by snapshots.source)
                    as must_be_read_again,
                -- No job is known. Every job answers for what is open or was last audited, until one claims it.
                case
                    when
                        max(rows_audit_id) over (partition by snapshots.source) < max(rows_audit_id) over ()
                        and first_value(open_count + pending_count + acknowledged_count) over (
                            partition by snapshots.source order by is_coherent desc, cutoff_at desc
                        ) = 0
                        then ''
                end as job
            from last_audits as snapshots
            left join (
                select audit_id, source, snapshot_id, sum(failing_count) as failing_count from states
                group by audit_id, source, snapshot_id
            ) as old on old.audit_id = snapshots.audit_id and {{ of_snapshot }}
        ),

        old_rows as (
            select old.*, snapshots.revision from {{ old('rows') }} as old
            inner join snapshots on old.audit_id = snapshots.rows_audit_id and {{ of_snapshot }}
        ),

        found as (
            select
                snapshots.revision, snapshots.next_revision, snapshots.cutoff_at, old.source, old.namespace, old.work_id,
                old.verdict, old.reason, old.first_seen_at, old.is_acknowledged, held.accepted_at, held.outcome, held.detail,
                case when old.is_confirmed then min(case when old.is_confirmed then snapshots.cutoff_at end) over (
                    partition by old.source, old.namespace, old.work_id, old.first_seen_at
                ) end as confirmed_at
            from {{ old('findings') }} as old
            inner join (
                select *, lead(revision) over (partition by source order by revision) as next_revision from snapshots where is_coherent
            ) as snapshots on old.audit_id = snapshots.audit_id and {{ of_snapshot }}
            left join (
                select
                    revision, namespace, work_id, min(case when ledger = 'accepted' then happened_at end) as accepted_at,
                    max(outcome) as outcome, max(case when counted_as = 'unrecognised_outcome' then outcome end) as detail
                from old_rows
                group by revision, namespace, work_id
            ) as held on snapshots.revision = held.revision and old.namespace = held.namespace and old.work_id = held.work_id
        ),

        -- Format 1 cannot say how a finding went away.
        changes as (
            select
                coalesce(present.revision, earlier.next_revision) as revision,
                {% for column in ['source', 'namespace', 'work_id', 'accepted_at'] %}
                    coalesce(present.{{ column }}, earlier.{{ column }}) as {{ column }},
                {% endfor %}
                coalesce(present.first_seen_at, earlier.first_seen_at) as opened_at,
                case when present.work_id is null then 'cleared' end as resolution,
                present.accepted_at is not null as is_promised,
                present.cutoff_at, present.verdict, present.reason, present.confirmed_at, present.is_acknowledged, present.outcome,
                present.detail,
                {% for column in ['bucket', 'task', 'queue', 'labels', 'acknowledged_by', 'acknowledged_why', 'resolved_by', 'resolved_why'] %}
                    {{ no_text }} as {{ column }},
                {% endfor %}
                {% for column in ['acknowledged_until', 'resolved_at', 'resolved_through', 'last_cutoff_at'] %}
                    {{ no_time }} as {{ column }},
                {% endfor %}
                {{ workaudit.null_as('seconds') }} as retention_seconds,
                {{ workaudit.null_as('boolean') }} as runs_unseen
            from found as present
            full outer join (select * from found where next_revision is not null) as earlier
                on present.revision = earlier.next_revision and present.namespace = earlier.namespace and present.work_id = earlier.work_id
        )
    {% endset %}

    {% set counts = {'oldest_open_at': 'states.oldest_open_at'} %}
    {% for name in ['open_count', 'failing_count', 'pending_count', 'acknowledged_count'] %}
        {% do counts.update({name: 'coalesce(states.' ~ name ~ ', 0)'}) %}
    {% endfor %}
    {% set namespaces %}
        select {{ workaudit.old_namespace_counts(counts) }}
        from {{ old('namespaces') }} as old
        inner join snapshots on old.audit_id = snapshots.rows_audit_id and {{ of_snapshot }}
        left join states
            on
                snapshots.audit_id = states.audit_id and old.source = states.source and old.snapshot_id = states.snapshot_id
                and old.namespace = states.namespace
    {% endset %}
    {{ return({'ctes': ctes, 'snapshot_columns': [], 'queries': {'rows': 'select * from old_rows', 'namespaces': namespaces}}) }}
{% endmacro %}
