{% set finding_count %}
    select sum(ids) from {{ workaudit.whole(ref('workaudit', 'int_workaudit__disjoint_union')) }} where verdict <> 'CONSERVED'
{% endset %}

with

-- Rows with no work_id are matched under the empty text, which staging never lets through as an id.
to_keep as (
    select
        audit_id,
        cut_number,
        namespace,
        coalesce(work_id, '') as work_id
    from {{ ref('workaudit', 'int_workaudit__placed') }}
    where is_finding or lacks_work_id
)

select {{ workaudit.small('cuts') ~ ' ' ~ workaudit.small_if_few('to_keep', finding_count) }}
    cuts.audit_id,
    cuts.source,
    cuts.snapshot_id,
    claims.*
from {{ ref('workaudit', 'int_workaudit__claims') }} as claims
inner join to_keep
    on
        claims.cut_number = to_keep.cut_number
        and claims.namespace = to_keep.namespace
        and coalesce(claims.work_id, '') = to_keep.work_id
inner join {{ ref('workaudit', 'int_workaudit__cuts') }} as cuts
    on to_keep.audit_id = cuts.audit_id and to_keep.cut_number = cuts.cut_number
