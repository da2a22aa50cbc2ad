models:
  - name: workaudit__gate
    description: >
      One row for each snapshot, verdict and reason that failed the last run or warned in it. Empty when
      all is well.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: snapshot_id
        data_type: string
        description: The snapshot, as the evidence names it.
      - name: verdict
        data_type: string
        description: CONSERVED, MISSING, DUPLICATE_STATE, PHANTOM, EXPIRED_LEASE or UNVERIFIABLE.
      - name: reason
        data_type: string
        description: The case that fails the job, or the kind of attention that warns.
      - name: occurrences
        data_type: bigint
        description: How many ids or rows are concerned; 1 where it is the whole snapshot.
      - name: fails_job
        data_type: boolean
        description: False for attention and for pending findings, which only warn.
      - name: next_step
        data_type: string
        description: What to check next. It never asks for a replay or a deletion.
      - name: detail
        data_type: string
        description: What the reason refers to, such as the outcome that is not recognised.
      - name: first_ids
        data_type: string
        description: Up to five of the ids.
