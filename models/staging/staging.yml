models:
  - name: stg_workaudit__snapshots
    description: One row for each distinct row of the snapshots input, typed, with defaults filled in.
  - name: stg_workaudit__accepted
    description: One row for each row of the accepted ledger, typed, with defaults filled in.
  - name: stg_workaudit__queued
    description: One row for each row of the queued ledger, typed, with defaults filled in.
  - name: stg_workaudit__leased
    description: One row for each row of the leased ledger, typed, with defaults filled in.
  - name: stg_workaudit__terminal
    description: One row for each row of the terminal ledger, typed, with its outcome in lower case.
  - name: stg_workaudit__acknowledgements
    description: One row for each acknowledgement or resolution that is in force, and says who and why.
  - name: stg_workaudit__sources
    description: One row for each log and status table, with its settings and what the command says of this run.
  - name: stg_workaudit__events
    description: One row for each row of each log, under our column names.
  - name: stg_workaudit__jobs
    description: One row for each row of each status table, and of its promises and endings, under our column names.
