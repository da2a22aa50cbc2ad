-- Work that nobody accepted. workaudit__findings names the ids.
{{ config(enabled=not workaudit.is_demo(), fail_calc='cast(coalesce(sum(occurrences), 0) as integer)') }}

select *
from {{ workaudit.whole(ref('workaudit', 'workaudit__gate')) }}
where fails_job and verdict = 'PHANTOM'
