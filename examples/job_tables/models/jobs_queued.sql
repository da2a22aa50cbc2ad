select '{{ invocation_id }}' as snapshot_id, work_id, attempt_id, due_at as available_at
from {{ ref('job_cut') }}
where ledger = 'queued'
