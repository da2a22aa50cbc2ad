models:
  - name: int_workaudit__claims
    description: One row for each row of the ledgers and status tables that this run reads, with what it counts as at the cutoff.

unit_tests:
  - name: each_row_counts_as_what_it_was_at_the_cutoff
    description: Times are seconds from the cutoff.
    model: int_workaudit__claims
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__timeline')
        format: sql
        rows: select 1 as source_number, 1 as place, 'read' as part, 's' as snapshot_id, to_timestamp(0) as cutoff_at
      - input: ref('stg_workaudit__accepted')
        format: sql
        rows: |
          select 's' as snapshot_id, 'n' as namespace, work_id,
              null as task, null as queue, null as parent_id, null as due_at, null as labels, null as release,
              null as retention_seconds, null as runs_unseen, to_timestamp(accepted) as accepted_at, acknowledged
          from (values
              ('accepted_at_cutoff', 0,    true),
              ('accepted_later',     1,    true),
              ('never_confirmed',    -9,   false),
              ('accepted_when',      null, true)
          ) as cases (work_id, accepted, acknowledged)
      - input: ref('stg_workaudit__queued')
        format: sql
        rows: |
          select 's' as snapshot_id, 'n' as namespace, work_id,
              null as task, null as queue, null as parent_id, null as due_at, null as labels, null as release,
              null as retention_seconds, null as runs_unseen, '1' as attempt_id,
              to_timestamp(enqueued) as enqueued_at, to_timestamp(available) as available_at, null as stranded
          from (values
              ('waiting_an_hour', -3600, null),
              ('scheduled',       -9999, 60),
              ('enqueued_later',  1,     null)
          ) as cases (work_id, enqueued, available)
      - input: ref('stg_workaudit__leased')
        format: sql
        rows: |
          select 's' as snapshot_id, 'n' as namespace, work_id,
              null as task, null as queue, null as parent_id, null as due_at, null as labels, null as release,
              null as retention_seconds, null as runs_unseen, '1' as attempt_id, 'w' as worker_id,
              to_timestamp(leased) as leased_at, to_timestamp(expires) as lease_expires_at
          from (values
              ('ends_after_cutoff', -9,    0.000001),
              ('ends_at_cutoff',    -9,    0),
              ('ends_when',         -9,    null)
          ) as cases (work_id, leased, expires)
      - input: ref('stg_workaudit__terminal')
        format: sql
        rows: |
          select 's' as snapshot_id, 'n' as namespace, work_id,
              null as task, null as queue, null as parent_id, null as due_at, null as labels, null as release,
              null as retention_seconds, null as runs_unseen, '1' as attempt_id, outcome, authorized_by,
              to_timestamp(recorded) as recorded_at, to_timestamp(reopened) as reopened_at
          from (values
              ('done',                'completed',     null,  0,  null),
              ('done_later',          'completed',     null,  1,  null),
              ('cancelled_by_ops',    'cancelled',     'ops', -9, null),
              ('cancelled_by_nobody', 'cancelled',     null,  -9, null),
              ('paused',              'paused',        null,  -9, null),
              ('redriven',            'dead_lettered', null,  -9, 0),
              ('redriven_later',      'dead_lettered', null,  -9, 1)
          ) as cases (work_id, outcome, authorized_by, recorded, reopened)
    expect:
      format: csv
      rows: |
        work_id,counted_as
        accepted_at_cutoff,acceptance
        accepted_later,later_acceptance
        never_confirmed,submission
        accepted_when,incomplete_row
        waiting_an_hour,queue_entry
        scheduled,queue_entry
        enqueued_later,after_cutoff
        ends_after_cutoff,valid_lease
        ends_at_cutoff,expired_lease
        ends_when,incomplete_row
        done,completed
        done_later,after_cutoff
        cancelled_by_ops,cancelled
        cancelled_by_nobody,unauthorized_outcome
        paused,unrecognised_outcome
        redriven,reopened_outcome
        redriven_later,dead_lettered
