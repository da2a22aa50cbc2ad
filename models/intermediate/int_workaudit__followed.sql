-- Each id that takes no shortcut, at each place from its first: what the snapshot shows, and what was known before it.
-- An absence is a row like any other. What earlier audits knew is a row too, in its turn among the places.
{{ config(materialized='ephemeral') }}
{% set between = workaudit.seconds_between %}
{% set id = 'source_number, namespace, work_id' %}
{% set up_to = ' order by turn rows between unbounded preceding and ' %}
{% set earlier = 'over (partition by ' ~ id ~ up_to ~ '1 preceding)' %}
{% set so_far = 'over (partition by ' ~ id ~ up_to ~ 'current row)' %}
{% set final = workaudit.outcomes_that_are('final') %}
{% set open = "'queued', 'paused', 'assumed', 'leased', 'queued_and_leased', 'two_queue_entries', 'two_leases'" %}
{% set ended_badly = "'abandoned', 'unanswered', 'unauthorized_cancellation', 'unrecognised_outcome'" %}
{% set with_outcome = workaudit.literals(workaudit.sightings_with_an_outcome()) %}
{% set described = ['task', 'queue', 'parent_id', 'labels', 'retention_seconds', 'stated_due_at'] %}
{% set of_sighting, of_worker = ['since', 'available_at', 'attempt_id'], ['worker_id', 'release'] %}
{% set of_ending = ['outcome', 'ended_at', 'ended_attempt_id', 'ended_worker_id'] %}
{% set shared = ['is_promised', 'accepted_at', 'reopened_at', 'detail', 'first_available_at', 'runs_unseen']
    + described + of_sighting + of_worker + of_ending %}

with

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
    where part <> 'incoherent'
),

sightings as (
    select * from {{ ref('workaudit', 'int_workaudit__sightings') }}
    where shortcut is null
),

ids as (
    select {{ id }}, min(place) as first_place from sightings
    group by work_id, namespace, source_number
),

stored as (
    select recalled.* from {{ ref('workaudit', 'int_workaudit__recalled') }} as recalled
    inner join ids on {{ workaudit.same_id('recalled', 'ids') }}
),

moments as (
    select {{ workaudit.small('timeline') }}
        ids.source_number, ids.namespace, ids.work_id,
        2 * timeline.place as turn,
        sightings.seen_as,
        timeline.cutoff_at as seen_at,
        timeline.cutoff_at as seen_from,
        timeline.cutoff_at as ending_shown_from,
        sightings.lease_expires_at as leased_until,
        {{ 'sightings.' ~ shared | join(', sightings.') }}
    from ids
    inner join timeline on ids.source_number = timeline.source_number and ids.first_place <= timeline.place
    left join sightings on {{ workaudit.same_id('ids', 'sightings') }} and timeline.place = sightings.place

    union all
    select {{ workaudit.small('timeline') }}
        stored.source_number, stored.namespace, stored.work_id,
        2 * timeline.place - 1,
        stored.last_seen_as,
        coalesce(stored.last_seen_at, timeline.base_cutoff_at),
        coalesce(stored.seen_since, stored.last_seen_at, timeline.base_cutoff_at),
        stored.ending_shown_at,
        case when stored.ended_under_lease then {{ workaudit.far_future() }} end,
        {{ 'stored.' ~ shared | join(', stored.') }}
    from stored
    inner join timeline on stored.source_number = timeline.source_number and timeline.place = timeline.first_place
),

-- The anchor is the last earlier moment that said where the id was.
ordered as (
    select
        *,
        max(case when seen_as is not null then turn end) {{ earlier }} as anchor_turn,
        max(case when outcome is not null then turn end) {{ earlier }} as ending_turn,
        max(accepted_at) {{ earlier }} as earlier_accepted_at,
        {{ workaudit.any_row('is_promised', so_far) }} as was_promised,
        max(reopened_at) {{ so_far }} as last_reopened_at,
        min(first_available_at) {{ so_far }} as earliest_available_at,
        {% for column in described %}
            coalesce({{ column }}, max({{ column }}) {{ so_far }}) as known_{{ column }},
        {% endfor %}
        {% for column in of_worker %}
            {{ workaudit.last_text(column, so_far) }} as known_{{ column }},
        {% endfor %}
        coalesce(runs_unseen, max(cast(runs_unseen as integer)) {{ so_far }} = 1) as known_runs_unseen,
        min(case when seen_as is not null and mod(turn, 2) = 0 then seen_at end) {{ so_far }} as first_seen_at,
        min(seen_from) over (partition by {{ id }}, seen_as) as seen_since,
        min(ending_shown_from) over (partition by {{ id }}, outcome, ended_at) as ending_shown_at
    from moments
),

recalled as (
    select {{ workaudit.small('timeline') }}
        present.source_number, present.namespace, present.work_id, present.turn, present.anchor_turn,
        {% for column in [
            'source', 'place', 'revision', 'part', 'cutoff_at', 'is_log', 'max_skew_seconds', 'reuse_after_seconds',
            'terminal_complete_since', 'has_new_rules', 'base_cutoff_at', 'first_place', 'last_place',
        ] %}
            timeline.{{ column }},
        {% endfor %}
        {% for column in described + of_worker %}
            present.known_{{ column }} as {{ column }},
        {% endfor %}
        present.known_runs_unseen as runs_unseen,
        coalesce(present.known_runs_unseen, timeline.runs_unseen, false) as may_run_unseen,
        present.earliest_available_at as first_available_at,
        present.last_reopened_at as reopened_at,
        {% for column in [
            'attention', 'rows_seen', 'last_accepted_at', 'completed_at', 'is_time_stated', 'leased_at',
            'lease_expires_at', 'began_at', 'last_happened_at',
        ] %}
            sightings.{{ column }},
        {% endfor %}
        coalesce(sightings.heard_at, stored.heard_at) as heard_at,
        coalesce(sightings.is_listed, false) as is_listed,
        coalesce(sightings.has_lease, false) as has_lease,
        coalesce(sightings.has_later_rows, false) as has_later_rows,
        coalesce(present.is_promised, false) as is_promised_here,

        -- An acceptance that was seen once still counts.
        coalesce(present.accepted_at, present.earlier_accepted_at, stored.accepted_at, sightings.later_accepted_at)
            as accepted_at,
        present.was_promised or coalesce(stored.is_promised and stored.accepted_at <= timeline.cutoff_at, false)
            as is_promised,
        present.earlier_accepted_at,

        present.seen_as,
        present.seen_as is null as is_silent,
        anchor.seen_as as anchor_seen_as,
        anchor.seen_at as anchor_seen_at,
        anchor.since as anchor_since,
        anchor.attempt_id as anchor_attempt_id,
        {% for column in of_sighting + ['seen_since', 'detail'] %}
            case when present.seen_as is null then anchor.{{ column }} else present.{{ column }} end as {{ column }},
        {% endfor %}

        -- So does an ending, unless it was withdrawn, or was read under a mapping that has since changed.
        {% for moment, whose in [('present', 'own'), ('ending', 'earlier')] %}
            {% for column in of_ending + ['ending_shown_at'] %}
                {{ moment }}.{{ column }} as {{ whose }}_{{ column }},
            {% endfor %}
            coalesce({{ moment }}.leased_until > {{ moment }}.ending_shown_at, false) as {{ whose }}_ended_under_lease,
        {% endfor %}
        ending.outcome is not null
        and not coalesce(present.last_reopened_at >= coalesce(ending.ended_at, present.last_reopened_at), false)
        and not coalesce(
            timeline.has_new_completions and ending.turn < 2 * timeline.first_place and present.seen_as is not null
            and (timeline.has_new_reading or sightings.last_happened_at <= ending.ending_shown_at),
            false
        ) as has_earlier_ending,

        -- What was stored of a silence counts while that silence lasts.
        timeline.part <> 'late' and coalesce(present.anchor_turn, 0) < 2 * timeline.first_place as continues_stored,
        stored.silent_since as stored_silent_since,
        stored.was_listed_while_silent as stored_was_listed,
        stored.is_proven_lost as stored_is_proven_lost,
        stored.tried_at as stored_tried_at,
        case
            when
                timeline.part <> 'late' and stored.resolved_at is null
                and not (timeline.has_new_completions and present.seen_as is not null)
                then stored.standing_reason
        end as stored_standing_reason,
        coalesce(case when stored.verdict = 'PHANTOM' then stored.opened_at end, present.first_seen_at)
            as first_seen_at,
        stored.work_id is not null as is_remembered,
        coalesce(stored.has_state, false) as has_state,
        coalesce(stored.has_ending, false) as has_ending
    from ordered as present
    inner join timeline on present.source_number = timeline.source_number and present.turn = 2 * timeline.place
    left join sightings on {{ workaudit.same_id('present', 'sightings') }} and timeline.place = sightings.place
    left join ordered as anchor on {{ workaudit.same_id('present', 'anchor') }} and present.anchor_turn = anchor.turn
    left join ordered as ending on {{ workaudit.same_id('present', 'ending') }} and present.ending_turn = ending.turn
    left join stored on {{ workaudit.same_id('present', 'stored') }}
),

compared as (
    select
        *,
        has_earlier_ending and accepted_at > earlier_ending_shown_at as is_accepted_anew,
        coalesce(
            has_earlier_ending and earlier_outcome in ({{ final }}) and not (
                accepted_at > earlier_ending_shown_at
                and {{ between('coalesce(earlier_ended_at, earlier_ending_shown_at)', 'accepted_at') }}
                > reuse_after_seconds
            ),
            false
        ) as had_completed,
        retention_seconds is not null or terminal_complete_since is not null as states_retention,
        -- Had it ended since it was last known to be unfinished, the outcome would still be there.
        is_silent and case
            when retention_seconds is not null
                then
                    {{ between('accepted_at', 'cutoff_at') }} <= retention_seconds
                    or {{ between('anchor_seen_at', 'cutoff_at') }} <= retention_seconds
            else
                accepted_at >= terminal_complete_since
                or anchor_seen_at >= terminal_complete_since
                or (is_listed and terminal_complete_since is null)
        end as proves_loss
    from recalled
    {{ workaudit.computed_once() }}
),

-- Facts that stand whatever later rows say, until a person resolves them.
facts as (
    select
        *,
        case
            when leased_at > completed_at then 'leased_and_terminal'
            when seen_as = 'two_outcomes' and own_ended_at > completed_at then 'two_outcomes'
            when own_ended_at > completed_at or (seen_as = 'finished_twice' and completed_at is not null)
                then 'finished_twice'
            when
                had_completed and own_outcome is not null
                and (own_outcome in ({{ final }}) or coalesce(own_ended_at >= earlier_ended_at, true))
                and (
                    own_ended_attempt_id <> earlier_ended_attempt_id
                    or own_ended_worker_id <> earlier_ended_worker_id
                    -- A collector dates an ending just after its cutoff at that cutoff, and gives the true time later.
                    or (
                        is_time_stated and own_ended_at is distinct from earlier_ended_at
                        and {{ between('earlier_ending_shown_at', 'own_ended_at') }}
                        > case when earlier_ended_at = earlier_ending_shown_at then 60 else 0 end
                    )
                )
                then case when own_outcome in ({{ final }}) then 'finished_twice' else 'two_outcomes' end
            -- A lease that was there at the completion, or had run out by then, is only stale.
            when
                had_completed and has_lease and (
                    is_accepted_anew
                    or leased_at > coalesce(earlier_ended_at, earlier_ending_shown_at)
                    or (
                        not earlier_ended_under_lease and lease_expires_at > earlier_ending_shown_at
                        and (own_outcome is null or leased_at is null)
                    )
                )
                then 'leased_and_terminal'
            -- Work that was unaccounted for is not found by new work that takes its id.
            when
                is_promised and not has_earlier_ending and last_accepted_at > earlier_accepted_at
                and (
                    coalesce(anchor_seen_as not in ({{ open }}, {{ with_outcome }}), true)
                    or anchor_turn < turn - 2 or (continues_stored and stored_silent_since is not null)
                )
                and {{ between(workaudit.greatest('earlier_accepted_at', 'anchor_since'), 'last_accepted_at') }}
                > reuse_after_seconds
                then 'id_reused'
        end as standing_fact,
        -- Work that is tried again after its resolution can be lost anew, or done once more.
        -- An ending alone is no new try: it may end the last one, or be its queue giving up.
        case
            when seen_as in ('lease_expired', 'never_started', 'queue_is_empty', 'stranded') then since
            when not (had_completed or completed_at is not null or coalesce(seen_as in ({{ ended_badly }}), false))
                then case when is_silent and is_promised_here then last_accepted_at end
            when
                (own_outcome is not null or seen_as in ({{ ended_badly }}))
                and {{ workaudit.as_whole_number('attempt_id') }}
                > {{ workaudit.as_whole_number('anchor_attempt_id') }}
                then cutoff_at
            when seen_as = 'abandoned' and anchor_seen_as = 'abandoned' and (began_at is null or has_lease)
                then case when since > anchor_since then since else began_at end
            when began_at <= earlier_ended_at then null
            when began_at > cutoff_at then cutoff_at
            else began_at
        end as tried_here_at
    from compared
),

accumulated as (
    select
        *,
        coalesce({{ workaudit.last_text('standing_fact', so_far) }}, stored_standing_reason) as standing_reason,
        {{ workaudit.greatest('max(tried_here_at) ' ~ so_far, 'stored_tried_at') }} as tried_at,
        -- A silence is the places since the anchor.
        case
            when is_silent
                then coalesce(
                        case when continues_stored then stored_silent_since end,
                        max(case when anchor_turn >= turn - 2 then cutoff_at end) {{ so_far }},
                        min(cutoff_at) {{ so_far }}
                    )
        end as silent_since,
        is_silent and (
            coalesce(continues_stored and stored_was_listed, false)
            or max(case when is_listed then turn else 0 end) {{ so_far }} > coalesce(anchor_turn, 0)
        ) as was_listed_while_silent,
        case
            when max(case when proves_loss then turn end) {{ so_far }} > coalesce(anchor_turn, 0)
                then max(case when proves_loss then cutoff_at end) {{ so_far }}
        end as last_proof_at
    from facts
),

-- A proof stands. One that skew could account for lapses, if retention says that the id may since have ended.
proven as (
    select
        *,
        coalesce(
            is_silent and (
                (continues_stored and stored_is_proven_lost)
                or (
                    last_proof_at is not null
                    and (max_skew_seconds = 0 or {{ between('silent_since', 'last_proof_at') }} > max_skew_seconds)
                )
            ),
            false
        ) as is_proven_lost,
        max_skew_seconds = 0 or {{ between('seen_since', 'anchor_seen_at') }} > max_skew_seconds as was_seen_past_skew,
        max_skew_seconds = 0 or {{ between('first_seen_at', 'anchor_seen_at') }} > max_skew_seconds
            as was_confirmed_phantom,
        coalesce(accepted_at <= cutoff_at, false) as is_accepted
    from accumulated
)

select
    *,
    coalesce(seen_as, anchor_seen_as) as last_seen_as,
    coalesce(proves_loss or is_proven_lost or (was_listed_while_silent and not states_retention), false) as is_lost,
    coalesce(
        case
            when seen_as = 'terminal' then true
            when seen_as in ('assumed', 'lease_expired') then had_completed and not is_accepted_anew
            when is_silent and anchor_seen_as = 'incomplete_row' then false
            when is_silent
                then
                    has_earlier_ending and not is_accepted_anew
                    and (had_completed or anchor_seen_as in ({{ with_outcome }}) or earlier_ended_at > anchor_seen_at)
        end,
        false
    ) as has_ended,
    -- It was a finding in its own right when it was last seen.
    coalesce(
        is_silent and anchor_seen_as not in ({{ open }}, {{ with_outcome }})
        and (was_seen_past_skew or not states_retention),
        false
    ) as finding_stands,
    {% for column in of_ending + ['ending_shown_at', 'ended_under_lease'] %}
        case when own_outcome is not null then own_{{ column }} when has_earlier_ending then earlier_{{ column }} end
            as {{ column }},
    {% endfor %}
    {{ workaudit.due_at('source', 'task', 'stated_due_at', 'accepted_at', 'first_available_at') }} as due_at
from proven
