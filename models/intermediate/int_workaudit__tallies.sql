select
    audit_id,
    cut_number,
    namespace,
    cast(verdict as {{ workaudit.sql_type('text') }}) as verdict,
    cast(bucket as {{ workaudit.sql_type('text') }}) as bucket,
    cast(reason as {{ workaudit.sql_type('text') }}) as reason,
    cast(attention as {{ workaudit.sql_type('text') }}) as attention,
    ids
from (
    select
        audit_id,
        cut_number,
        namespace,
        verdict,
        bucket,
        reason,
        attention,
        count(work_id) as ids
    from {{ workaudit.whole(ref('workaudit', 'int_workaudit__disjoint_union')) }}
    group by audit_id, cut_number, namespace, verdict, bucket, reason, attention
) as counted
