models:
  - name: workaudit__source_status
    description: >
      One row for each source, which says whether it is well. It reads the clock, so a source goes stale here even if no audit runs.
    columns:
      - name: source
        data_type: string
        description: The system that was observed.
      - name: status
        data_type: string
        description: ok, pending, failing, unverifiable or stale. The last three fail the job.
      - name: since
        data_type: &instant "{{ 'timestamp' if target.type in ['spark', 'databricks', 'bigquery'] else 'timestamptz' }}"
        description: When that status began.
      - name: verdict
        data_type: string
        description: The worst verdict; UNVERIFIABLE for a source that is stale or unverifiable.
      - name: reason
        data_type: string
        description: The commonest reason behind that verdict.
      - name: detail
        data_type: string
        description: What the reason refers to, such as the file that could not be read.
      - name: next_step
        data_type: string
        description: What to check next. It never asks for a replay or a deletion.
      - name: open_incidents
        data_type: bigint
        description: Incidents that are confirmed, and neither acknowledged nor closed.
      - name: pending_incidents
        data_type: bigint
        description: Incidents that skew could still account for.
      - name: acknowledged_incidents
        data_type: bigint
        description: Incidents that an acknowledgement covers.
      - name: last_verified_at
        data_type: *instant
        description: The cutoff of its newest coherent snapshot.
      - name: stale_at
        data_type: *instant
        description: When it goes or went stale; null where old evidence is meant.
      - name: is_stale
        data_type: boolean
        description: Whether that time has passed, also for a source that is failing.
      - name: doubt
        data_type: string
        description: The first reason why its evidence cannot be called clear, also for a source that is failing.
      - name: doubt_detail
        data_type: string
        description: What that doubt refers to.
      - name: snapshot_id
        data_type: string
        description: The worst of the snapshots that decide.
      - name: cutoff_at
        data_type: *instant
        description: The cutoff of that snapshot.

unit_tests:
  - name: a_confirmed_finding_outranks_age_and_age_outranks_doubt
    model: workaudit__source_status
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - {input: "source('workaudit_history', 'problems')", rows: []}
      - input: ref('hist_workaudit__snapshots')
        format: csv
        rows: |
          revision,audit_id,source,cutoff_at,is_coherent,is_ahead,max_age_seconds,failing_count,open_count,pending_count
          1,1,lossy and old,2026-01-01,true,false,60,1,1,0
          2,1,old and in doubt,2026-01-01,true,false,60,0,1,0
          3,1,in doubt,2026-01-01,true,false,-1,0,1,0
          4,1,skewed,2026-01-01,true,false,-1,0,0,0
          5,1,skewed,2026-01-02,true,false,-1,0,0,1
          6,1,well,2026-01-01,true,false,-1,0,0,0
    expect:
      format: csv
      rows: |
        source,status
        lossy and old,failing
        old and in doubt,stale
        in doubt,unverifiable
        skewed,pending
        well,ok
