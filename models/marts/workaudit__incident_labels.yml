models:
  - name: workaudit__incident_labels
    description: One row for each incident and label. Filter by one label, or each incident counts once for every label.
    columns:
      - name: label
        data_type: string
        description: The name of a label.
      - name: value
        data_type: string
        description: Its value; null for work that has none.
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
      - name: verdict
        data_type: string
        description: The last verdict of the run.
      - name: reason
        data_type: string
        description: The last reason of the run.
      - name: state
        data_type: string
        description: open, pending, acknowledged or closed, as of the last audit.
      - name: accepted_at
        data_type: '{{ ''timestamp'' if target.type in [''spark'', ''databricks'', ''bigquery''] else ''timestamptz'' }}'
        description: When the work was accepted; null for a PHANTOM.
      - name: opened_at
        data_type: '{{ ''timestamp'' if target.type in [''spark'', ''databricks'', ''bigquery''] else ''timestamptz'' }}'
        description: The cutoff that first showed it.
      - name: closed_at
        data_type: '{{ ''timestamp'' if target.type in [''spark'', ''databricks'', ''bigquery''] else ''timestamptz'' }}'
        description: The first cutoff without it, or when a person resolved it; null while it stands.
      - name: resolution
        data_type: string
        description: How it closed. ended, returned (to a queue or a lease), redriven (accepted again), rules_changed, resolved (by a person), or cleared (nothing is owed).
