-- What each snapshot shows of each followed id, in one word, `seen_as`. It is null if no row says where the id is.
-- Most of these ids need no rule, and take a `shortcut` past it:
--   plain     it has its one claim, the same in every snapshot of this run, and nothing is known against it.
--   standing  it is a confirmed finding, and neither its rows nor what people decided of it have changed.
{% set between, any_row = workaudit.seconds_between, workaudit.any_row %}
{% set no_claims = {
    'unrecognised_outcome': 'unrecognised_outcome', 'unstarted_entry': 'never_started',
    'unrecorded_entry': 'events_dropped', 'stranded_entry': 'stranded', 'absent_entry': 'queue_is_empty',
    'unanswered_call': 'unanswered', 'abandoned_outcome': 'abandoned', 'expired_lease': 'lease_expired',
    'unauthorized_outcome': 'unauthorized_cancellation', 'reopened_outcome': 'reopened_not_requeued',
} %}
{% set flaws = ['wiped', 'gap_in_log', 'incomplete_row'] %}
{% set open = "'queued', 'paused', 'assumed', 'leased'" %}
{% set entries = ['queue_entry', 'paused_entry', 'assumed_entry'] %}
{% set kept = [
    'task', 'queue', 'parent_id', 'labels', 'retention_seconds', 'runs_unseen', 'stated_due_at', 'worker_id', 'release',
] %}
{% set of_rows = [
    'is_promised', 'accepted_at', 'last_accepted_at', 'later_accepted_at', 'has_later_rows', 'outcome', 'completed_at',
    'ended_at', 'ended_attempt_id', 'ended_worker_id', 'is_time_stated', 'reopened_at', 'has_lease', 'leased_at',
    'lease_expires_at', 'began_at', 'heard_at', 'last_happened_at',
] %}
{% set of_memory = ['has_state', 'has_ending', 'had_incident'] %}
{% set shown = ['since', 'available_at', 'attempt_id', 'detail'] %}

with

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
    where part <> 'incoherent'
),

counted as (
    select
        *,
        counted_as in ('acceptance', 'submission') as is_acceptance,
        counted_as in ({{ workaudit.literals(entries) }}) as is_entry,
        counted_as in ('valid_lease', 'expired_lease') as is_lease,
        counted_as in ({{ workaudit.outcomes_that_are('accepted') }}) as is_outcome,
        counted_as in ({{ workaudit.outcomes_that_are('final') }}) as is_completion
    from {{ ref('workaudit', 'int_workaudit__rows') }}
    where work_id is not null
),

claims as (
    select {{ workaudit.shuffled_by('work_id', 'namespace', 'source_number') }}
        *, is_entry or is_outcome or counted_as = 'valid_lease' as is_claim
    from counted
    {{ workaudit.computed_once() }}
),

ids as (
    select
        source_number,
        namespace,
        work_id,
        place,
        {{ any_row("counted_as = 'acceptance'") }} as is_promised,
        min(case when is_acceptance then happened_at end) as accepted_at,
        max(case when is_acceptance then happened_at end) as last_accepted_at,
        min(case when counted_as = 'later_acceptance' then happened_at end) as later_accepted_at,
        {{ any_row("counted_as = 'after_cutoff'") }} as has_later_rows,

        min(case counted_as
            {% for kind in entries %}
                when '{{ kind }}' then {{ loop.index }}
            {% endfor %}
        end) as entry_number,
        {{ any_row("counted_as = 'valid_lease'") }} as in_leased,
        -- Of the rows that are no claim, the one that says most.
        min(case
            when is_acceptance or is_claim then null
            {% for kind in flaws + no_claims | list %}
                when counted_as = '{{ kind }}' then {{ loop.index }}
            {% endfor %}
        end) as no_claim_number,
        -- What tells two claims apart. A value that a row does not state differs from nothing, except for attempt_id.
        min(case when is_claim then coalesce(attempt_id, '') end)
        <> max(case when is_claim then coalesce(attempt_id, '') end)
        or min(case when is_claim then worker_id end) <> max(case when is_claim then worker_id end)
        or min(case when is_entry or is_outcome then happened_at end)
        <> max(case when is_entry or is_outcome then happened_at end)
            as has_two_claims,
        min(case when is_outcome then counted_as end) <> max(case when is_outcome then counted_as end)
            as has_two_outcomes,

        coalesce(max(case when is_completion then counted_as end), max(case when is_outcome then counted_as end))
            as outcome,
        min(case when is_completion then happened_at end) as completed_at,
        max(case when is_outcome then happened_at end) as ended_at,
        max(case when is_outcome then attempt_id end) as ended_attempt_id,
        max(case when is_outcome then worker_id end) as ended_worker_id,
        {{ any_row('is_outcome and is_time_stated') }} as is_time_stated,
        max(case when counted_as = 'reopened_outcome' then {{ workaudit.greatest('reopened_at', 'happened_at') }} end)
            as reopened_at,
        {{ any_row('is_lease') }} as has_lease,
        max(case when is_lease then happened_at end) as leased_at,
        max(case when is_lease then lease_expires_at end) as lease_expires_at,
        max(case when is_lease then happened_at else began_at end) as began_at,

        -- The claim speaks for the id, if it has one.
        case
            when {{ any_row('is_claim') }} then min(case when is_claim then happened_at end)
            else max(case when ledger <> 'accepted' and counted_as <> 'after_cutoff' then happened_at end)
        end as since,
        min(case when counted_as = 'queue_entry' then {{ workaudit.greatest('happened_at', 'available_at') }} end)
            as runnable_at,
        max(available_at) as available_at,
        max(attempt_id) as attempt_id,
        max(worker_id) as worker_id,
        max(release) as release,
        max(attention) as attention,
        max(case when counted_as in ('unrecognised_outcome', 'abandoned_outcome', 'stranded_entry') then outcome end)
            as detail,
        max(heard_at) as heard_at,
        max(happened_at) as last_happened_at,
        count(*) as row_count,

        max(task) as task,
        max(queue) as queue,
        max(parent_id) as parent_id,
        {{ workaudit.labels_of_rows() }} as labels,
        max(due_at) as stated_due_at,
        min(retention_seconds) as retention_seconds,
        max(cast(runs_unseen as integer)) = 1 as runs_unseen
    from claims
    group by work_id, namespace, source_number, place
),

worded as (
    select
        ids.*,
        case
            {% for kind in flaws %}
                when ids.no_claim_number = {{ loop.index }} then '{{ kind }}'
            {% endfor %}
            when ids.outcome is not null and ids.entry_number is not null and ids.in_leased
                then 'queued_leased_and_terminal'
            when ids.outcome is not null and ids.entry_number is not null then 'queued_and_terminal'
            when ids.outcome is not null and (ids.in_leased or ids.leased_at > ids.completed_at)
                then 'leased_and_terminal'
            when ids.has_two_outcomes then 'two_outcomes'
            when ids.outcome is not null
                then case when ids.has_two_claims then 'finished_twice' else 'terminal' end
            when ids.entry_number is not null and ids.in_leased then 'queued_and_leased'
            when ids.in_leased then case when ids.has_two_claims then 'two_leases' else 'leased' end
            when ids.has_two_claims then 'two_queue_entries'
            when ids.entry_number = 1 then 'queued'
            when ids.entry_number = 2 then 'paused'
            when ids.entry_number = 3 then 'assumed'
            {% for word in no_claims.values() %}
                when ids.no_claim_number = {{ loop.index + flaws | length }} then '{{ word }}'
            {% endfor %}
        end as seen_as
    from ids
    where ids.source_number in (select timeline.source_number from timeline)
),

recalled as (
    select {{ workaudit.small('timeline') }}
        recalled.*, timeline.place, timeline.part = 'restated' as is_restated
    from {{ ref('workaudit', 'int_workaudit__recalled') }} as recalled
    inner join timeline on recalled.source_number = timeline.source_number and timeline.place = timeline.first_place
),

decided as (
    select
        timeline.source_number, decisions.namespace, decisions.work_id,
        count(*) as in_force,
        max(decisions.verdict) as verdict,
        max(decisions.acknowledged_by) as acknowledged_by,
        max(decisions.reason) as acknowledged_why,
        max(case when decisions.resolved_at is null then decisions.expires_at end) as acknowledged_until
    from {{ ref('workaudit', 'stg_workaudit__acknowledgements') }} as decisions
    inner join timeline on coalesce(decisions.source, timeline.source) = timeline.source and timeline.last_place = 1
    where decisions.resolved_at is not null or decisions.expires_at > current_timestamp
    group by timeline.source_number, decisions.namespace, decisions.work_id
),

-- A restated snapshot has no rows. It shows each id as it showed it before.
joined as (
    select
        {% for column in ['source_number', 'namespace', 'work_id', 'place'] %}
            coalesce(worded.{{ column }}, recalled.{{ column }}) as {{ column }},
        {% endfor %}
        coalesce(
            worded.seen_as,
            case when recalled.is_restated and recalled.last_seen_at is null then recalled.last_seen_as end
        ) as seen_as,
        coalesce(
            case when recalled.is_restated then recalled.is_listed end,
            coalesce(worded.accepted_at, worded.later_accepted_at) is not null
        ) as is_listed,
        {% for column in shown %}
            case when recalled.is_restated then recalled.{{ column }} else worded.{{ column }} end as {{ column }},
        {% endfor %}
        case when recalled.is_restated then recalled.attention else worded.attention end as stated_attention,
        {% for column in of_rows + ['runnable_at', 'row_count'] %}
            worded.{{ column }},
        {% endfor %}
        {% for column in kept %}
            coalesce(worded.{{ column }}, recalled.{{ column }}) as {{ column }},
        {% endfor %}
        coalesce(recalled.first_available_at, worded.available_at) as first_available_at,
        coalesce(recalled.verdict, 'CONSERVED') = 'CONSERVED' and recalled.outcome is null
        and coalesce(worded.reopened_at, recalled.reopened_at) is null as has_no_past,
        recalled.is_owed and (recalled.is_promised or not coalesce(worded.is_promised, false))
        and case
            when worded.seen_as is null then recalled.is_proven_lost
            else
                worded.seen_as = recalled.last_seen_as and recalled.last_seen_at is null
                and not {{ workaudit.differ('worded', 'recalled', ['since', 'available_at', 'attempt_id']) }}
        end
        and recalled.is_listed = (coalesce(worded.accepted_at, worded.later_accepted_at) is not null)
        {% for column in kept + ['accepted_at'] %}
            and (worded.{{ column }} is null or coalesce(worded.{{ column }} = recalled.{{ column }}, false))
        {% endfor %}
            as is_as_stored,
        recalled.confirmed_at is not null and recalled.verdict not in ('CONSERVED', 'UNVERIFIABLE')
        and coalesce(decided.in_force = 1 and decided.verdict = recalled.verdict, true)
        and recalled.resolved_at is null
        and not {{ workaudit.differ('decided', 'recalled', [
            'acknowledged_by', 'acknowledged_why', 'acknowledged_until'
        ]) }} as is_finding_as_decided,
        {% for column in ['attention', 'due_at', 'rows_seen'] %}
            recalled.{{ column }} as stored_{{ column }},
        {% endfor %}
        {% for column in of_memory %}
            coalesce(recalled.{{ column }}, false) as {{ column }},
        {% endfor %}
        coalesce(recalled.is_owed, false) as was_owed
    from worded
    full outer join recalled on {{ workaudit.same_id('worded', 'recalled') }} and worded.place = recalled.place
    left join decided on {{ workaudit.same_id('recalled', 'decided') }}
),

dated as (
    select {{ workaudit.small('timeline') }}
        joined.*,
        timeline.cutoff_at,
        timeline.last_place,
        timeline.part = 'read' as is_read,
        timeline.part = 'read' and timeline.last_place = 1 as is_only_snapshot,
        not timeline.has_new_rules and coalesce(joined.last_happened_at <= timeline.base_cutoff_at, true)
            as has_no_news,
        joined.seen_as = 'terminal' and {{ workaudit.ends_work('timeline.source', 'joined.outcome') }} as is_over,
        timeline.part = 'restated' as is_restated,
        {{ workaudit.due_at(
            'timeline.source', 'joined.task', 'joined.stated_due_at', 'joined.accepted_at', 'joined.first_available_at'
        ) }} as due_at
    from joined
    inner join timeline on joined.source_number = timeline.source_number and joined.place = timeline.place
),

attended as (
    select
        *,
        case
            when stated_attention is not null or due_at is not null then stated_attention
            when
                seen_as = 'queued'
                and {{ between('runnable_at', 'cutoff_at') }} > {{ workaudit.seconds_setting('starved_after_seconds') }}
                then 'starved'
            when
                seen_as = 'leased'
                and {{ between('since', 'cutoff_at') }} > {{ workaudit.seconds_setting('overdue_after_seconds') }}
                then 'overdue'
        end as attention,
        is_read and has_no_past and is_promised and case
            when seen_as in ({{ open }}) then coalesce(due_at >= cutoff_at, true)
            else is_over and is_only_snapshot
        end as looks_plain
    from dated
),

-- Of several snapshots, all from the id's first must show it alike. So it is with most of a backlog.
steady as (
    select source_number, namespace, work_id, min(first_place) as first_place
    from (
        select
            source_number, namespace, work_id, min(place) as first_place,
            looks_plain and min(place) + count(*) - 1 = last_place as is_plain_to_the_last
        from attended
        where last_place > 1
        group by
            work_id, namespace, source_number, last_place, looks_plain, seen_as, attention, accepted_at,
            first_available_at, due_at, {{ (shown + kept) | join(', ') }}
    ) as looks
    group by work_id, namespace, source_number
    having count(*) = 1 and {{ any_row('is_plain_to_the_last') }}
),

compared as (
    select
        attended.*,
        attended.looks_plain and (attended.is_only_snapshot or steady.work_id is not null) as is_plain,
        attended.place > steady.first_place as is_as_before
    from attended
    left join steady on {{ workaudit.same_id('attended', 'steady') }}
),

-- A finding's rows are stored again when this text changes.
summed_up as (
    select
        *,
        case
            when is_restated then stored_rows_seen
            when row_count > 0 and not coalesce(is_plain, false) then {{ workaudit.spelt_out(
                'row_count', 'attempt_id', 'worker_id',
                between(workaudit.epoch(), 'last_happened_at'),
                between(workaudit.epoch(), "case when seen_as <> 'leased' then lease_expires_at end"),
            ) }}
        end as rows_seen
    from compared
)

select
    source_number, namespace, work_id, place, seen_as, is_listed, attention, first_available_at, due_at, rows_seen,
    {% for column in shown + kept + of_rows + of_memory %}
        {{ column }},
    {% endfor %}
    case
        when is_plain then 'plain'
        when
            is_only_snapshot and is_as_stored and is_finding_as_decided and has_no_news
            and coalesce(rows_seen, '') = coalesce(stored_rows_seen, '')
            then 'standing'
    end as shortcut,
    case
        when is_over then was_owed
        when is_as_before then false
        else
            not coalesce(is_as_stored, false)
            or (attention is distinct from stored_attention) or (due_at is distinct from stored_due_at)
    end as is_new_state
from summed_up
