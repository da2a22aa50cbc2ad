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
        {{ workaudit.bit_of_kind('counted_as') }} as kinds,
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
        bit_or(kinds) as kinds,
        {{ workaudit.attempts_differ() }} as has_two_attempts
    from {{ workaudit.attempts_in('evidence') }} as attempts
    -- The id comes first because an engine that sorts then rarely needs to compare the rest.
    group by work_id, namespace, cut_number
)

select {{ workaudit.small('cuts') }}
    cuts.audit_id,
    ids.*,
    ids.work_id is null as lacks_work_id
from ids
inner join {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }} as cuts on ids.cut_number = cuts.cut_number
