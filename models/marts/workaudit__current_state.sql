{% set counts = workaudit.id_counts() + ['open_count', 'pending_count', 'acknowledged_count'] %}

with

snapshots as (
    select
        standing.*,
        sources.status,
        sources.verdict as source_verdict,
        sources.reason as source_reason,
        sources.is_stale or sources.doubt is not null as is_in_doubt
    from {{ ref('workaudit', 'workaudit__source_status') }} as sources
    inner join {{ workaudit.standing() }} as standing
        on
            sources.source = standing.source
            and sources.snapshot_id = standing.snapshot_id
            and sources.cutoff_at is not distinct from standing.cutoff_at
),

-- A snapshot with no counts by namespace, such as an empty one, stands whole in one row.
namespaces as (
    select
        snapshots.source,
        counts.namespace,
        snapshots.snapshot_id,
        snapshots.cutoff_at,
        snapshots.status,
        snapshots.source_verdict,
        snapshots.source_reason,
        snapshots.is_coherent,
        snapshots.is_in_doubt,
        snapshots.skew_seconds,
        {% for name in counts %}
            coalesce(counts.{{ name }}, snapshots.{{ name }}) as {{ name }},
        {% endfor %}
        case when counts.namespace is null then snapshots.oldest_open_at else counts.oldest_open_at end
            as oldest_open_at
    from snapshots
    left join {{ ref('workaudit', 'hist_workaudit__namespaces') }} as counts
        on snapshots.revision = counts.revision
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
    {{ counts | join(', ') }},
    oldest_open_at,
    cast({{ workaudit.seconds_between('oldest_open_at', 'cutoff_at') }} as {{ workaudit.sql_type('seconds') }})
        as oldest_open_seconds,
    status as source_status
from namespaces
