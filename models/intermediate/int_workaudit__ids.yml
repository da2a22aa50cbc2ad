models:
  - name: int_workaudit__ids
    description: >
      One row for each id in each snapshot that this run audits, with the kinds of row that it has and whether
      two attempts claim it.

unit_tests:
  - name: only_claims_of_different_attempts_compete
    description: Each case lists its rows as what they count as, with the attempt after a space.
    model: int_workaudit__ids
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__cuts')
        rows:
          - {cut_number: 1}
      - input: ref('int_workaudit__claims')
        format: sql
        rows: |
          select 1 as cut_number, 'n' as namespace, work_id, 'any' as ledger,
              split_part(held, ' ', 1) as counted_as, split_part(held, ' ', 2) as attempt_id
          from (values
              ('vanished',    ['acceptance']),
              ('renewed',     ['acceptance', 'valid_lease 1', 'valid_lease 1']),
              ('retried',     ['acceptance', 'expired_lease 1', 'completed 2']),
              ('two_holders', ['acceptance', 'valid_lease 1', 'valid_lease 2'])
          ) as cases (work_id, all_held), unnest(all_held) as each_row (held)
    expect:
      format: csv
      rows: |
        work_id,has_two_attempts
        vanished,false
        renewed,false
        retried,false
        two_holders,true
