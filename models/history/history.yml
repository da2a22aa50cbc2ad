# macros/history/format.sql has the columns and says how an audit commits. Query the public tables instead.
models:
  - name: hist_workaudit__findings
    description: One row for each finding of each audit of a snapshot. Read it through workaudit__findings.
  - name: hist_workaudit__rows
    description: One row for each kept ledger row of each audit. Read it through workaudit__finding_rows.
  - name: hist_workaudit__namespaces
    description: One row for each namespace in a source's newest snapshot. Read it through workaudit__current_state.
  - name: hist_workaudit__snapshots
    description: One row for each audit of a snapshot, which commits it. Read it through workaudit__snapshots.
