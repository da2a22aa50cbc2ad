with

snapshots as (
    {{ workaudit.current_snapshots(workaudit.whole(ref('workaudit', 'hist_workaudit__snapshots'))) }}
),

findings as (
    select * from {{ workaudit.whole(ref('workaudit', 'hist_workaudit__findings')) }}
)

select
    findings.source,
    findings.snapshot_id,
    snapshots.cutoff_at,
    findings.namespace,
    findings.work_id,
    findings.verdict,
    findings.reason,
    findings.first_seen_at,
    findings.is_confirmed,
    findings.is_acknowledged,
    {{ workaudit.next_step('findings.verdict', 'findings.reason') }} as next_step
from findings
inner join snapshots
    on
        findings.audit_id = snapshots.audit_id
        and findings.source = snapshots.source
        and findings.snapshot_id = snapshots.snapshot_id
