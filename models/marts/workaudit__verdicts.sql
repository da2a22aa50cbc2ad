with

cuts as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }}
),

-- The ids whose verdict memory had a say in.
remembered as (
    select {{ workaudit.small('timeline, cuts') }}
        judged.*,
        timeline.cut_number,
        coalesce(timeline.cutoff_at > judged.resolved_through, false) as is_resolved
    from {{ workaudit.whole(ref('workaudit', 'int_workaudit__judged')) }} as judged
    inner join {{ workaudit.whole(ref('workaudit', 'int_workaudit__timeline')) }} as timeline
        on
            judged.audit_id = timeline.audit_id
            and judged.source_number = timeline.source_number
            and judged.place <= timeline.place
            and judged.until_place > timeline.place
    inner join cuts on timeline.cut_number = cuts.cut_number
    where cuts.is_newest and (judged.is_finding or not {{ workaudit.is_plain('judged.seen_kinds') }})
),

overruled as (
    select cut_number, namespace, work_id from remembered
    where {{ workaudit.is_plain('seen_kinds') }}
),

cases as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__disjoint_union')) }}
),

-- An audit that died before it judged its ids must not look like one with nothing to report.
finished as (
    select max(audit_id) as audit_id from {{ workaudit.whole(ref('workaudit', 'hist_workaudit__steps')) }}
    where step = 'int_workaudit__judged'
),

placed as (
    select {{ workaudit.small('cases, overruled') }}
        ids.audit_id,
        ids.cut_number,
        ids.namespace,
        ids.work_id,
        cases.verdict,
        cases.bucket,
        cases.reason,
        cases.attention
    from {{ workaudit.every_id() }} as ids
    inner join cases
        on
            ids.audit_id = cases.audit_id
            and ids.cut_number = cases.cut_number
            and ids.namespace = cases.namespace
            and ids.kinds = cases.kinds
    left join overruled
        on
            ids.cut_number = overruled.cut_number
            and ids.namespace = overruled.namespace
            and ids.work_id = overruled.work_id
    where overruled.work_id is null and ids.audit_id = (select finished.audit_id from finished)
    union all
    select audit_id, cut_number, namespace, work_id, verdict, bucket, reason, attention from remembered
    where not is_resolved and audit_id = (select finished.audit_id from finished)
    union all
    select audit_id, cut_number, namespace, work_id, 'UNVERIFIABLE', null, 'not_recorded', null
    from {{ workaudit.every_id() }} as ids
    where (select finished.audit_id from finished) is null
)

select {{ workaudit.small('cuts') }}
    cuts.source,
    cuts.snapshot_id,
    cuts.cutoff_at,
    placed.namespace,
    placed.work_id,
    placed.verdict,
    placed.bucket,
    placed.reason,
    placed.attention
from placed
inner join cuts on placed.cut_number = cuts.cut_number
where cuts.is_newest and placed.verdict is not null and placed.work_id is not null
