models:
  - name: workaudit__endings
    description: >
      One row for each finished id, at the snapshot that first showed it with one outcome and nothing else claiming it.
      An id that is open again and ends again has another.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: snapshot_id
        data_type: string
        description: The snapshot that first showed it finished.
      - name: cutoff_at
        data_type: &instant "{{ 'timestamp' if target.type in ['spark', 'databricks', 'bigquery'] else 'timestamptz' }}"
        description: The cutoff of that snapshot.
      - name: namespace
        data_type: string
        description: The first half of an id; `default` where the evidence gives none.
      - name: work_id
        data_type: string
        description: The second half of an id, as exact text.
      - name: outcome
        data_type: string
        description: How it ended, as the terminal policy names it.
      - name: task
        data_type: string
        description: The kind of work, where the evidence names it.
      - name: accepted_at
        data_type: *instant
        description: When the work was accepted.
      - name: ended_at
        data_type: *instant
        description: When it ended, as the evidence says.
      - name: labels
        data_type: string
        description: A JSON object of the columns that the var workaudit_labels lists.
