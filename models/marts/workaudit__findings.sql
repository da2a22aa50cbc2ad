select
    source,
    snapshot_id,
    cutoff_at,
    namespace,
    work_id,
    verdict,
    reason,
    opened_at as first_seen_at,
    confirmed_at is not null as is_confirmed,
    is_acknowledged,
    {{ workaudit.next_step('verdict', 'reason') }} as next_step,
    task,
    queue,
    labels,
    detail,
    resolved_at is not null as is_resolved
from {{ workaudit.findings_by_snapshot() }} as findings
