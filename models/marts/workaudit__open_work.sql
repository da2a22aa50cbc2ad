-- It is built after the other views, so that an upgrade can tell from it that it finished.
{% for view in [
    'snapshots', 'timeseries', 'findings', 'finding_rows', 'endings', 'current_state', 'daily', 'verdicts', 'last_run'
] %}
    {% do ref('workaudit', 'workaudit__' ~ view) %}
{% endfor %}

with

live as {{ workaudit.live() }}

select
    source, namespace, work_id, task, queue, verdict, bucket, reason, attention, accepted_at, since, available_at,
    due_at, worker_id, parent_id, coalesce(bucket = 'queued' and last_seen_as = 'paused', false) as is_paused
from ({{ workaudit.latest(ref('workaudit', 'hist_workaudit__owed'), 'live') }}) as owed
where is_owed and source in (select standing.source from {{ workaudit.standing() }} as standing)
