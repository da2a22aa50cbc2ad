-- Work that has not ended by its deadline.
{{ config(enabled=not workaudit.is_demo(), fail_calc='cast(coalesce(sum(occurrences), 0) as integer)') }}

{{ workaudit.gate_rows("fails_job and verdict = 'MISSED_DEADLINE'") }}
