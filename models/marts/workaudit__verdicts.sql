select
    source,
    snapshot_id,
    cutoff_at,
    namespace,
    work_id,
    verdict,
    bucket,
    reason,
    attention
from {{ ref('workaudit', 'int_workaudit__placed') }}
where is_newest and verdict is not null and work_id is not null
