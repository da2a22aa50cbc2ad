# macros/history/format.sql has every column, and says how an audit commits. Query the public tables instead.
models:
  - name: hist_workaudit__steps
    description: One row for the beginning of the current audit, and one for each model that it has built.
  - name: hist_workaudit__reads
    description: One row for each revision that an audit set out to write. Read it through workaudit__last_run.
  - name: hist_workaudit__endings
    description: One row for each finished id, written once. Read it through workaudit__endings.
    columns:
      - {name: replaces, description: The id has an earlier ending.}
      - {name: heard_at, description: The last event of its log. Rows up to then are no news.}
      - {name: is_counted, description: "A prune forgot it once, so its day has counted it."}
  - name: hist_workaudit__owed
    description: >
      One row for each change in the state of an id that is open or wrong. Read it through workaudit__open_work,
      workaudit__findings and workaudit__incidents.
    columns:
      - {name: replaces, description: The id may have an earlier row.}
      - {name: has_rows, description: hist_workaudit__rows has its ledger rows under this revision.}
      - {name: is_owed, description: The next audit follows it even if no row speaks of it.}
      - {name: is_promised, description: Its acceptance was acknowledged.}
      - {name: is_listed, description: This snapshot has its acceptance.}
      - {name: last_seen_as, description: The word of int_workaudit__sightings when a row last said where it is.}
      - {name: last_seen_at, description: That cutoff. It is null for as long as the id is still seen.}
      - {name: seen_since, description: The first cutoff that showed it so.}
      - {name: since, description: The time on the row that placed it.}
      - {name: rows_seen, description: Changes when a finding's rows do.}
      - {name: silent_since, description: The first cutoff at which no row said where it is.}
      - {name: is_proven_lost, description: "During that silence, retention showed that no outcome was pruned."}
      - {name: tried_at, description: When it was last tried. A try after a resolution opens the incident again.}
      - {name: ending_shown_at, description: The cutoff that first showed its ending.}
      - {name: ended_under_lease, description: "A lease stood beside that ending, and so is no second run."}
      - {name: standing_reason, description: A fact such as a second run. It is the finding until a person resolves it.}
      - {name: had_incident, description: Its rows are kept for good.}
      - {name: resolution, description: How this row closes the incident that opened at opened_at.}
  - name: hist_workaudit__rows
    description: One row for each ledger row behind a change to a finding. Read it through workaudit__finding_rows.
  - name: hist_workaudit__events
    description: One row for each event of a log that a later audit may need.
  - name: hist_workaudit__namespaces
    description: One row for each namespace of a recent revision. Read it through workaudit__current_state.
  - name: hist_workaudit__snapshots
    description: One row for each revision, which commits it. Read it through workaudit__snapshots.
