models:
  - name: int_workaudit__cuts
    description: One row for each snapshot that this run audits, with the reason if it is not a coherent cut.

unit_tests:
  - name: a_cut_is_coherent_when_every_ledger_was_read_whole_and_in_time
    model: int_workaudit__cuts
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - {input: "ref('hist_workaudit__steps')", rows: []}
      - {input: "source('workaudit_history', 'snapshots')", rows: []}
      - input: ref('stg_workaudit__snapshots')
        format: sql
        rows: |
          select
              snapshot_id, snapshot_id as source, to_timestamp(cutoff) as cutoff_at, bound as max_skew_seconds,
              to_timestamp(logs_read) as accepted_read_at, to_timestamp(logs_read) as terminal_read_at,
              to_timestamp(queue_read) as queued_read_at, to_timestamp(queue_read) as leased_read_at,
              stated_accepted_rows, 0 as stated_queued_rows, 0 as stated_leased_rows, 0 as stated_terminal_rows,
              null as generation, null::timestamptz as kept_since,
              null as job, null as max_age_seconds, null as distrust, null as blind_spot, null as runs_unseen,
              null as reuse_after_seconds, null as watermark, null as note, null as terminal_complete_since
          from (values
              ('one_instant',      100,  0, 100, 100,  0),
              ('logs_read_later',  100,  0, 109, 100,  0),
              ('logs_read_early',  100,  0,  98, 100,  0),
              ('queue_read_later', 100,  0, 100, 103,  0),
              ('within_bound',     100,  3, 100, 103,  0),
              ('queue_not_read',   100,  0, 100, null, 0),
              ('cut_short',        100,  0, 100, 100,  5),
              ('no_cutoff',        null, 0, 100, 100,  0)
          ) as cases (snapshot_id, cutoff, bound, logs_read, queue_read, stated_accepted_rows)
      - {input: "ref('stg_workaudit__accepted')", format: sql, rows: &none "select '' as snapshot_id, now() as accepted_at where false"}
      - {input: "ref('stg_workaudit__queued')", format: sql, rows: *none}
      - {input: "ref('stg_workaudit__leased')", format: sql, rows: *none}
      - {input: "ref('stg_workaudit__terminal')", format: sql, rows: *none}
    expect:
      rows:
        - {snapshot_id: one_instant, skew_seconds: 0, incoherence: null}
        - {snapshot_id: logs_read_later, skew_seconds: 0, incoherence: null}
        - {snapshot_id: logs_read_early, skew_seconds: 2, incoherence: skew_above_bound}
        - {snapshot_id: queue_read_later, skew_seconds: 3, incoherence: skew_above_bound}
        - {snapshot_id: within_bound, skew_seconds: 3, incoherence: null}
        - {snapshot_id: queue_not_read, skew_seconds: 0, incoherence: ledger_not_read}
        - {snapshot_id: cut_short, skew_seconds: 0, incoherence: row_count_differs}
        - {snapshot_id: no_cutoff, skew_seconds: null, incoherence: no_cutoff}

  - name: stray_rows_count_against_a_snapshot_that_has_none_of_its_own
    model: int_workaudit__cuts
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - {input: "ref('hist_workaudit__steps')", rows: []}
      - {input: "source('workaudit_history', 'snapshots')", rows: []}
      - input: ref('stg_workaudit__snapshots')
        format: sql
        rows: |
          select
              snapshot_id, 'queue' as source, to_timestamp(cutoff) as cutoff_at, 0 as max_skew_seconds,
              cutoff_at as accepted_read_at, cutoff_at as terminal_read_at,
              cutoff_at as queued_read_at, cutoff_at as leased_read_at,
              null as stated_accepted_rows, 0 as stated_queued_rows, 0 as stated_leased_rows, 0 as stated_terminal_rows,
              null as generation, null::timestamptz as kept_since,
              null as job, null as max_age_seconds, null as distrust, null as blind_spot, null as runs_unseen,
              null as reuse_after_seconds, null as watermark, null as note, null as terminal_complete_since
          from (values ('older', 100), ('newest', 200)) as cases (snapshot_id, cutoff)
      - input: ref('stg_workaudit__accepted')
        format: sql
        rows: select unnest(['older', 'unknown', 'unknown', null]) as snapshot_id, to_timestamp(0) as accepted_at
      - {input: "ref('stg_workaudit__queued')", format: sql, rows: *none}
      - {input: "ref('stg_workaudit__leased')", format: sql, rows: *none}
      - {input: "ref('stg_workaudit__terminal')", format: sql, rows: *none}
    expect:
      rows:
        - {snapshot_id: older, accepted_rows: 1, rows_of_unknown_snapshot: 0}
        - {snapshot_id: newest, accepted_rows: 0, rows_of_unknown_snapshot: 3}
