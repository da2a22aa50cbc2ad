select '{{ invocation_id }}' as snapshot_id, work_id, attempt_id, outcome, happened_at as recorded_at, actor as authorized_by
from {{ ref('job_cut') }}
where ledger = 'terminal'
