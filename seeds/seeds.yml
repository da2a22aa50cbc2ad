# Disabled wherever workaudit is a package, and on every target but `demo`.
seeds:
  - name: snapshots
    description: The six scenarios, each its own source. This folder is also a valid evidence folder.
    config:
      enabled: &on_demo "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
      alias: scenario__snapshots
      column_types:
        snapshot_id: text
        source: text
        cutoff_at: timestamptz
        accepted_read_at: timestamptz
        queued_read_at: timestamptz
        leased_read_at: timestamptz
        terminal_read_at: timestamptz

  - name: accepted
    description: What each scenario accepted.
    config:
      enabled: *on_demo
      alias: scenario__accepted
      column_types:
        snapshot_id: text
        work_id: text
        accepted_at: timestamptz

  - name: queued
    description: What each scenario has queued.
    config:
      enabled: *on_demo
      alias: scenario__queued
      column_types:
        snapshot_id: text
        work_id: text
        attempt_id: text
        enqueued_at: timestamptz

  - name: leased
    description: What each scenario has leased.
    config:
      enabled: *on_demo
      alias: scenario__leased
      column_types:
        snapshot_id: text
        work_id: text
        attempt_id: text
        worker_id: text
        leased_at: timestamptz
        lease_expires_at: timestamptz

  - name: terminal
    description: The outcomes that each scenario recorded.
    config:
      enabled: *on_demo
      alias: scenario__terminal
      column_types:
        snapshot_id: text
        work_id: text
        attempt_id: text
        outcome: text
        recorded_at: timestamptz
        authorized_by: text

  - name: expected_verdicts
    description: The verdict that each scenario must get.
    config:
      enabled: *on_demo
      alias: scenario__expected_verdicts
      column_types:
        source: text
        verdict: text
