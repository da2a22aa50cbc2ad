models:
  - name: workaudit__gate
    description: >
      One row for each snapshot, verdict and reason that failed the last run or warned in it. Empty when
      all is well.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: snapshot_id
        data_type: string
        description: The snapshot, as the evidence names it.
      - name: verdict
        data_type: string
        description: CONSERVED, MISSING, DUPLICATE_STATE, PHANTOM, EXPIRED_LEASE or UNVERIFIABLE.
      - name: reason
        data_type: string
        description: The case that fails the job, or the kind of attention that warns.
      - name: occurrences
        data_type: bigint
        description: How many ids or rows are concerned; 1 where it is the whole snapshot.
      - name: fails_job
        data_type: boolean
        description: False for attention and for pending findings, which only warn.
      - name: next_step
        data_type: string
        description: What to check next. It never asks for a replay or a deletion.
      - name: detail
        data_type: string
        description: What the reason refers to, such as the outcome that is not recognised.
      - name: first_ids
        data_type: string
        description: Up to five of the ids.

unit_tests:
  - name: only_a_source_that_is_not_well_and_is_in_this_run_fails_the_job
    model: workaudit__gate
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - {input: "ref('workaudit__incidents')", rows: []}
      - {input: "ref('int_workaudit__ids')", rows: []}
      - {input: "source('workaudit_history', 'problems')", rows: []}
      - input: ref('workaudit__last_run')
        format: csv
        rows: |
          source,snapshot_id,is_recorded
          lossy,s,true
          skewed,s,true
          dead,,true
      - input: ref('workaudit__source_status')
        format: csv
        rows: |
          source,status,is_stale
          lossy,failing,false
          skewed,pending,false
          dead,stale,true
          theirs,stale,true
      - input: ref('hist_workaudit__snapshots')
        format: csv
        rows: |
          revision,source,cutoff_at,is_coherent
          1,lossy,2026-01-01,true
          2,skewed,2026-01-01,true
      - input: ref('int_workaudit__timeline')
        format: csv
        rows: |
          revision,source,source_number,place
          1,lossy,1,1
          2,skewed,2,1
      - input: ref('int_workaudit__judged')
        format: csv
        rows: |
          source_number,place,work_id,is_finding,verdict,reason,confirmed_at,is_acknowledged
          1,1,10,true,MISSING,no_claim,2026-01-01,false
          1,1,9,true,MISSING,no_claim,2026-01-01,false
          1,1,8,true,MISSING,no_claim,2026-01-01,true
          2,1,7,true,MISSING,no_claim,,false
    expect:
      format: csv
      rows: |
        source,reason,fails_job,first_ids
        lossy,no_claim,true,"9, 10"
        skewed,no_claim,false,7
        dead,too_old,true,
