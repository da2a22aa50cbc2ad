-- The one pass over all the evidence: each id, and what it holds.
{{ config(sql_header=workaudit.without_compiling()) }}
{% set outcomes = workaudit.terminal_policy() | list %}
{% set claim_kinds = outcomes + ['queue_entry', 'starved_entry', 'valid_lease', 'overdue_lease'] %}

with

evidence as (
    select {{ workaudit.shuffled_by('work_id', 'namespace', 'cut_number') }}
        cut_number,
        namespace,
        work_id,
        counted_as,
        case
            when ledger <> 'accepted' and counted_as in ({{ workaudit.literals(claim_kinds) }})
                then coalesce(attempt_id, '')
        end as claiming_attempt
    from {{ ref('workaudit', 'int_workaudit__claims') }}
),

ids as (
    select
        cut_number,
        namespace,
        work_id,
        {{ workaudit.set_of_kinds('counted_as') }} as kinds,
        coalesce(min(claiming_attempt) <> max(claiming_attempt), false) as has_two_attempts
    from evidence
    -- The id comes first because an engine that sorts then rarely needs to compare the rest.
    group by work_id, namespace, cut_number
)

select {{ workaudit.small('cuts') }}
    cuts.audit_id,
    ids.*
from ids
inner join {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }} as cuts on ids.cut_number = cuts.cut_number
