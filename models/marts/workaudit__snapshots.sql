with

snapshots as (
    select * from {{ workaudit.standing() }} as standing
)

select
    source,
    snapshot_id,
    cutoff_at,
    verdict,
    reason,
    detail,
    {{ workaudit.next_step('verdict', 'reason') }} as next_step,
    is_coherent,
    is_newest,
    skew_seconds,
    max_skew_seconds,
    max(skew_seconds) over (partition by source order by cutoff_at nulls first) as largest_skew_seconds,
    queued_count + leased_count + terminal_count as conserved_count,
    queued_count,
    leased_count,
    terminal_count,
    attention_count,
    missing_count,
    duplicate_state_count,
    phantom_count,
    expired_lease_count,
    unverifiable_count,
    open_count,
    pending_count,
    acknowledged_count,
    oldest_open_at,
    accepted_rows,
    queued_rows,
    leased_rows,
    terminal_rows,
    accepted_rows = queued_rows + leased_rows + terminal_rows as totals_balance,
    rows_without_work_id,
    rows_of_unknown_snapshot,
    watermark,
    note,
    decides,
    missed_deadline_count,
    rows_after_cutoff,
    listed_since,
    bookmark
from snapshots
