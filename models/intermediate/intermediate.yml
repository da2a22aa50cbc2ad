models:
  - name: int_workaudit__sources
    description: One row for each source that this run answers for.
  - name: int_workaudit__ids
    description: One row for each id that has ledger rows in a snapshot that this run reads, with their kinds.
  - name: int_workaudit__rows
    description: One row for each ledger row of an id that is open or looks wrong, and for each with no id.
  - name: int_workaudit__sighted
    description: One row for each id that is open or looks wrong, in each snapshot that this run reads.
  - name: int_workaudit__carried
    description: One row for each finding that stood before the first snapshot that this run judges.
  - name: int_workaudit__troubled
    description: One row for each stored sighting or ending of an id whose verdict depends on its past.
  - name: int_workaudit__remembered
    description: One row for each spell of snapshots in which such an id holds the same, memory included.
  - name: int_workaudit__judged
    description: One row for each spell of snapshots in which such an id has the same verdict and state.
  - name: int_workaudit__tallies
    description: One row for each count of ids that adds to a snapshot which this audit writes.
