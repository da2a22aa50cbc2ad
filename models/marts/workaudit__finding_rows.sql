{% set of_row = {} %}
{% for name, kind in workaudit.history_columns('rows').items() if name != 'revision' %}
    {% do of_row.update({name: kind}) %}
{% endfor %}

with

kept as (
    select * from {{ ref('workaudit', 'hist_workaudit__rows') }}
),

findings as (
    select * from {{ workaudit.findings_by_snapshot() }} as findings
)

select findings.source, findings.snapshot_id, findings.cutoff_at, {{ workaudit.select_list(of_row, alias='kept') }}
from findings
inner join kept
    on
        findings.rows_revision = kept.revision and findings.namespace = kept.namespace
        and findings.work_id = kept.work_id

-- Healthy work has no rows stored. If it vanishes, its last state says what they were.
{% set key = {'namespace': 'namespace', 'work_id': 'work_id'} %}
union all
select
    source, snapshot_id, cutoff_at,
    {{ workaudit.select_list(of_row, dict(
        key, ledger="'accepted'", counted_as="'acceptance'", happened_at='accepted_at'
    )) }}
from findings
where rows_revision is null and accepted_at is not null

union all
select source, snapshot_id, cutoff_at, {{ workaudit.select_list(of_row, dict(
    key,
    ledger="case when last_seen_as = 'leased' then 'leased' else 'queued' end",
    counted_as="case when last_seen_as = 'leased' then 'valid_lease' else 'queue_entry' end",
    attempt_id='attempt_id', happened_at='since', available_at='available_at', worker_id='worker_id',
)) }}
from findings
where rows_revision is null and last_seen_as in ('queued', 'paused', 'assumed', 'leased')

union all
select snapshots.source, snapshots.snapshot_id, snapshots.cutoff_at, {{ workaudit.select_list(of_row, alias='kept') }}
from {{ workaudit.standing() }} as snapshots
inner join kept on snapshots.read_revision = kept.revision
where kept.work_id is null
