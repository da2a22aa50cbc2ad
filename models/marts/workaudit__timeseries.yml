models:
  - name: workaudit__timeseries
    description: >
      One row for each snapshot that has a cutoff, ready to chart. Every count is null where the cut was
      incoherent.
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
        description: The verdict of the snapshot.
      - name: is_coherent
        data_type: boolean
        description: Whether the four ledgers were read whole, within the skew bound.
      - name: skew_seconds
        data_type: &seconds "{{ 'numeric /* 38, 9 */' if target.type == 'bigquery' else 'decimal(18,6)' }}"
        description: How far from the cutoff the ledgers were read.
      - name: max_skew_seconds
        data_type: *seconds
        description: The skew that the snapshot declared as acceptable.
      - name: seconds_since_previous
        data_type: *seconds
        description: The time since this source's previous cutoff; null for its first.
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
      - name: missed_deadline_count
        data_type: bigint
        description: Ids that are MISSED_DEADLINE.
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
      - name: oldest_open_seconds
        data_type: *seconds
        description: How long the oldest open finding had lasted at the cutoff; null with none open.
