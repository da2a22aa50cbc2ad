select '{{ invocation_id }}' as snapshot_id, work_id, attempt_id, actor as worker_id, due_at as lease_expires_at
from {{ ref('job_cut') }}
where ledger = 'leased'
