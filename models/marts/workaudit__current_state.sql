with

snapshots as (
    {{ workaudit.speaking_snapshots(workaudit.whole(ref('workaudit', 'hist_workaudit__snapshots'))) }}
),

counts as (
    select * from {{ workaudit.whole(ref('workaudit', 'hist_workaudit__namespaces')) }}
),

findings as (
    select
        stored.source,
        stored.namespace,
        count(case when stored.is_confirmed and not stored.is_acknowledged then 1 end) as open_count,
        count(case when not stored.is_confirmed and not stored.is_acknowledged then 1 end) as pending_count,
        count(case when stored.is_acknowledged then 1 end) as acknowledged_count,
        min(case when stored.is_confirmed and not stored.is_acknowledged then stored.first_seen_at end)
            as oldest_open_at
    from {{ workaudit.whole(ref('workaudit', 'hist_workaudit__findings')) }} as stored
    inner join snapshots
        on
            stored.audit_id = snapshots.audit_id
            and stored.source = snapshots.source
            and stored.snapshot_id = snapshots.snapshot_id
    group by stored.source, stored.namespace
),

-- A snapshot with no counts by namespace, such as an empty one, stands whole in one row.
namespaces as (
    select
        snapshots.source,
        counts.namespace,
        snapshots.snapshot_id,
        snapshots.cutoff_at,
        snapshots.verdict as source_verdict,
        snapshots.reason as source_reason,
        snapshots.is_coherent,
        snapshots.skew_seconds,
        not snapshots.is_coherent or snapshots.rows_without_work_id + snapshots.rows_of_unknown_snapshot > 0
            as is_in_doubt,
        {% for name in workaudit.id_counts() %}
            coalesce(counts.{{ name }}, snapshots.{{ name }}) as {{ name }},
        {% endfor %}
        {% for name in ['open_count', 'pending_count', 'acknowledged_count'] %}
            case when counts.namespace is null then snapshots.{{ name }} else coalesce(findings.{{ name }}, 0) end
                as {{ name }},
        {% endfor %}
        case when counts.namespace is null then snapshots.oldest_open_at else findings.oldest_open_at end
            as oldest_open_at
    from snapshots
    left join counts
        on
            snapshots.rows_audit_id = counts.audit_id
            and snapshots.source = counts.source
            and snapshots.snapshot_id = counts.snapshot_id
    left join findings on counts.source = findings.source and counts.namespace = findings.namespace
)

select
    source,
    namespace,
    snapshot_id,
    cutoff_at,
    cast(case
        {% for verdict in workaudit.finding_verdicts() %}
            when {{ verdict | lower }}_count > 0 then '{{ verdict }}'
        {% endfor %}
        when is_in_doubt then 'UNVERIFIABLE'
        else 'CONSERVED'
    end as {{ workaudit.sql_type('text') }}) as verdict,
    source_verdict,
    source_reason,
    is_coherent,
    is_in_doubt or open_count > 0 as is_failing,
    skew_seconds,
    queued_count + leased_count + terminal_count as conserved_count,
    {{ workaudit.id_counts() | join(', ') }},
    open_count,
    pending_count,
    acknowledged_count,
    oldest_open_at,
    cast({{ workaudit.seconds_between('oldest_open_at', 'cutoff_at') }} as {{ workaudit.sql_type('seconds') }})
        as oldest_open_seconds
from namespaces
