sources:
  - name: workaudit_verify
    description: >
      The public tables that `workaudit verify` writes. They exist once it has run, and no verdict depends on them.
    schema: "{{ target.schema }}"
    tables:
      - name: workaudit__deliverable_checks
        description: One row for each source and namespace that was checked, as of its last check.
        columns:
          - name: source
            description: The system that was observed.
          - name: snapshot_id
            description: The snapshot whose completed ids were checked.
          - name: namespace
            description: The first half of an id.
          - name: completed_count
            description: Ids that owe a deliverable.
          - name: absent_count
            description: Those of them with no deliverable.
          - name: failed_count
            description: Those of them whose deliverable fails an expectation.
          - name: suite
            description: The name of the expectation suite.
          - name: verified_at
            description: When the check ran.
          - name: format_version
            description: The layout of these two tables.

      - name: workaudit__deliverable_faults
        description: >
          One row for each completed id with no deliverable, for each id and expectation that it fails, and
          for each checked namespace and failed expectation about the deliverables as a whole.
        columns:
          - name: source
            description: The system that was observed.
          - name: snapshot_id
            description: The snapshot whose completed ids were checked.
          - name: namespace
            description: The first half of an id.
          - name: work_id
            description: The second half of an id; null where the expectation is about the whole.
          - name: fault
            description: Either `no_deliverable` or `failed_expectation`.
          - name: expectation
            description: The type of the expectation that failed.
          - name: column_name
            description: The columns that it looks at.
          - name: description
            description: The expectation's description in the suite.
          - name: suite
            description: The name of the expectation suite.
          - name: verified_at
            description: When the check ran.
