{% set finding_count %}
    select sum(ids) from {{ workaudit.whole(ref('workaudit', 'int_workaudit__disjoint_union')) }} where verdict <> 'CONSERVED'
{% endset %}

with

cuts as (
    select * from {{ ref('workaudit', 'int_workaudit__cuts') }}
),

to_keep as (
    select {{ workaudit.small('cuts') }}
        cuts.audit_id,
        cuts.cut_number,
        findings.namespace,
        findings.work_id
    from {{ ref('workaudit', 'hist_workaudit__findings') }} as findings
    inner join cuts
        on
            findings.audit_id = cuts.audit_id
            and findings.source = cuts.source
            and findings.snapshot_id = cuts.snapshot_id
    -- Every cut has this audit's id. As a constant, it spares a scan of all earlier findings.
    where
        findings.audit_id = (
            select first_cut.audit_id from cuts as first_cut
            where first_cut.cut_number = 1
        )
    -- Rows with no work_id are matched under the empty text, which staging never lets through as an id.
    union all
    select audit_id, cut_number, namespace, '' as work_id
    from {{ ref('workaudit', 'int_workaudit__disjoint_union') }}
    where lacks_work_id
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
inner join cuts on to_keep.audit_id = cuts.audit_id and to_keep.cut_number = cuts.cut_number
