models:
  - name: int_workaudit__followed
    description: One row for each id that takes no shortcut at each place, with what was known of it before.

unit_tests:
  - name: what_was_seen_once_counts_at_later_places
    model: int_workaudit__followed
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__timeline')
        format: csv
        rows: |
          source_number,place,first_place,part,cutoff_at,max_skew_seconds,reuse_after_seconds,terminal_complete_since
          1,1,1,read,2026-01-05,0,86400,2026-01-04
          1,2,1,read,2026-01-09,0,86400,2026-01-04
      - {input: "ref('int_workaudit__recalled')", rows: []}
      - input: ref('int_workaudit__sightings')
        format: csv
        rows: |
          source_number,namespace,work_id,place,seen_as,is_promised,accepted_at,outcome,ended_at,has_lease,leased_at
          1,n,vanishes,1,queued,true,2026-01-01,,,false,
          1,n,is cleaned up,1,terminal,true,2026-01-01,completed,2026-01-02,false,
          1,n,runs again,1,terminal,true,2026-01-01,completed,2026-01-02,false,
          1,n,runs again,2,lease_expired,false,,,,true,2026-01-06
    expect:
      format: csv
      rows: |
        work_id,place,is_accepted,has_ended,is_lost,standing_reason
        vanishes,1,true,false,false,
        vanishes,2,true,false,true,
        is cleaned up,1,true,true,false,
        is cleaned up,2,true,true,true,
        runs again,1,true,true,false,
        runs again,2,true,true,false,leased_and_terminal
