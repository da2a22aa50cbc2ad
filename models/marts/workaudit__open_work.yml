models:
  - name: workaudit__open_work
    description: >
      One row for each id that is owed now, because it waits, runs or is a finding that nobody has resolved.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: namespace
        data_type: string
        description: The first half of an id; `default` where the evidence gives none.
      - name: work_id
        data_type: string
        description: The second half of an id, as exact text.
      - name: task
        data_type: string
        description: The kind of work, where the evidence names it.
      - name: queue
        data_type: string
        description: The queue that holds it, where the evidence names it.
      - name: verdict
        data_type: string
        description: CONSERVED, or the finding that stands.
      - name: bucket
        data_type: string
        description: Where a CONSERVED id is; otherwise null.
      - name: reason
        data_type: string
        description: The case that led to the verdict.
      - name: attention
        data_type: string
        description: Why a CONSERVED id still wants a look; otherwise null.
      - name: accepted_at
        data_type: &instant "{{ 'timestamp' if target.type in ['spark', 'databricks', 'bigquery'] else 'timestamptz' }}"
        description: When the work was accepted.
      - name: since
        data_type: *instant
        description: When it entered the place where it was last seen.
      - name: available_at
        data_type: *instant
        description: When it may run.
      - name: due_at
        data_type: *instant
        description: Its deadline.
      - name: worker_id
        data_type: string
        description: The last worker that held it.
      - name: parent_id
        data_type: string
        description: The work that asked for it.
      - name: is_paused
        data_type: boolean
        description: It waits for a person, and not for a worker.
