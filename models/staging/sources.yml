sources:
  - name: workaudit
    description: The tables that the `workaudit` command fills. Each load replaces the evidence in them.
    schema: "{{ target.schema }}"
    tables:
      - name: snapshots
        identifier: workaudit_raw__snapshots
        description: One row for each loaded snapshot.
        config:
          enabled: "{{ (var('workaudit_snapshots', none) is none) | as_bool }}"
          # The source that is furthest behind, so that a live collector cannot hide a dead one.
          loaded_at_query: >
            select min(cutoff_at)
            from (select max(cutoff_at) as cutoff_at from {{ this }} group by coalesce(source, 'default')) as sources
          freshness:
            error_after:
              count: "{{ ((var('workaudit_max_age_seconds', 0) | float or 3600) / 60) | round(0, 'ceil') | int | as_number }}"
              period: minute
      - name: accepted
        identifier: workaudit_raw__accepted
        description: One row for each acceptance.
      - name: queued
        identifier: workaudit_raw__queued
        description: One row for each queue entry.
      - name: leased
        identifier: workaudit_raw__leased
        description: One row for each lease.
      - name: terminal
        identifier: workaudit_raw__terminal
        description: One row for each recorded outcome.
      - name: acknowledgements
        identifier: workaudit_raw__acknowledgements
        description: One row for each id given to `workaudit acknowledge`. Loads leave it alone.
      - name: sources
        identifier: workaudit_raw__sources
        description: One row for each loaded event log or status table, with what this run was told about it.
      - name: trims
        identifier: workaudit_raw__trims
        description: One row for each source whose old cycles `workaudit watch` last forgot, with their span.

  - name: workaudit_history
    description: What earlier audits stored. Each audit reads these tables, and adds to them through the models of the same names.
    schema: "{{ target.schema }}"
    tables:
      - {name: steps, identifier: hist_workaudit__steps}
      - {name: reads, identifier: hist_workaudit__reads}
      - {name: endings, identifier: hist_workaudit__endings}
      - {name: owed, identifier: hist_workaudit__owed}
      - {name: rows, identifier: hist_workaudit__rows}
      - {name: events, identifier: hist_workaudit__events}
      - {name: namespaces, identifier: hist_workaudit__namespaces}
      - {name: snapshots, identifier: hist_workaudit__snapshots}
      - name: days
        identifier: hist_workaudit__days
        description: The daily figures of the ids that a prune has forgotten.
      - name: problems
        identifier: hist_workaudit__problems
        description: What the command could not read or finish, for each job.
