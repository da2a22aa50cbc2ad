-- The ledger rows of each followed id, and those with no id. Work that simply finished is not read again.
with

breaks as (
    select
        source_number, place, 'default' as namespace, break_id as work_id, break_reason, break_at,
        {{ workaudit.describing_columns(workaudit.no_input()) }}
    from {{ ref('workaudit', 'int_workaudit__timeline') }}
    where break_reason is not null and part <> 'incoherent'
)

{{ workaudit.ledger_row('snapshots', 'break_reason', happened_at='break_at') }}
from breaks

{% if workaudit.reads_ledgers() or workaudit.has_sources('jobs') %}
    union all
    select {{ workaudit.smaller('ids') }}
        claims.*
    from {{ ref('workaudit', 'int_workaudit__claims') }} as claims
    inner join {{ ref('workaudit', 'int_workaudit__ids') }} as ids
        on
            claims.source_number = ids.source_number and claims.namespace = ids.namespace
            and coalesce(claims.work_id, '') = ids.work_id
    where ids.is_followed
{% endif %}

{% if workaudit.has_sources('events') %}
    union all
    select * from {{ ref('workaudit', 'int_workaudit__log_rows') }}
{% endif %}
