-- Conserved work that is failed, dead-lettered, starved or overdue. workaudit__verdicts names the ids.
{{ config(severity='warn', fail_calc='cast(coalesce(sum(occurrences), 0) as integer)') }}

select *
from {{ workaudit.whole(ref('workaudit', 'workaudit__gate')) }}
where not fails_job
