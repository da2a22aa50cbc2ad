models:
  - name: int_workaudit__effect_findings
    description: One row for each intent that was or may have been repeated, or cannot be judged.

unit_tests:
  - name: an_intent_is_repeated_when_two_of_its_calls_may_have_taken_effect
    model: int_workaudit__effect_findings
    config:
      enabled: "{{ (project_name == 'workaudit' and target.name == 'demo') | as_bool }}"
    given:
      - input: ref('hist_workaudit__calls')
        format: sql
        rows: |
          select
              *, 1 as audit_id, 'send' as tool_name, '[id]' as identified_by, '' as scope, lower(intent) as likeness,
              to_timestamp(ascii(call_id)) as started_at, status <> 'replayed' as may_have_effect,
              false as is_revision, false as is_id_reused, null::text as idempotency_key, null::text as result_digest,
              null::text as absent_fields, null::text as found_in
          from (values
              ('once',         'a', 'x',  'completed', null, null),
              ('twice',        'a', 'x',  'completed', null, null),
              ('twice',        'b', 'x',  'completed', null, null),
              ('replayed',     'a', 'x',  'completed', null, null),
              ('replayed',     'b', 'x',  'replayed',  null, null),
              ('retried',      'a', 'x',  'timeout',   null, null),
              ('retried',      'b', 'x',  'completed', null, null),
              ('one_receipt',  'a', 'x',  'completed', 'r1', null),
              ('one_receipt',  'b', 'x',  'completed', 'r1', null),
              ('two_receipts', 'a', 'x',  'timeout',   'r1', null),
              ('two_receipts', 'b', 'x',  'completed', 'r2', null),
              ('other_case',   'a', 'x',  'completed', null, null),
              ('other_case',   'b', 'X',  'completed', null, null),
              ('blind',        'a', null, 'completed', null, 'arguments_not_recorded')
          ) as cases (source, call_id, intent, status, receipt_id, problem)
    expect:
      rows:
        - {source: twice, verdict: CONFIRMED, reason: two_completions, call_ids: "a, b"}
        - {source: retried, verdict: POSSIBLE, reason: timeout_and_retry, call_ids: "a, b"}
        - {source: two_receipts, verdict: CONFIRMED, reason: two_receipts, call_ids: "a, b"}
        - {source: other_case, verdict: POSSIBLE, reason: nearly_equal, call_ids: "a, b"}
        - {source: blind, verdict: UNVERIFIABLE, reason: arguments_not_recorded, call_ids: a}
