models:
  - name: int_workaudit__disjoint_union
    description: >
      One row for each case: the ids of one snapshot and namespace that hold the same. It puts them in their one
      bucket or gives the reason why not, and counts them. The verdict is null where nothing is owed.

unit_tests:
  - name: each_id_gets_the_first_verdict_that_fits
    description: The namespace names each case. Its kinds of row become bits, in the order of macros/row_kinds.sql.
    model: int_workaudit__disjoint_union
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__cuts')
        rows:
          - {audit_id: 1, cut_number: 1, incoherence: null}
          - {audit_id: 1, cut_number: 2, incoherence: ledger_not_read}
      - input: ref('int_workaudit__ids')
        format: sql
        rows: |
          select 1 as audit_id, cut_number, namespace, false as lacks_work_id,
              'two_attempts' in held as has_two_attempts,
              list_bit_or([1 << (list_position([
                  'completed', 'cancelled', 'dead_lettered', 'failed', 'acceptance', 'queue_entry', 'valid_lease',
                  'expired_lease', 'reopened_outcome', 'starved_entry', 'overdue_lease', 'old_acceptance',
                  'submission', 'old_submission', 'later_acceptance', 'after_cutoff', 'unauthorized_outcome',
                  'unrecognised_outcome', 'incomplete_row'
              ], kind) - 1) for kind in held]) as kinds
          from (values
              (1, 'waiting',          ['acceptance', 'queue_entry']),
              (1, 'running',          ['acceptance', 'valid_lease']),
              (1, 'retried',          ['acceptance', 'expired_lease', 'completed']),
              (1, 'gave_up',          ['acceptance', 'failed']),
              (1, 'starving',         ['acceptance', 'starved_entry']),
              (1, 'stranger',         ['completed']),
              (1, 'put_back',         ['acceptance', 'completed', 'queue_entry', 'two_attempts']),
              (1, 'two_holders',      ['acceptance', 'valid_lease', 'two_attempts']),
              (1, 'two_endings',      ['acceptance', 'completed', 'failed']),
              (1, 'dropped',          ['acceptance', 'expired_lease']),
              (1, 'vanished',         ['acceptance']),
              (1, 'withdrawn',        ['acceptance', 'unauthorized_outcome']),
              (1, 'maybe_pruned',     ['old_acceptance']),
              (1, 'bad_row',          ['acceptance', 'queue_entry', 'incomplete_row']),
              (1, 'never_promised',   ['submission']),
              (1, 'not_yet_accepted', ['later_acceptance', 'queue_entry']),
              (2, 'in_a_bad_cut',     ['acceptance', 'queue_entry'])
          ) as cases (cut_number, namespace, held)
    expect:
      format: csv
      rows: |
        namespace,verdict,bucket,reason,attention
        waiting,CONSERVED,queued,in_queue,
        running,CONSERVED,leased,valid_lease,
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
