sources:
  - name: app
    schema: "{{ target.schema }}"
    tables:
      - name: acceptances
        description: Append-only. (job_id, accepted_at), written when the API answers 202.
      - name: outcomes
        description: Append-only. (job_id, attempt, outcome, recorded_at, cancelled_by).
      - name: jobs
        description: Open work. (id, attempt, run_at, locked_by, locked_until); deleted with its outcome.
