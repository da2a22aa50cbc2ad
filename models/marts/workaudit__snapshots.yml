models:
  - name: workaudit__snapshots
    description: >
      One row for each snapshot ever audited, as of its last audit.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: snapshot_id
        data_type: string
        description: The snapshot, as the evidence names it.
      - name: cutoff_at
        data_type: &instant "{{ 'timestamp' if target.type in ['spark', 'databricks', 'bigquery'] else 'timestamptz' }}"
        description: The instant that the snapshot describes.
      - name: verdict
        data_type: string
        description: The first of MISSING, DUPLICATE_STATE, PHANTOM, EXPIRED_LEASE and UNVERIFIABLE that the snapshot contains, else CONSERVED.
      - name: reason
        data_type: string
        description: Why the cut is incoherent, or the commonest reason behind the verdict.
      - name: detail
        data_type: string
        description: Which ledgers were unread or miscounted; otherwise null.
      - name: next_step
        data_type: string
        description: What to check next. It never asks for a replay or a deletion.
      - name: is_coherent
        data_type: boolean
        description: Whether the four ledgers were read whole, within the skew bound.
      - name: is_newest
        data_type: boolean
        description: Whether no audited snapshot of this source has a later cutoff. One that was ahead of the clock counts last.
      - name: skew_seconds
        data_type: &seconds "{{ 'numeric /* 38, 9 */' if target.type == 'bigquery' else 'decimal(18,6)' }}"
        description: How far from the cutoff the ledgers were read.
      - name: max_skew_seconds
        data_type: *seconds
        description: The skew that the snapshot declared as acceptable.
      - name: largest_skew_seconds
        data_type: *seconds
        description: The largest skew of this source up to this snapshot.
      - name: conserved_count
        data_type: bigint
        description: Ids that are CONSERVED; the sum of the three buckets.
      - name: queued_count
        data_type: bigint
        description: CONSERVED ids in the queued bucket.
      - name: leased_count
        data_type: bigint
        description: CONSERVED ids in the leased bucket.
      - name: terminal_count
        data_type: bigint
        description: CONSERVED ids in the terminal bucket.
      - name: attention_count
        data_type: bigint
        description: CONSERVED ids that need attention.
      - name: missing_count
        data_type: bigint
        description: Ids whose verdict is MISSING.
      - name: duplicate_state_count
        data_type: bigint
        description: Ids whose verdict is DUPLICATE_STATE.
      - name: phantom_count
        data_type: bigint
        description: Ids whose verdict is PHANTOM.
      - name: expired_lease_count
        data_type: bigint
        description: Ids whose verdict is EXPIRED_LEASE.
      - name: unverifiable_count
        data_type: bigint
        description: Ids whose verdict is UNVERIFIABLE.
      - name: open_count
        data_type: bigint
        description: Findings that are confirmed and not acknowledged.
      - name: pending_count
        data_type: bigint
        description: Findings that have not yet outlasted the skew bound, and are not acknowledged.
      - name: acknowledged_count
        data_type: bigint
        description: Findings that an operator had acknowledged.
      - name: oldest_open_at
        data_type: *instant
        description: The earliest first_seen_at among the open findings.
      - name: accepted_rows
        data_type: bigint
        description: Rows that arrived in the accepted ledger.
      - name: queued_rows
        data_type: bigint
        description: Rows that arrived in the queued ledger.
      - name: leased_rows
        data_type: bigint
        description: Rows that arrived in the leased ledger.
      - name: terminal_rows
        data_type: bigint
        description: Rows that arrived in the terminal ledger.
      - name: totals_balance
        data_type: boolean
        description: What a count check would have said, that is, whether accepted rows equal queued, leased and terminal rows together.
      - name: rows_without_work_id
        data_type: bigint
        description: Ledger rows with no work_id. workaudit__finding_rows keeps them.
      - name: rows_of_unknown_snapshot
        data_type: bigint
        description: Ledger rows in the same evidence that named no known snapshot.
      - name: watermark
        data_type: string
        description: The transaction, offset or barrier of the cut, as the evidence states it.
      - name: note
        data_type: string
        description: What the collector said this evidence can and cannot show.
      - name: decides
        data_type: boolean
        description: Whether the source's status rests on it, as on its newest and its newest coherent snapshot.
      - name: missed_deadline_count
        data_type: bigint
        description: Ids that are MISSED_DEADLINE.
      - name: rows_after_cutoff
        data_type: bigint
        description: Rows of a log that lie after the cutoff, and wait for the next audit.
      - name: listed_since
        data_type: *instant
        description: The earliest acceptance among the finished ids that it lists; for a log, its first row.
      - name: bookmark
        data_type: string
        description: How far the command has read a log. Null if it must read all of it again.
