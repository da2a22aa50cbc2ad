-- Each troubled id at each change: the kinds of row that it has then, and the kinds that memory adds to them.
-- An id is silent while no row gives its whereabouts. Its anchor is the last sighting that did.
{% set has, bits, so_far = workaudit.has, workaudit.bits, workaudit.so_far() %}
{% set between = workaudit.seconds_between %}
{% set has_left = "'no longer in the evidence'" %}
{% set leases = ['valid_lease', 'overdue_lease', 'expired_lease'] %}
{% set in_order = 'over (partition by source_number, namespace, work_id order by place)' %}

with

timeline as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__timeline')) }}
),

expired_leases as (
    select audit_id, slot, namespace, work_id, max(coalesce(happened_at, lease_expires_at)) as leased_at
    from {{ ref('workaudit', 'hist_workaudit__rows') }}
    where counted_as = 'expired_lease'
    group by audit_id, slot, namespace, work_id
),

changes as (
    select {{ workaudit.small('timeline') }}
        troubled.*,
        timeline.cutoff_at,
        timeline.confirming_place,
        timeline.last_place,
        expired_leases.leased_at
    from {{ ref('workaudit', 'int_workaudit__troubled') }} as troubled
    inner join timeline on troubled.place = timeline.place
    left join expired_leases
        on
            troubled.rows_audit_id = expired_leases.audit_id and troubled.rows_slot = expired_leases.slot
            and troubled.namespace = expired_leases.namespace and troubled.work_id = expired_leases.work_id
),

spells as (
    select
        source_number,
        namespace,
        work_id,
        place,
        cutoff_at,
        confirming_place,
        kinds,
        outcome,
        detail,
        leased_at,
        -- An id that has left is shown with the rows that it was last seen with.
        case when kinds = 0 then lag(rows_audit_id) {{ in_order }} else rows_audit_id end as rows_audit_id,
        case when kinds = 0 then lag(rows_slot) {{ in_order }} else rows_slot end as rows_slot,
        coalesce(lead(place) {{ in_order }}, last_place + 1) as until_place,
        lead(previous_cutoff_at) {{ in_order }} as last_seen_at,
        coalesce(max(case when {{ has('whereabouts') }} then place end) {{ so_far }}, 0) as anchor_place,
        max(case when {{ has('listed') }} then place end) {{ so_far }} as listed_place,
        max(case when {{ has('promised') }} then place end) {{ so_far }} as promised_place,
        max(case when {{ has('reopened_outcome') }} then place end) {{ so_far }} as reopened_place,
        max(case when {{ has('final_outcome') }} then place end) {{ so_far }} as completed_place,
        max(case when {{ has('final_outcome') }} then cutoff_at end) {{ so_far }} as completed_at,
        max(case when {{ has('final_outcome') }} then outcome end) {{ so_far }} as completed_as,
        max(case when {{ has('final_outcome') }} and {{ has(*leases) }} then place end) {{ so_far }} as held_on_place,
        min(place) {{ so_far }} as first_place,
        min(accepted_at) {{ so_far }} as first_accepted_at,
        {% for column in ['accepted_at', 'task', 'queue', 'labels', 'retention_seconds'] %}
            coalesce({{ column }}, max({{ column }}) {{ so_far }}) as {{ column }},
        {% endfor %}
        coalesce(runs_unseen, max(cast(runs_unseen as integer)) {{ so_far }} = 1) as runs_unseen
    from changes
),

-- Under a skew bound a silent id may just be between two places, so it is looked at again once the bound has passed.
looks as (
    select
        *,
        place as look_place,
        case
            when anchor_place < place and place < confirming_place and confirming_place < until_place
                then confirming_place
            else until_place
        end as look_until
    from spells
    union all
    select *, confirming_place, until_place from spells
    where anchor_place < place and place < confirming_place and confirming_place < until_place
),

anchored as (
    select {{ workaudit.small('timeline') }}
        looks.source_number,
        looks.namespace,
        looks.work_id,
        looks.look_place as place,
        looks.look_until as until_place,
        looks.kinds,
        looks.outcome,
        looks.detail,
        looks.anchor_place,
        looks.completed_as,
        looks.accepted_at,
        looks.task,
        looks.queue,
        looks.labels,
        looks.rows_audit_id,
        looks.rows_slot,
        coalesce(anchor.kinds, 0) as anchor_kinds,
        anchor.outcome as anchor_outcome,
        anchor.detail as anchor_detail,
        looks.anchor_place < looks.place as is_silent,
        looks.look_place = looks.confirming_place as is_past_skew,
        anchor.confirming_place < anchor.until_place as is_anchor_past_skew,
        looks.listed_place > looks.anchor_place as was_listed_while_silent,
        coalesce(looks.runs_unseen, timeline.runs_unseen) as runs_unseen,
        looks.retention_seconds is not null
        or timeline.terminal_complete_since is not null as states_retention,
        -- An acceptance that was seen once still counts.
        case
            when looks.promised_place is not null then {{ bits('acceptance') }}
            when looks.listed_place < looks.place and not {{ has('listed', of='looks.kinds') }}
                then {{ bits('submission') }}
            else 0
        end as acceptance,
        -- So does an ending, unless it was withdrawn or the id was accepted anew.
        looks.completed_place >= coalesce(looks.reopened_place, 0) as has_completed,
        coalesce({{ between('looks.completed_at', 'looks.accepted_at') }}, 0) as reaccepted_after,
        -- An ending's own time is not kept. Work that was never seen open is taken to have ended at once.
        coalesce({{ between(
            'case when looks.completed_place = looks.first_place then looks.first_accepted_at else looks.completed_at end',
            'looks.accepted_at',
        ) }} > coalesce(timeline.reuse_after_seconds, 86400), false) as is_long_after,
        -- An expired lease is a second run, unless it is stale: older than the completion, or not released by it.
        looks.leased_at > looks.completed_at
        and coalesce(looks.held_on_place, 0) < looks.completed_place as ran_again,
        {{ has('any_outcome', of='anchor.kinds') }} and not {{ has('incomplete_row', of='anchor.kinds') }}
        and coalesce(looks.accepted_at <= anchor.cutoff_at, true) as has_ended,
        -- Had it ended since it was last known to be unfinished, the outcome would still be there.
        case
            when looks.retention_seconds is not null
                then
                    {{ between('looks.accepted_at', 'timeline.cutoff_at') }} <= looks.retention_seconds
                    or {{ between('anchor.last_seen_at', 'timeline.cutoff_at') }} <= looks.retention_seconds
            else
                {{ workaudit.masked('looks.kinds', bits('acceptance', 'old_acceptance', 'old_submission')) }}
                = {{ bits('acceptance') }}
                or anchor.last_seen_at >= timeline.terminal_complete_since
                or (looks.kinds = 0 and looks.accepted_at >= timeline.terminal_complete_since)
        end as proves_loss
    from looks
    inner join timeline on looks.look_place = timeline.place
    left join spells as anchor on {{ workaudit.same_id('looks', 'anchor') }} and looks.anchor_place = anchor.place
),

-- A proof stands. One that skew could account for lapses, if retention says that the id may since have ended.
proven as (
    select
        *,
        coalesce(
            proves_loss
            or max(case when proves_loss and is_past_skew then place end) {{ so_far }} > anchor_place
            or (max(case when proves_loss then place end) {{ so_far }} > anchor_place and not states_retention),
            false
        ) as is_lost
    from anchored
),

recalled as (
    select
        *,
        case
            when not is_silent
                then case
                        when
                            has_completed and (reaccepted_after <= 0 or not is_long_after)
                            and {{ has('open', 'expired_lease') }} and not {{ has('any_outcome') }}
                            then 'completed_before'
                        else 'as_seen'
                    end
            when {{ has('wipe', of='anchor_kinds') }} then 'finding_stands'
            when has_completed and reaccepted_after <= 0
                then case when {{ has('listed') }} then 'completed_before' else 'nothing_owed' end
            when has_ended then case when {{ has('listed') }} then 'ended_before' else 'nothing_owed' end
            when was_listed_while_silent and is_lost and acceptance = {{ bits('acceptance') }} then 'silent'
            when
                anchor_kinds <> 0
                and (
                    {{ has('incomplete_row', of='anchor_kinds') }}
                    or (acceptance <> 0 and not {{ has('claim', of='anchor_kinds') }})
                )
                and (is_anchor_past_skew or not states_retention)
                then 'finding_stands'
            when acceptance = {{ bits('acceptance') }} then 'silent'
            else 'as_seen'
        end as memory
    from proven
),

added as (
    select
        *,
        case when memory = 'finding_stands' then anchor_kinds else kinds end as recalled_kinds,
        case memory
            when 'completed_before'
                then
                    {{ bits('any_outcome', 'final_outcome') }}
                    + case when ran_again and not {{ has('open') }} then {{ bits('valid_lease') }} else 0 end
            when 'ended_before' then {{ workaudit.masked('anchor_kinds', bits('ending')) }}
            when 'silent'
                then
                    case when was_listed_while_silent then 0 else {{ bits('unlisted') }} end
                    + case when is_lost then 0 else {{ bits('may_be_pruned') }} end
                    + case when runs_unseen then {{ bits('may_be_running') }} else 0 end
            else 0
        end as added_kinds
    from recalled
)

select
    source_number,
    namespace,
    work_id,
    place,
    until_place,
    kinds as seen_kinds,
    case
        when memory = 'nothing_owed' then 0
        else {{ workaudit.united('recalled_kinds', 'acceptance', 'added_kinds') }}
    end as kinds,
    case memory
        when 'completed_before' then completed_as
        when 'ended_before' then anchor_outcome
        else outcome
    end as outcome,
    case
        when {{ has('wipe', of='anchor_kinds') }} then null
        when memory = 'completed_before' then 'an earlier snapshot showed it finished'
        when memory = 'finding_stands' then coalesce(anchor_detail, case when kinds = 0 then {{ has_left }} end)
        when kinds = 0 and was_listed_while_silent then {{ has_left }}
        else detail
    end as detail,
    accepted_at,
    task,
    queue,
    labels,
    rows_audit_id,
    rows_slot
from added
