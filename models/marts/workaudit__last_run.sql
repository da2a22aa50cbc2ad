with

reads as (
    select * from {{ ref('workaudit', 'hist_workaudit__reads') }}
    where
        audit_id = (select max(audit_id) from {{ ref('workaudit', 'hist_workaudit__steps') }} where step = 'begun')
        {% if workaudit.plants() %}and not {{ workaudit.is_planted('source') }}{% endif %}
)

select
    reads.source,
    reads.snapshot_id,
    reads.cutoff_at,
    reads.is_newest,
    reads.snapshot_id is null or committed.revision is not null as is_recorded,
    coalesce(committed.left_out_count, 0) as left_out_count
from reads
left join {{ ref('workaudit', 'hist_workaudit__snapshots') }} as committed on reads.revision = committed.revision
where reads.snapshot_id is not null or reads.source not in (select reads.source from reads where reads.snapshot_id is not null)
