models:
  - name: workaudit__duplicate_effects
    description: >
      One row for each intent that was, or may have been, carried out more than once, until it is resolved. Calls
      that cannot be judged make one UNVERIFIABLE row for each source, tool and reason. No column holds an
      argument's value. An empty table is a pass only if workaudit__effects_gate is empty too.
    columns:
      - name: source
        data_type: string
        description: The system that made the calls; `default` where the evidence gives none.
      - name: tool_name
        data_type: string
        description: The tool that was called.
      - name: scope
        data_type: string
        description: What the application says the calls belong to, if it does. Null for UNVERIFIABLE.
      - name: first_call_id
        data_type: string
        description: The earliest of the calls. It names the finding from one run to the next.
      - name: verdict
        data_type: string
        description: CONFIRMED, POSSIBLE or UNVERIFIABLE.
      - name: reason
        data_type: string
        description: The case that led to the verdict, such as `two_receipts` or `timeout_and_retry`.
      - name: absent_fields
        data_type: string
        description: For the reason `field_absent`, the identifying fields that these calls lack; otherwise null.
      - name: call_count
        data_type: bigint
        description: >
          How many calls ran. Replays, refusals and calls known to have done nothing are not counted, unless they have
          a receipt of their own.
      - name: effect_count
        data_type: bigint
        description: How many separate effects the evidence proves. Null for UNVERIFIABLE.
      - name: call_ids
        data_type: string
        description: The first ten calls, earliest first, separated by commas.
      - name: receipt_ids
        data_type: string
        description: The destination's ids for the effects of those ten calls, where they were recorded.
      - name: idempotency_key
        data_type: string
        description: The key, if the calls have just one. A key that is not a hash or a UUID is shown as a digest.
      - name: first_started_at
        data_type: &instant "{{ 'timestamp' if target.type in ['spark', 'databricks', 'bigquery'] else 'timestamptz' }}"
        description: When the earliest call started.
      - name: last_started_at
        data_type: *instant
        description: When the latest call started.
      - name: is_acknowledged
        data_type: boolean
        description: >
          True if it no longer fails or warns: its last call is before workaudit_effects_since, it is
          acknowledged, or its key is acknowledged as DUPLICATE_STATE.
      - name: next_step
        data_type: string
        description: What to check next. It never asks for a replay or a deletion.
      - name: audited_at
        data_type: *instant
        description: When this table was built.
      - name: work_id
        data_type: string
        description: Its id in workaudit__effect_incidents, which `acknowledge` and `resolve` take.
      - name: opened_at
        data_type: *instant
        description: When an audit first found it.
      - name: identifying_fields
        data_type: string
        description: The names of the arguments that make these calls one action. Null where only a key does.
      - name: found_in
        data_type: string
        description: The file, conversation and trace of the first two calls, as far as they are known.
