select '{{ invocation_id }}' as snapshot_id, work_id, happened_at as accepted_at
from {{ ref('job_cut') }}
where ledger = 'accepted'
