models:
  - name: int_workaudit__readings
    description: One row for each cutoff at which this run judges a log or a status table.
  - name: int_workaudit__revisions
    description: One row for each stored revision that this audit continues from.
  - name: int_workaudit__recalled
    description: One row for each followed id that history knows, with its last state and ending.
  - name: int_workaudit__rows
    description: One row for each ledger row of a followed id, and for each with no id.
  - name: int_workaudit__judged
    description: One row for each followed id at each place, with its verdict, its incident and any decision.
  - name: int_workaudit__job_rows
    description: One row for each row of a status table at each cutoff, with the state that it shows.
  - name: int_workaudit__log_words
    description: One row for each word that a log has for an event, with its meaning.
  - name: int_workaudit__log_events
    description: One row for each distinct event of a followed id, new or kept.
  - name: int_workaudit__log_roles
    description: One row for each such event at each cutoff by which its id has news, with its role.
  - name: int_workaudit__log_states
    description: One row for each followed id of a log at each of those cutoffs, with where its events leave it.
  - name: int_workaudit__log_rows
    description: One row for each ledger row that those states stand for.
