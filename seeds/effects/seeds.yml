# Disabled wherever workaudit is a package, and on every target but `demo`.
seeds:
  - name: sample_tool_calls
    description: Eight pairs of calls, each its own source. Three pairs are healthy.
    config:
      enabled: &on_demo "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
      alias: scenario__tool_calls
      tags: [workaudit_effects]
      column_types:
        source: text
        tool_name: text
        call_id: text
        started_at: timestamptz
        status: text
        arguments: text
        idempotency_key: text
        receipt_id: text
        scope: text

  - name: expected_effects
    description: Every finding that the sample calls must give.
    config:
      enabled: *on_demo
      alias: scenario__expected_effects
      tags: [workaudit_effects]
      column_types:
        call_ids: text
        verdict: text
        reason: text
