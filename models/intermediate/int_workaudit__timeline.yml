models:
  - name: int_workaudit__timeline
    description: >
      One row for each coherent snapshot that this run audits or restates, and for the one before them in each source.
