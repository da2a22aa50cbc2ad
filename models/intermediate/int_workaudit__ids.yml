models:
  - name: int_workaudit__ids
    description: One row for each id that this run reads or that is owed, and whether it simply finished or is followed.

unit_tests:
  - name: only_an_id_with_one_acceptance_and_one_ending_and_no_other_past_is_simple
    model: int_workaudit__ids
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - {input: "ref('hist_workaudit__reads')", rows: []}
      - input: ref('int_workaudit__timeline')
        format: csv
        rows: |
          source_number,place,last_place,part,is_log
          1,1,1,read,false
      - input: ref('int_workaudit__revisions')
        format: csv
        rows: |
          revision,source_number,cutoff_at
          1,1,1970-01-02
      - input: source('workaudit_history', 'owed')
        format: csv
        rows: |
          revision,namespace,work_id,is_owed
          1,n,was open,true
          1,n,has left,true
      - input: source('workaudit_history', 'endings')
        format: csv
        rows: |
          revision,namespace,work_id,outcome,accepted_at,ended_at
          1,n,listed again,completed,1970-01-01 00:00:00+00,1970-01-01 00:00:05+00
          1,n,ends again,completed,1970-01-01 00:00:00+00,1970-01-01 00:00:05+00
          1,n,aged out,completed,1970-01-01 00:00:00+00,1970-01-01 00:00:05+00
      - input: ref('int_workaudit__claims')
        format: sql
        rows: |
          select
              1 as source_number, 1 as place, 'n' as namespace, work_id, counted_as, to_timestamp(second) as happened_at,
              case when counted_as = 'completed' then 'terminal' end as ledger,
              null::text as task, null::timestamptz as due_at, null::text as labels, null::text as attempt_id, null::text as worker_id
          from (values
              ('done',         'acceptance',  0), ('done',       'completed',   5),
              ('was open',     'acceptance',  0), ('was open',   'completed',   5),
              ('waits',        'acceptance',  0), ('waits',      'queue_entry', 1),
              ('ends again',   'acceptance',  0), ('ends again', 'completed',   9),
              ('listed again', 'completed',   5),
              ('stranger',     'completed',   5),
              ('retried',      'acceptance',  0), ('retried',    'completed',   5), ('retried',   'expired_lease', 2),
              ('ran again',    'acceptance',  0), ('ran again',  'completed',   5), ('ran again', 'expired_lease', 6)
          ) as cases (work_id, counted_as, second)
    expect:
      format: csv
      rows: |
        work_id,is_simple,is_known
        done,true,false
        listed again,true,true
        was open,false,false
        has left,false,false
        waits,false,false
        ends again,false,true
        stranger,false,false
        retried,true,false
        ran again,false,false
