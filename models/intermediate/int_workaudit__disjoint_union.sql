-- A = Q ⊎ L ⊎ T: an accepted id is conserved when it has exactly one claim, in exactly one of the three.
-- Every verdict on an id is decided in `judged`, below.
{% set has = workaudit.has %}

with

cuts as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }}
),

-- Ids that hold the same get the same verdict, so millions of them are judged as a few cases.
as_read as (
    select
        cut_number,
        namespace,
        kinds,
        count(work_id) as ids,
        min(accepted_at) as first_accepted_at
    from {{ workaudit.every_id() }} as every_id
    group by cut_number, namespace, kinds
),

-- The cases that memory has a say in belong to no one cut. int_workaudit__judged counts their ids.
cases as (
    select {{ workaudit.small('cuts') }}
        as_read.*,
        {{ workaudit.outcome_in('as_read.kinds') }} as outcome,
        cuts.incoherence
    from as_read
    inner join cuts on as_read.cut_number = cuts.cut_number
    where {{ workaudit.is_plain() }} or {{ has('no_work_id') }} or cuts.incoherence is not null
    union all
    select distinct
        cast(null as integer),
        {{ workaudit.null_as('text') }},
        kinds,
        0,
        {{ workaudit.null_as('instant') }},
        outcome,
        {{ workaudit.null_as('text') }}
    from {{ ref('workaudit', 'int_workaudit__remembered') }}
),

membership as (
    select
        *,
        {{ has('accepted') }} as in_accepted,
        {{ has('queue_entry', 'starved_entry') }} as in_queued,
        {{ has('valid_lease', 'overdue_lease') }} as in_leased,
        {{ has('any_outcome') }} as in_terminal
    from cases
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
            when incoherence is not null or {{ has('no_work_id', 'incomplete_row', 'wipe') }} then 'UNVERIFIABLE'
            when not in_accepted and ({{ has('later_acceptance') }} or not {{ has('whereabouts') }}) then null
            when not in_accepted then 'PHANTOM'
            when buckets > 1 or {{ has('two_claims', 'two_outcomes') }} then 'DUPLICATE_STATE'
            when buckets = 1 then 'CONSERVED'
            when {{ has('unrecognised_outcome', 'unstarted_entry', 'unrecorded_entry') }} then 'UNVERIFIABLE'
            when {{ has('abandoned_outcome', 'stranded_entry', 'absent_entry') }} then 'MISSING'
            when {{ has('expired_lease') }} then 'EXPIRED_LEASE'
            when not {{ has('promised') }} then null
            when {{ has('may_be_pruned', 'may_be_running') }} then 'UNVERIFIABLE'
            when {{ has('old_acceptance', 'old_submission') }} and {{ has('whereabouts') }} then 'UNVERIFIABLE'
            else 'MISSING'
        end as verdict
    from counted
)

select
    {{ workaudit.audit_id() }} as audit_id,
    cut_number,
    namespace,
    kinds,
    outcome,
    ids,
    first_accepted_at,
    verdict,
    case
        when verdict = 'CONSERVED'
            then case when in_terminal then 'terminal' when in_queued then 'queued' else 'leased' end
    end as bucket,
    case verdict
        when 'CONSERVED' then case when in_terminal then outcome when in_queued then 'in_queue' else 'valid_lease' end
        when 'MISSING'
            then case
                    when {{ has('stranded_entry') }} then 'stranded'
                    when {{ has('absent_entry') }} then 'queue_is_empty'
                    when {{ has('abandoned_outcome') }} then 'abandoned'
                    when {{ has('unauthorized_outcome') }} then 'unauthorized_cancellation'
                    when {{ has('reopened_outcome') }} then 'reopened_not_requeued'
                    when {{ has('after_cutoff') }} then 'only_rows_after_cutoff'
                    when {{ has('unlisted') }} then 'vanished'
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
                    when {{ has('two_outcomes') }} then 'two_outcomes'
                    else 'finished_twice'
                end
        when 'PHANTOM' then 'never_accepted'
        when 'EXPIRED_LEASE' then 'lease_expired'
        when 'UNVERIFIABLE'
            then case
                    when incoherence is not null then incoherence
                    when {{ has('wipe') }} then 'wiped'
                    when {{ has('no_work_id') }} then 'row_without_work_id'
                    when {{ has('incomplete_row') }} then 'incomplete_row'
                    when {{ has('unrecognised_outcome') }} then 'unrecognised_outcome'
                    when {{ has('unstarted_entry') }} then 'never_started'
                    when {{ has('unrecorded_entry') }} then 'events_dropped'
                    when {{ has('may_be_running') }} and not {{ has('may_be_pruned') }} then 'may_be_running'
                    when {{ has('unlisted') }} then 'left_the_evidence'
                    else 'outcome_may_be_pruned'
                end
    end as reason,
    case
        when verdict = 'CONSERVED'
            then case
                    when {{ has('starved_entry') }} then 'starved'
                    when {{ has('overdue_lease') }} then 'overdue'
                    when {{ has('worrying_outcome') }} then outcome
                end
    end as attention
from judged
