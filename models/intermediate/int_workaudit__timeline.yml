models:
  - name: int_workaudit__timeline
    description: One row for each revision that this audit writes, with its place and its part.

unit_tests:
  - name: the_newest_stored_snapshot_is_restated_where_none_is_read
    model: int_workaudit__timeline
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('hist_workaudit__steps')
        format: csv
        rows: |
          audit_id
          2000000
      - input: ref('int_workaudit__cuts')
        format: csv
        rows: |
          audit_id,revision,source,source_number,snapshot_id,is_late,incoherence
          2000000,2000001,a,1,a late,true,
          2000000,2000002,a,1,a broken,false,no_cutoff
          2000000,2000003,b,2,b first,false,
          2000000,2000004,b,2,b second,false,
      - input: ref('int_workaudit__revisions')
        format: csv
        rows: |
          revision,source_number,is_base
          1,1,true
          2,2,true
      - input: source('workaudit_history', 'snapshots')
        format: csv
        rows: |
          revision,source,snapshot_id
          1,a,a stored
          2,b,b stored
    expect:
      format: csv
      rows: |
        snapshot_id,part,place,first_place
        a late,late,1,2
        a stored,restated,2,2
        a broken,incoherent,1,1
        b first,read,1,1
        b second,read,2,1
