select
    cast(source as {{ workaudit.sql_type('text') }}) as source,
    cast(snapshot_id as {{ workaudit.sql_type('text') }}) as snapshot_id,
    cutoff_at,
    namespace,
    work_id,
    cast(verdict as {{ workaudit.sql_type('text') }}) as verdict,
    cast(bucket as {{ workaudit.sql_type('text') }}) as bucket,
    cast(reason as {{ workaudit.sql_type('text') }}) as reason,
    cast(attention as {{ workaudit.sql_type('text') }}) as attention
from {{ workaudit.whole(ref('workaudit', 'int_workaudit__disjoint_union')) }}
where is_newest and verdict is not null and work_id is not null
