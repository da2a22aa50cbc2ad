-- What this audit sets out to judge, noted before it stores anything.
-- A source that has left the evidence has no snapshot.
with

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
),

this_audit as (
    select max(audit_id) as audit_id from {{ ref('workaudit', 'hist_workaudit__steps') }}
)

select
    audit_id,
    revision,
    source,
    case when part <> 'restated' then snapshot_id end as snapshot_id,
    case when part <> 'restated' then cutoff_at end as cutoff_at,
    is_newest,
    case when part = 'read' then first_new_row_at end as first_new_row_at
from timeline
union all
select distinct
    this_audit.audit_id, this_audit.audit_id as revision, revisions.source, {{ workaudit.null_as('text') }},
    {{ workaudit.null_as('instant') }}, false, {{ workaudit.null_as('instant') }}
from {{ ref('workaudit', 'int_workaudit__revisions') }} as revisions
cross join this_audit
where revisions.source not in (select timeline.source from timeline)
