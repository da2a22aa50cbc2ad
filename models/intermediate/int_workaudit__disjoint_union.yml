models:
  - name: int_workaudit__disjoint_union
    description: >
      One row for each id in each snapshot that this run audits, in its one bucket or with the reason why not.
      The verdict is null where nothing is owed.

unit_tests:
  - name: each_id_gets_the_first_verdict_that_fits
    description: Each case lists its rows as what they count as, with the attempt after a space.
    model: int_workaudit__disjoint_union
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__cuts')
        rows:
          - {cut_number: 1, incoherence: null}
          - {cut_number: 2, incoherence: ledger_not_read}
      - input: ref('int_workaudit__claims')
        format: sql
        rows: |
          select cut_number, 'n' as namespace, work_id, 'any' as ledger,
              split_part(held, ' ', 1) as counted_as, split_part(held, ' ', 2) as attempt_id
          from (values
              (1, 'waiting',          ['acceptance', 'queue_entry']),
              (1, 'renewed',          ['acceptance', 'valid_lease 1', 'valid_lease 1']),
              (1, 'retried',          ['acceptance', 'expired_lease 1', 'completed 2']),
              (1, 'gave_up',          ['acceptance', 'failed']),
              (1, 'starving',         ['acceptance', 'starved_entry']),
              (1, 'stranger',         ['completed']),
              (1, 'put_back',         ['acceptance', 'completed 1', 'queue_entry 2']),
              (1, 'two_holders',      ['acceptance', 'valid_lease 1', 'valid_lease 2']),
              (1, 'two_endings',      ['acceptance', 'completed 1', 'failed 1']),
              (1, 'dropped',          ['acceptance', 'expired_lease']),
              (1, 'vanished',         ['acceptance']),
              (1, 'withdrawn',        ['acceptance', 'unauthorized_outcome']),
              (1, 'maybe_pruned',     ['old_acceptance']),
              (1, 'bad_row',          ['acceptance', 'queue_entry', 'incomplete_row']),
              (1, 'never_promised',   ['submission']),
              (1, 'not_yet_accepted', ['later_acceptance', 'queue_entry']),
              (2, 'in_a_bad_cut',     ['acceptance', 'queue_entry'])
          ) as cases (cut_number, work_id, all_held), unnest(all_held) as each_row (held)
    expect:
      format: csv
      rows: |
        work_id,verdict,bucket,reason,attention
        waiting,CONSERVED,queued,in_queue,
        renewed,CONSERVED,leased,valid_lease,
        retried,CONSERVED,terminal,completed,
        gave_up,CONSERVED,terminal,failed,failed
        starving,CONSERVED,queued,in_queue,starved
        stranger,PHANTOM,,never_accepted,
        put_back,DUPLICATE_STATE,,queued_and_terminal,
        two_holders,DUPLICATE_STATE,,two_leases,
        two_endings,DUPLICATE_STATE,,two_outcomes,
        dropped,EXPIRED_LEASE,,lease_expired,
        vanished,MISSING,,no_claim,
        withdrawn,MISSING,,unauthorized_cancellation,
        maybe_pruned,UNVERIFIABLE,,outcome_may_be_pruned,
        bad_row,UNVERIFIABLE,,incomplete_row,
        never_promised,,,,
        not_yet_accepted,,,,
        in_a_bad_cut,UNVERIFIABLE,,ledger_not_read,
