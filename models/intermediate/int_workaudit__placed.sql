-- Each id, beside the verdict on its case. The verdict is null where nothing is owed.
{{ config(materialized='ephemeral') }}

select {{ workaudit.small('cases') }}
    ids.audit_id,
    ids.cut_number,
    ids.namespace,
    ids.work_id,
    cases.source,
    cases.snapshot_id,
    cases.cutoff_at,
    cases.bucket,
    cases.attention,
    cases.is_finding,
    -- An audit that died before it judged its ids must not look like one with nothing to report.
    case when cases.audit_id is null then 'UNVERIFIABLE' else cases.verdict end as verdict,
    case when cases.audit_id is null then 'not_recorded' else cases.reason end as reason,
    coalesce(cases.is_newest, true) as is_newest
from {{ workaudit.whole(ref('workaudit', 'int_workaudit__ids')) }} as ids
left join {{ workaudit.whole(ref('workaudit', 'int_workaudit__disjoint_union')) }} as cases
    on
        ids.audit_id = cases.audit_id
        and ids.cut_number = cases.cut_number
        and ids.namespace = cases.namespace
        and ids.kinds = cases.kinds
        and ids.has_two_attempts = cases.has_two_attempts
        and ids.lacks_work_id = cases.lacks_work_id
