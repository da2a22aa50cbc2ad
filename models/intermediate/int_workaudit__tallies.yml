models:
  - name: int_workaudit__tallies
    description: >
      One row for each audited snapshot, namespace, verdict, bucket, reason and attention, with its number of ids.
