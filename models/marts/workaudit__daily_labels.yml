models:
  - name: workaudit__daily_labels
    description: One row for each source, label, value and day of acceptance. Filter by one label, or each id counts once for every label.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: label
        data_type: string
        description: The name of a label.
      - name: value
        data_type: string
        description: Its value; null for work that has none.
      - name: accepted_on
        data_type: date
        description: The day of acceptance, in UTC; null if it is not known. An id that is used again counts once, on its first day.
      - name: accepted
        data_type: bigint
        description: Ids accepted on that day.
      - name: ended
        data_type: bigint
        description: Those that had an outcome when they were last seen.
      - name: due
        data_type: bigint
        description: Ids with a deadline that have ended or are a finding.
      - name: on_time
        data_type: bigint
        description: Those of them that ended by their deadline.
      - name: lost
        data_type: bigint
        description: Those that are MISSING or EXPIRED_LEASE, or were when a person resolved them.
      - name: duplicated
        data_type: bigint
        description: Those with an incident of DUPLICATE_STATE.
      - name: missed_deadline
        data_type: bigint
        description: Ids that had a confirmed MISSED_DEADLINE incident.
