exposures:
  - name: workaudit_dashboard
    label: Work conservation dashboard
    type: dashboard
    maturity: high
    description: >
      The page that `workaudit report` writes, and any dashboard built on these tables or on the files
      that `workaudit export` publishes.
    owner:
      name: Whoever is on call for the audited queues
    depends_on:
      - ref('workaudit', 'workaudit__source_status')
      - ref('workaudit', 'workaudit__incidents')
      - ref('workaudit', 'workaudit__open_work')
      - ref('workaudit', 'workaudit__current_state')
      - ref('workaudit', 'workaudit__timeseries')
      - ref('workaudit', 'workaudit__daily')
      - ref('workaudit', 'workaudit__snapshots')
      - ref('workaudit', 'workaudit__verdicts')
      - ref('workaudit', 'workaudit__findings')
      - ref('workaudit', 'workaudit__finding_rows')
