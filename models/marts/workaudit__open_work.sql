with

live as {{ workaudit.live() }}

select
    source, namespace, work_id, task, queue, verdict, bucket, reason, attention, accepted_at, since, available_at, due_at,
    worker_id, parent_id
from ({{ workaudit.latest(ref('workaudit', 'hist_workaudit__owed'), 'live') }}) as owed
where is_owed and source in (select standing.source from {{ workaudit.standing() }} as standing)
