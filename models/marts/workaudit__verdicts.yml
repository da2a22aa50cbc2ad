models:
  - name: workaudit__verdicts
    description: >
      One row for each id that the audit remembers, at its source's newest snapshot.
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
      - name: namespace
        data_type: string
        description: The first half of an id; `default` where the evidence gives none.
      - name: work_id
        data_type: string
        description: The second half of an id, as exact text.
      - name: verdict
        data_type: string
        description: CONSERVED, MISSING, DUPLICATE_STATE, PHANTOM, EXPIRED_LEASE, MISSED_DEADLINE or UNVERIFIABLE.
      - name: bucket
        data_type: string
        description: Where a CONSERVED id is (queued, leased or terminal); otherwise null.
      - name: reason
        data_type: string
        description: The case that led to the verdict, such as `two_leases`.
      - name: attention
        data_type: string
        description: Why a CONSERVED id still wants a look (such as failed, starved, overdue or unserved); otherwise null.
      - name: accepted_at
        data_type: *instant
        description: When the work was accepted.
