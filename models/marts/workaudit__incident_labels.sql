{{ config(enabled=workaudit.labels() | length > 0) }}

select
    label, value, source, namespace, work_id, task, verdict, reason, state, accepted_at, opened_at, closed_at, resolution
from ({{ workaudit.by_label(ref('workaudit', 'workaudit__incidents')) }}) as incidents
