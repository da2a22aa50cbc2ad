-- The state of each followed id at each place: its verdict, its incident, and what people decided of it.
{% set between = workaudit.seconds_between %}
{% set id = 'source_number, namespace, work_id' %}
{% set in_order = 'over (partition by ' ~ id ~ ', is_recorded order by place' %}
{% set of_run = 'over (partition by ' ~ id ~ ', is_recorded, run' %}
{% set timeline, recalled = ref('workaudit', 'int_workaudit__timeline'), ref('workaudit', 'int_workaudit__recalled') %}
{% set needs_attention = workaudit.outcomes_that_are('needs_attention') %}
{% set state = workaudit.state_columns() %}
{% set of_ending = ['outcome', 'ended_at', 'ended_attempt_id', 'ended_worker_id', 'accepted_at', 'reopened_at'] %}

with

-- What is remembered of an id is newer than a late snapshot, which is then only counted.
verdicts as (
    select
        {{ id }}, place, cutoff_at, max_skew_seconds, verdict, is_over,
        coalesce(verdict <> 'CONSERVED', false) as is_finding,
        part <> 'late' or not is_remembered as is_recorded
    from {{ ref('workaudit', 'int_workaudit__disjoint_union') }}
),

sources as (
    select distinct source, source_number from {{ timeline }}
),

-- A resolution is for good, also when its row has since been deleted.
decisions as (
    select {{ id }}, verdict, acknowledged_by, reason, expires_at, resolved_at, resolved_through
    from {{ ref('workaudit', 'stg_workaudit__acknowledgements') }} as stated
    inner join sources on coalesce(stated.source, sources.source) = sources.source
    union all
    select {{ id }}, verdict, resolved_by, resolved_why, acknowledged_until, resolved_at, resolved_through
    from {{ recalled }}
    where resolved_at is not null
),

-- An incident is an unbroken run of findings, with the place that closes it. The first may continue a stored one.
runs as (
    select
        *,
        count(case when not is_finding then 1 end) {{ in_order }} rows between unbounded preceding and 1 preceding)
            as run,
        {{ workaudit.any_row('is_finding', in_order ~ ' rows between unbounded preceding and current row)') }}
            as has_been_found,
        count(case when verdict = 'CONSERVED' and is_over then 1 end) over (
            partition by {{ id }} order by place rows between unbounded preceding and 1 preceding
        ) > 0 as was_over
    from verdicts
),

opened as (
    select
        runs.*,
        coalesce(stored.had_incident, false) or runs.has_been_found as had_incident,
        coalesce(
            case when runs.run = 0 and runs.is_recorded and stored.verdict <> 'CONSERVED' then stored.opened_at end,
            min(case when runs.is_finding then runs.cutoff_at end) over (
                partition by runs.source_number, runs.namespace, runs.work_id, runs.is_recorded, runs.run
            )
        ) as opened_at,
        max(case when not runs.is_finding then runs.cutoff_at end) over (
            partition by runs.source_number, runs.namespace, runs.work_id, runs.is_recorded, runs.run
        ) as closes_at,
        case when runs.run = 0 and runs.is_recorded and stored.verdict <> 'CONSERVED' then stored.confirmed_at end
            as stored_confirmed_at
    from runs
    left join {{ recalled }} as stored on {{ workaudit.same_id('runs', 'stored') }}
),

-- Under a skew bound, a finding is confirmed once it has outlasted the bound.
confirmed as (
    select
        *,
        coalesce(stored_confirmed_at, min(case
            when
                is_finding and (
                    verdict = 'UNVERIFIABLE' or max_skew_seconds = 0
                    or {{ between('opened_at', 'cutoff_at') }} > max_skew_seconds
                )
                then cutoff_at
        end) {{ of_run }} order by place rows between unbounded preceding and current row)) as confirmed_at
    from opened
),

-- The other columns join only now, since each window sorts all that it is given.
judged as (
    select
        ids.*,
        confirmed.is_finding, confirmed.is_recorded, confirmed.run, confirmed.was_over, confirmed.had_incident,
        confirmed.opened_at, confirmed.closes_at, confirmed.confirmed_at
    from {{ ref('workaudit', 'int_workaudit__disjoint_union') }} as ids
    inner join confirmed on {{ workaudit.same_id('ids', 'confirmed') }} and ids.place = confirmed.place
),

states as (
    select
        {% for column in [
            'source_number', 'namespace', 'work_id', 'place', 'revision', 'part', 'is_log', 'is_finding',
            'is_recorded', 'heard_at', 'has_state', 'has_ending', 'was_over',
        ] %}
            judged.{{ column }},
        {% endfor %}
        coalesce(judged.verdict = 'CONSERVED' and judged.is_over, false) as is_settled,
        judged.rows_seen is not null and judged.part <> 'restated' as has_rows,
        {% set resolution %}
            case
                when judged.is_finding or judged.opened_at is null then null
                when
                    judged.has_new_rules and judged.run = 0
                    and coalesce(judged.last_happened_at <= judged.base_cutoff_at, judged.verdict is null)
                    then 'rules_changed'
                when judged.last_accepted_at > judged.opened_at and judged.earlier_accepted_at is not null
                    then 'redriven'
                when judged.bucket = 'terminal' then 'ended'
                when judged.bucket is not null then 'returned'
                else 'cleared'
            end
        {% endset %}
        {% set attention %}
            case
                when judged.is_finding or judged.verdict is null then null
                when judged.attention is not null then judged.attention
                when judged.has_ended and judged.outcome in ({{ needs_attention }}) then judged.outcome
            end
        {% endset %}
        {% set detail %}
            case
                when not judged.is_finding or judged.reason in ('wiped', 'gap_in_log') then null
                when
                    judged.verdict = 'DUPLICATE_STATE' and judged.own_outcome is null
                    and not judged.is_silent and judged.had_completed
                    then 'an earlier snapshot showed it finished'
                when judged.verdict = 'DUPLICATE_STATE' and coalesce(judged.reason <> judged.seen_as, true)
                    then 'it ran again after it had completed'
                when judged.reason = judged.last_seen_as and judged.detail is not null then judged.detail
                when
                    judged.is_silent and not judged.is_listed
                    and judged.reason not in ('vanished', 'left_the_evidence')
                    then 'no longer in the evidence'
            end
        {% endset %}
        {{ workaudit.select_list(state, {
            'is_owed': "coalesce(not (judged.verdict = 'CONSERVED' and judged.is_over) and judged.verdict is not null
                and coalesce(judged.cutoff_at <= resolutions.resolved_through, true), false)",
            'attention': attention,
            'detail': detail,
            'last_seen_as': "case when judged.has_ended then 'terminal' else judged.last_seen_as end",
            'last_seen_at': 'case when judged.is_silent then judged.anchor_seen_at end',
            'seen_since': 'case when judged.is_finding then judged.seen_since end',
            'rows_seen': 'case when judged.is_finding then judged.rows_seen end',
            'tried_at': 'case when judged.is_finding then judged.tried_at end',
            'standing_reason': 'case when judged.is_finding then judged.standing_reason end',
            'resolution': resolution,
            'is_acknowledged': 'acknowledgements.work_id is not null or resolutions.work_id is not null',
            'acknowledged_by': 'acknowledgements.acknowledged_by',
            'acknowledged_why': 'acknowledgements.reason',
            'acknowledged_until': 'acknowledgements.expires_at',
            'resolved_by': 'resolutions.acknowledged_by',
            'resolved_why': 'resolutions.reason',
            'resolved_at': 'resolutions.resolved_at',
            'resolved_through': 'resolutions.resolved_through',
        }, 'judged') }}
    from judged
    {{ workaudit.join_decisions('judged', 'decisions', id, since='judged.opened_at', until='judged.closes_at') }}
        -- Work that has been tried since may be lost anew.
        and coalesce(judged.tried_at <= resolutions.resolved_through, true)
),

previous as (
    select {{ id }}, place + 1 as place, {{ state | join(', ') }}, heard_at from states
    where is_recorded
    union all
    select
        stored.source_number, stored.namespace, stored.work_id, timeline.place,
        {{ 'stored.' ~ state | join(', stored.') }}, stored.heard_at
    from {{ recalled }} as stored
    inner join {{ timeline }} as timeline
        on stored.source_number = timeline.source_number and timeline.place = timeline.first_place
),

compared as (
    select
        states.*,
        previous.work_id is not null as has_previous,
        coalesce(previous.is_owed or previous.verdict <> 'CONSERVED', false) as was_owed,
        {{ workaudit.differ('states', 'previous', state) }} as differs,
        coalesce(previous.bucket = 'terminal' and not previous.is_owed, false)
        and not {{ workaudit.differ('states', 'previous', of_ending + ['heard_at']) }} as has_same_ending
    from states
    left join previous on {{ workaudit.same_id('states', 'previous') }} and states.place = previous.place
)

select
    source_number, namespace, work_id, place, revision, part, is_log, heard_at, is_finding, is_settled, has_rows,
    has_state or has_ending as is_remembered,
    has_state or has_previous as has_state,
    has_ending or was_over as has_ending,
    -- Work that is over needs only its ending, once the state that it had is closed.
    is_recorded and differs
    and (is_owed or is_finding or was_owed or (not is_settled and accepted_at is not null)) as is_new_state,
    is_settled and case when is_recorded then not has_same_ending else not has_ending and not was_over end
        as is_new_ending,
    {{ state | join(', ') }}
from compared

{% set is_over, is_leased = "plain.seen_as = 'terminal'", "plain.seen_as = 'leased'" %}
{% set worrying_outcome = 'case when plain.outcome in (' ~ needs_attention ~ ') then plain.outcome end' %}
{% set of_plain = {
    'is_owed': 'not ' ~ is_over,
    'verdict': "'CONSERVED'",
    'reason': 'coalesce(plain.outcome, case when ' ~ is_leased ~ " then 'valid_lease' else 'in_queue' end)",
    'bucket': 'case when ' ~ is_over ~ ' or ' ~ is_leased ~ " then plain.seen_as else 'queued' end",
    'attention': 'coalesce(plain.attention, ' ~ worrying_outcome ~ ')',
    'last_seen_as': 'plain.seen_as',
    'ending_shown_at': 'case when ' ~ is_over ~ ' then timeline.cutoff_at end',
    'was_listed_while_silent': 'false',
    'is_proven_lost': 'false',
    'is_acknowledged': 'false',
} %}
{% for column in [
    'task', 'queue', 'parent_id', 'labels', 'retention_seconds', 'runs_unseen', 'accepted_at', 'is_promised',
    'is_listed', 'first_available_at', 'stated_due_at', 'due_at', 'since', 'available_at', 'attempt_id', 'worker_id',
    'release', 'had_incident', 'outcome', 'ended_at', 'ended_attempt_id', 'ended_worker_id',
] %}
    {% do of_plain.update({column: 'plain.' ~ column}) %}
{% endfor %}
union all
select {{ workaudit.small('timeline') }}
    plain.source_number, plain.namespace, plain.work_id, plain.place, timeline.revision, timeline.part, timeline.is_log,
    plain.heard_at, false, {{ is_over }}, true, plain.has_state or plain.has_ending,
    plain.has_state, plain.has_ending, plain.is_new_state, {{ is_over }},
    {{ workaudit.select_list(state, of_plain) }}
from {{ ref('workaudit', 'int_workaudit__sightings') }} as plain
inner join {{ timeline }} as timeline on plain.source_number = timeline.source_number and plain.place = timeline.place
where plain.shortcut = 'plain'

union all
select {{ workaudit.small('timeline') }}
    stored.source_number, stored.namespace, stored.work_id, timeline.place, timeline.revision, timeline.part,
    timeline.is_log, stored.heard_at, true, false, stored.rows_seen is not null, true,
    true, stored.has_ending, false, false,
    {{ 'stored.' ~ state | join(', stored.') }}
from {{ ref('workaudit', 'int_workaudit__sightings') }} as standing
inner join {{ recalled }} as stored on {{ workaudit.same_id('standing', 'stored') }}
inner join {{ timeline }} as timeline
    on standing.source_number = timeline.source_number and standing.place = timeline.place
where standing.shortcut = 'standing'
