models:
  - name: workaudit__current_state
    description: >
      One row for each source ever audited and each namespace in its newest snapshot, whether or not the
      source was in the last run. Every source has at least one row.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: namespace
        data_type: string
        description: The first half of an id; null where the row stands for a whole snapshot, as for one with no ids.
      - name: snapshot_id
        data_type: string
        description: The snapshot, as the evidence names it.
      - name: cutoff_at
        data_type: &instant "{{ 'timestamp' if target.type in ['spark', 'databricks', 'bigquery'] else 'timestamptz' }}"
        description: The instant that the snapshot describes.
      - name: verdict
        data_type: string
        description: The worst verdict in this namespace. It is never CONSERVED while the snapshot has rows that could not be placed.
      - name: source_verdict
        data_type: string
        description: The verdict of the whole source.
      - name: source_reason
        data_type: string
        description: Why the cut is incoherent, or the commonest reason behind the snapshot's verdict.
      - name: is_coherent
        data_type: boolean
        description: Whether the four ledgers were read whole, within the skew bound.
      - name: is_failing
        data_type: boolean
        description: Whether there is an open finding here, or the source is stale or in doubt.
      - name: skew_seconds
        data_type: &seconds "{{ 'numeric /* 38, 9 */' if target.type == 'bigquery' else 'decimal(18,6)' }}"
        description: How far from the cutoff the ledgers were read.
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
      - name: oldest_open_at
        data_type: *instant
        description: The earliest first_seen_at among the open findings.
      - name: oldest_open_seconds
        data_type: *seconds
        description: How long the oldest open finding had lasted at the cutoff; null with none open.
      - name: source_status
        data_type: string
        description: The status of the whole source, from workaudit__source_status.
