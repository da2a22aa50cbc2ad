models:
  - name: int_workaudit__placed
    description: One row for each id in each snapshot that this run audits, in its one bucket or with the reason why not.
