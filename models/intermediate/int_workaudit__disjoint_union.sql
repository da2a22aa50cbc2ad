-- A = Q ⊎ L ⊎ T: an accepted id is conserved when it has exactly one claim, in exactly one of the three.
-- Every verdict on an id is decided in `judged`, below.
{% set has = workaudit.has %}
{% set policy = workaudit.terminal_policy() %}
{% set outcomes = policy | list %}
{% set needing_attention = policy.items() | selectattr('1.needs_attention') | map('first') | list %}

with

cuts as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }}
),

-- Ids that hold the same get the same verdict, so millions of them are judged as a few cases.
cases as (
    select
        audit_id,
        cut_number,
        namespace,
        kinds,
        has_two_attempts,
        lacks_work_id,
        case when lacks_work_id then 0 else count(*) end as ids
    from {{ ref('workaudit', 'int_workaudit__ids') }}
    group by audit_id, cut_number, namespace, kinds, has_two_attempts, lacks_work_id
),

membership as (
    select {{ workaudit.small('cuts') }}
        cuts.source,
        cuts.snapshot_id,
        cuts.cutoff_at,
        cuts.is_newest,
        cuts.incoherence,
        cases.*,
        {{ has('acceptance', 'old_acceptance', 'submission', 'old_submission') }} as in_accepted,
        {{ has('queue_entry', 'starved_entry') }} as in_queued,
        {{ has('valid_lease', 'overdue_lease') }} as in_leased,
        {{ has(*outcomes) }} as in_terminal,
        {{ workaudit.has_two(*outcomes) }} as has_two_outcomes
    from cases
    inner join cuts on cases.audit_id = cuts.audit_id and cases.cut_number = cuts.cut_number
),

counted as (
    select
        *,
        cast(in_queued as integer) + cast(in_leased as integer) + cast(in_terminal as integer) as buckets
    from membership
),

-- The first line that fits. A null verdict leaves the id out: nothing is owed for it at this cutoff.
judged as (
    select
        *,
        case
            when incoherence is not null or lacks_work_id or {{ has('incomplete_row') }} then 'UNVERIFIABLE'
            when not in_accepted and {{ has('later_acceptance') }} then null
            when not in_accepted and {{ workaudit.has_only('after_cutoff') }} then null
            when not in_accepted then 'PHANTOM'
            when buckets > 1 or has_two_attempts or has_two_outcomes then 'DUPLICATE_STATE'
            when buckets = 1 then 'CONSERVED'
            when {{ has('expired_lease') }} then 'EXPIRED_LEASE'
            when not {{ has('acceptance', 'old_acceptance') }} then null
            when {{ has('old_acceptance', 'old_submission') }} then 'UNVERIFIABLE'
            else 'MISSING'
        end as verdict
    from counted
),

explained as (
    select
        *,
        case
            when verdict = 'CONSERVED'
                then case when in_terminal then 'terminal' when in_queued then 'queued' else 'leased' end
        end as bucket,
        case verdict
            when 'CONSERVED'
                then case
                        {% for outcome in outcomes %}
                            when {{ has(outcome) }} then {{ workaudit.literal(outcome) }}
                        {% endfor %}
                        when in_queued then 'in_queue'
                        else 'valid_lease'
                    end
            when 'MISSING'
                then case
                        when {{ has('unauthorized_outcome') }} then 'unauthorized_cancellation'
                        when {{ has('unrecognised_outcome') }} then 'unrecognised_outcome'
                        when {{ has('reopened_outcome') }} then 'reopened_not_requeued'
                        when {{ has('after_cutoff') }} then 'only_rows_after_cutoff'
                        else 'no_claim'
                    end
            when 'DUPLICATE_STATE'
                then case
                        when in_queued and in_leased and in_terminal then 'queued_leased_and_terminal'
                        when in_queued and in_leased then 'queued_and_leased'
                        when in_queued and in_terminal then 'queued_and_terminal'
                        when in_leased and in_terminal then 'leased_and_terminal'
                        when in_queued then 'two_queue_entries'
                        when in_leased then 'two_leases'
                        when has_two_outcomes then 'two_outcomes'
                        else 'finished_twice'
                    end
            when 'PHANTOM' then 'never_accepted'
            when 'EXPIRED_LEASE' then 'lease_expired'
            when 'UNVERIFIABLE'
                then case
                        when incoherence is not null then incoherence
                        when lacks_work_id then 'row_without_work_id'
                        when {{ has('incomplete_row') }} then 'incomplete_row'
                        else 'outcome_may_be_pruned'
                    end
        end as reason,
        case
            when verdict = 'CONSERVED'
                then case
                        when {{ has('starved_entry') }} then 'starved'
                        when {{ has('overdue_lease') }} then 'overdue'
                        {% for outcome in needing_attention %}
                            when {{ has(outcome) }} then {{ workaudit.literal(outcome) }}
                        {% endfor %}
                    end
        end as attention
    from judged
)

select
    audit_id,
    cut_number,
    source,
    snapshot_id,
    cutoff_at,
    is_newest,
    namespace,
    kinds,
    has_two_attempts,
    lacks_work_id,
    ids,
    verdict,
    bucket,
    reason,
    attention,
    incoherence is null and verdict <> 'CONSERVED' and not lacks_work_id as is_finding
from explained
