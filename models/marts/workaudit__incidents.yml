models:
  - name: workaudit__incidents
    description: >
      One row for each unbroken run of findings on one id.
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
        description: The queue that held it, where the evidence names it.
      - name: labels
        data_type: string
        description: A JSON object of the columns that the var workaudit_labels lists.
      - name: verdict
        data_type: string
        description: The last verdict of the run.
      - name: reason
        data_type: string
        description: The last reason of the run.
      - name: detail
        data_type: string
        description: What the reason refers to, such as the outcome that is not recognised.
      - name: state
        data_type: string
        description: open, pending, acknowledged or closed, as of the last audit.
      - name: accepted_at
        data_type: &instant "{{ 'timestamp' if target.type in ['spark', 'databricks', 'bigquery'] else 'timestamptz' }}"
        description: When the work was accepted; null for a PHANTOM.
      - name: opened_at
        data_type: *instant
        description: The cutoff that first showed it.
      - name: confirmed_at
        data_type: *instant
        description: The cutoff from which skew could not account for it; null until then.
      - name: closed_at
        data_type: *instant
        description: The first cutoff without it, or when a person resolved it; null while it stands.
      - name: resolution
        data_type: string
        description: How it closed. ended, returned (to a queue or a lease), redriven (accepted again), rules_changed, resolved (by a person), or cleared (nothing is owed).
      - name: acknowledged_by
        data_type: string
        description: Who last acknowledged it.
      - name: acknowledged_why
        data_type: string
        description: The reason that they gave.
      - name: acknowledged_until
        data_type: *instant
        description: When that acknowledgement ends or ended.
      - name: resolved_by
        data_type: string
        description: Who resolved it.
      - name: resolved_why
        data_type: string
        description: The reason that they gave.
      - name: next_step
        data_type: string
        description: What to check next. It never asks for a replay or a deletion.
      - name: worker_id
        data_type: string
        description: The last worker that held it.
      - name: release
        data_type: string
        description: The release that this worker ran.
      - name: parent_id
        data_type: string
        description: The work that asked for it.
      - name: due_at
        data_type: *instant
        description: Its deadline.
      - name: outcome
        data_type: string
        description: How the work ended, where that closed the incident.
