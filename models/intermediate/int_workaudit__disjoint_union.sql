-- A = Q ⊎ L ⊎ T: an accepted id is conserved when it has exactly one claim, in exactly one of the three.
-- Every verdict on an id is decided in `explained`, below.
{% set two_claims = workaudit.literals(workaudit.sightings_of_two_claims()) %}

with

followed as (
    select
        *,
        coalesce(seen_as in ('queued', 'paused', 'assumed', 'leased') and not has_ended, false) as is_open,
        coalesce(has_ended and {{ workaudit.ends_work('source', 'outcome') }}, false) as is_over
    from {{ ref('workaudit', 'int_workaudit__followed') }}
    {{ workaudit.computed_once() }}
),

-- The first line that fits. A null reason leaves the id out: nothing is owed for it at this cutoff.
explained as (
    select
        *,
        case
            when last_seen_as in ('wiped', 'gap_in_log') or seen_as = 'incomplete_row' then last_seen_as
            when not is_accepted and last_seen_as = 'incomplete_row' then last_seen_as
            when not is_accepted and (accepted_at is not null or last_seen_as is null) then null
            when not is_accepted and (not is_silent or was_confirmed_phantom) then 'never_accepted'
            when not is_accepted then null

            when seen_as in ({{ two_claims }}) then seen_as
            when is_open and had_completed
                then case when seen_as = 'leased' then 'leased_and_terminal' else 'queued_and_terminal' end
            when standing_reason is not null then standing_reason

            when (is_open or has_ended) and not is_over and due_at < cutoff_at then 'missed_deadline'
            when is_open or has_ended then 'one_claim'

            when seen_as in ('unauthorized_cancellation', 'reopened_not_requeued') and not is_promised then null
            when
                seen_as in ('unauthorized_cancellation', 'reopened_not_requeued')
                and accepted_at < terminal_complete_since
                then 'outcome_may_be_pruned'
            when not is_silent then seen_as

            when finding_stands and not (was_listed_while_silent and is_lost and is_promised) then last_seen_as
            when not is_promised then null
            when not is_lost
                then case when was_listed_while_silent then 'outcome_may_be_pruned' else 'left_the_evidence' end
            when may_run_unseen then 'may_be_running'
            when has_later_rows then 'only_rows_after_cutoff'
            when was_listed_while_silent then 'no_claim'
            else 'vanished'
        end as why
    from followed
),

judged as (
    select
        *,
        case
            when why = 'one_claim' then 'CONSERVED'
            when why = 'never_accepted' then 'PHANTOM'
            when why in ({{ two_claims }}) then 'DUPLICATE_STATE'
            when why = 'lease_expired' then 'EXPIRED_LEASE'
            when why = 'missed_deadline' then 'MISSED_DEADLINE'
            when
                why in (
                    'wiped', 'gap_in_log', 'incomplete_row', 'unrecognised_outcome', 'never_started', 'events_dropped',
                    'outcome_may_be_pruned', 'left_the_evidence', 'may_be_running'
                )
                then 'UNVERIFIABLE'
            when why is not null then 'MISSING'
        end as verdict,
        case
            when why is null or why <> 'one_claim' then null
            when has_ended then 'terminal'
            when seen_as = 'leased' then 'leased'
            else 'queued'
        end as bucket
    from explained
)

select
    *,
    case bucket
        when 'terminal' then outcome
        when 'leased' then 'valid_lease'
        when 'queued' then 'in_queue'
        else why
    end as reason
from judged
