-- The clock is read as the transaction begins, so a row that the cut saw can be a moment later than it.
with cut as (
    select max(happened_at) as cutoff_at from {{ ref('job_cut') }}
)

select
    '{{ invocation_id }}' as snapshot_id,
    'shop' as source,
    cutoff_at,
    cutoff_at as accepted_read_at,
    cutoff_at as queued_read_at,
    cutoff_at as leased_read_at,
    cutoff_at as terminal_read_at
from cut
