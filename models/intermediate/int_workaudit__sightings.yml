models:
  - name: int_workaudit__sightings
    description: One row for each followed id in each snapshot that has rows of it, with what they show in one word.

unit_tests:
  - name: an_ids_rows_come_to_one_word
    model: int_workaudit__sightings
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__timeline')
        format: csv
        rows: |
          source_number,place,first_place,last_place,part,cutoff_at,has_new_rules,source
          1,1,1,1,read,2026-01-09,false,s
      - &one_acknowledgement
        input: ref('stg_workaudit__acknowledgements')
        format: sql
        rows: |
          select
              null::text as source, 'n' as namespace, 'was taken' as work_id, 'MISSING' as verdict, 'ana' as acknowledged_by,
              'looking' as reason, null::timestamptz as resolved_at, timestamptz '2999-01-01' as expires_at
      - input: ref('int_workaudit__recalled')
        format: csv
        rows: |
          source_number,namespace,work_id,verdict,is_owed,is_promised,is_listed,is_proven_lost,confirmed_at
          1,n,came back,MISSING,true,true,false,true,2026-01-08
          1,n,still lost,MISSING,true,true,false,true,2026-01-08
          1,n,was taken,MISSING,true,true,false,true,2026-01-08
          1,n,has left,CONSERVED,true,true,true,false,
      - input: ref('int_workaudit__rows')
        format: csv
        rows: |
          source_number,place,namespace,work_id,counted_as,happened_at,worker_id
          1,1,n,waits,acceptance,2026-01-01,
          1,1,n,waits,queue_entry,2026-01-02,
          1,1,n,came back,acceptance,2026-01-01,
          1,1,n,came back,queue_entry,2026-01-09,
          1,1,n,held twice,valid_lease,2026-01-02,a
          1,1,n,held twice,valid_lease,2026-01-02,b
          1,1,n,was retried,acceptance,2026-01-01,
          1,1,n,was retried,expired_lease,2026-01-02,
          1,1,n,was retried,completed,2026-01-03,
          1,1,n,ran again,completed,2026-01-03,
          1,1,n,ran again,expired_lease,2026-01-04,
          1,1,n,given up,expired_lease,2026-01-02,
          1,1,n,given up,abandoned_outcome,2026-01-03,
          1,1,n,lost,acceptance,2026-01-01,
    expect:
      format: csv
      rows: |
        work_id,seen_as,shortcut,attention
        waits,queued,plain,starved
        came back,queued,,
        held twice,two_leases,,
        was retried,terminal,plain,
        ran again,leased_and_terminal,,
        given up,abandoned,,
        lost,,,
        still lost,,standing,
        was taken,,,
        has left,,,

  - name: an_id_is_plain_in_all_of_a_runs_snapshots_or_in_none
    model: int_workaudit__sightings
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('int_workaudit__timeline')
        format: csv
        rows: |
          source_number,place,first_place,last_place,part,cutoff_at,has_new_rules,source
          1,1,1,2,read,2026-01-09,false,s
          1,2,1,2,read,2026-01-10,false,s
      - *one_acknowledgement
      - input: ref('int_workaudit__recalled')
        rows: []
      - input: ref('int_workaudit__rows')
        format: csv
        rows: |
          source_number,place,namespace,work_id,counted_as,happened_at,due_at
          1,1,n,waits,acceptance,2026-01-01,
          1,1,n,waits,queue_entry,2026-01-02,
          1,2,n,waits,acceptance,2026-01-01,
          1,2,n,waits,queue_entry,2026-01-02,
          1,2,n,arrives,acceptance,2026-01-10,
          1,2,n,arrives,queue_entry,2026-01-10,
          1,1,n,vanishes,acceptance,2026-01-01,
          1,1,n,vanishes,queue_entry,2026-01-02,
          1,1,n,falls due,acceptance,2026-01-01,2026-01-09 12:00:00
          1,1,n,falls due,queue_entry,2026-01-02,
          1,2,n,falls due,acceptance,2026-01-01,2026-01-09 12:00:00
          1,2,n,falls due,queue_entry,2026-01-02,
    expect:
      format: csv
      rows: |
        work_id,place,shortcut,is_new_state
        waits,1,plain,true
        waits,2,plain,false
        arrives,2,plain,true
        vanishes,1,,true
        falls due,1,,true
        falls due,2,,true
