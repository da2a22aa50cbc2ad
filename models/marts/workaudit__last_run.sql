with

last_begun as (
    select max(audit_id) as audit_id from {{ ref('workaudit', 'hist_workaudit__steps') }}
    where step = 'begun'
),

reads as (
    select
        reads.*,
        count(reads.snapshot_id) over (partition by reads.source) as snapshots_of_source
    from {{ ref('workaudit', 'hist_workaudit__reads') }} as reads
    inner join last_begun on reads.audit_id = last_begun.audit_id
    {{ ('where not ' ~ workaudit.is_planted('reads.source')) if workaudit.plants() }}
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
where reads.snapshot_id is not null or reads.snapshots_of_source = 0
