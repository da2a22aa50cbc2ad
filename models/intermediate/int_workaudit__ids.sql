-- The one pass over all the evidence. It only asks which ids simply finished. Every other id is followed.
-- depends_on: {{ ref('workaudit', 'hist_workaudit__reads') }}
{% set between = workaudit.seconds_between %}
{% set no_time, no_text = workaudit.null_as('instant'), workaudit.null_as('text') %}
{% set outcomes = workaudit.outcomes('accepted') %}
{% set has_claims = workaudit.reads_ledgers() or workaudit.has_sources('jobs') %}
{% set labels = workaudit.descriptions()[4:] %}

with

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
),

sources as (
    select * from timeline
    where place = last_place
),

-- A resolved finding is owed nothing, but rows that speak of it need its past. Dropped events put other ids in doubt.
owed as (
    select source_number, namespace, work_id, is_owed or reason = 'events_dropped' as is_owed
    from {{ workaudit.remembered('owed') }} as owed
    where is_owed or verdict <> 'CONSERVED'
),

endings as (
    select * from {{ workaudit.remembered('endings') }} as endings
),

{% if has_claims %}
    {% set stated = workaudit.columns_of_ledgers(['task', 'due_at', 'attempt_id'])
        + workaudit.columns_of_sources('jobs', ['task', 'due_at', 'attempt_id', 'worker_id']) %}
    -- Each row has a mark, and an id has the marks of all its rows, as bits. Each outcome has a bit after these.
    {% set remembered, lapsed, irregular = 1, 2, 4 %}
    {% set marks_of_outcomes %}
        {% for outcome in outcomes %}
            when {{ workaudit.literal(outcome) }} then {{ irregular * 2 ** loop.index }}
        {% endfor %}
    {% endset %}
    -- Memory joins the rows by `union all`, so an ending that is listed again simply agrees with itself.
    listed_rows as (
        select {{ workaudit.shuffled_by('work_id', 'namespace', 'source_number') }}
            source_number, namespace, work_id, place, task, due_at, {{ labels | join(', ') }},
            case when counted_as = 'acceptance' then happened_at end as accepted_at,
            case when ledger = 'terminal' then happened_at end as ended_at,
            case when counted_as = 'expired_lease' then happened_at end as lapsed_lease_at,
            -- An outcome that states its attempt and one that does not are two claims.
            case when ledger = 'terminal' then coalesce(attempt_id, '') end as attempt_id,
            case when ledger = 'terminal' then worker_id end as worker_id,
            case counted_as
                when 'acceptance' then 0
                {{ marks_of_outcomes }}
                when 'expired_lease' then case when happened_at is null then {{ irregular }} else {{ lapsed }} end
                else {{ irregular }}
            end as mark
        from {{ ref('workaudit', 'int_workaudit__claims') }}

        union all
        select
            endings.source_number, endings.namespace, endings.work_id, null, {{ no_text }}, {{ no_time }},
            {% for _ in labels %}{{ no_text }}, {% endfor %}
            endings.accepted_at, coalesce(endings.ended_at, endings.stored_at), {{ no_time }},
            endings.attempt_id, endings.worker_id,
            {{ remembered }} + case
                when endings.ended_at > endings.stored_at then {{ irregular }}
                else case endings.outcome {{ marks_of_outcomes }} else {{ irregular }} end
            end
        from endings
        inner join sources on endings.source_number = sources.source_number
        where not sources.is_log

        union all
        select
            owed.source_number, owed.namespace, owed.work_id, case when owed.is_owed then 0 end,
            {{ no_text }}, {{ no_time }},
            {% for _ in labels %}{{ no_text }}, {% endfor %}
            {{ no_time }}, {{ no_time }}, {{ no_time }}, {{ no_text }}, {{ no_text }}, {{ irregular }}
        from owed
        inner join sources on owed.source_number = sources.source_number
        where not sources.is_log
        {{ workaudit.computed_once() }}
    ),

    -- Each aggregate here costs time and room for every id.
    listed_ids as (
        select
            source_number,
            namespace,
            work_id,
            min(place) as first_place,
            max(place) as last_place,
            {{ workaudit.bits_of_rows('mark') }} as marks,
            count(case when place is not null then accepted_at end) as acceptances,
            count(case when place is not null then ended_at end) as outcomes,
            max(accepted_at) as accepted_at,
            min(ended_at) as ended_at,
            {{ "nullif(min(attempt_id), '')" if 'attempt_id' in stated else no_text }} as attempt_id,
            {{ 'min(worker_id)' if 'worker_id' in stated else no_text }} as worker_id,
            -- A lease that lapsed before the ending was only a failed try.
            min(ended_at) = max(coalesce(ended_at, lapsed_lease_at))
            {% for column in ['attempt_id', 'worker_id'] if column in stated %}
                and coalesce(min({{ column }}) = max({{ column }}), true)
            {% endfor %}
                as has_one_ending,
            {{ 'max(task)' if 'task' in stated else no_text }} as task,
            {{ workaudit.labels_of_rows() }} as labels,
            {{ 'max(due_at)' if 'due_at' in stated else no_time }} as due_at
        from listed_rows
        -- The id comes first because an engine that sorts then rarely needs to compare the rest.
        group by work_id, namespace, source_number
    ),

    listed as (
        select
            *,
            case marks - mod(marks, {{ irregular }})
                {% for outcome in outcomes %}
                    when {{ irregular * 2 ** loop.index }} then {{ workaudit.literal(outcome) }}
                {% endfor %}
            end as outcome,
            mod(marks, {{ lapsed }}) = {{ remembered }} as is_known,
            mod(marks, {{ irregular }}) >= {{ lapsed }} as has_lapsed_lease,
            last_place - first_place + 1 as snapshots
        from listed_ids
        where first_place is not null
    ),
{% endif %}

{% if workaudit.has_sources('events') %}
    {% set stated = workaudit.columns_of_sources('events', ['task', 'due_at', 'attempt_id', 'worker_id']) %}
    {% set has_attempts, has_workers = 'attempt_id' in stated, 'worker_id' in stated %}
    {% set completer = 'case when stage = 4 then worker_id end' %}
    {% set completing_attempt = "case when stage = 4 then coalesce(attempt_id, '') end" %}
    {% set is_owed = -2 %}
    {% set described = [
        'source_number', 'namespace', 'work_id', 'event', 'occurred_at', 'attempt_id', 'worker_id', 'task', 'due_at'
    ] + labels %}
    readings as (
        {{ workaudit.judged_readings() }}
    ),

    logs as (
        select source_number from readings
        where is_last and is_log
    ),

    -- Rows near or after the last audit's cutoff were kept, and are news now.
    events as (
        select {{ described | join(', ') }}
        from ({{ workaudit.with_meanings(ref('workaudit', 'stg_workaudit__events')) }}) as events
        union all
        select {{ 'kept.' ~ described | join(', kept.') }}
        from ({{ workaudit.kept_events() }}) as kept
        inner join sources on kept.source_number = sources.source_number
        inner join readings on kept.source_number = readings.source_number and readings.is_last
        where
            not kept.is_outdated
            and (
                kept.work_id = ''
                or coalesce({{ between('kept.occurred_at', 'sources.base_cutoff_at') }} <= readings.late, true)
            )
    ),

    -- A completion that comes last settles all before it, but for stage 0. An open id needs no new row to be followed.
    staged_events as (
        select
            *,
            case
                when occurred_at is null or event is null then -1
                when event = 'accepted' then 1
                when event = 'enqueued' then 2
                when event = 'completed' then 4
                {% for event in ['reopened', 'stalled', 'abandoned', 'events_dropped'] + workaudit.outcomes('final') %}
                    when event = {{ workaudit.literal(event) }} then 0
                {% endfor %}
                else 3
            end as stage
        from events
        where coalesce(event <> 'ignored', true)
        union all
        select
            owed.source_number, owed.namespace, owed.work_id,
            {% for column in described[3:] %}{{ no_time if column.endswith('_at') else no_text }}, {% endfor %}
            {{ is_owed }}
        from owed
        inner join logs on owed.source_number = logs.source_number
        where owed.is_owed
        {{ workaudit.computed_once() }}
    ),

    logged_ids as (
        select
            source_number,
            namespace,
            work_id,
            min(occurred_at) as first_at,
            max(occurred_at) as last_at,
            min(case when stage = 1 then occurred_at end) as accepted_at,
            min(case when stage = 2 then occurred_at end) as enqueued_at,
            -- It is the last event only if nothing, not even a second completion, follows the first completion.
            min(case when stage = 4 then occurred_at end) as completed_at,
            min(stage) as least_stage,
            {{ ('nullif(max(' ~ completing_attempt ~ "), '')") if has_attempts else no_text }} as attempt_id,
            {{ ('min(' ~ completer ~ ')') if has_workers else no_text }} as worker_id,
            {% if has_attempts %}
                min({{ completing_attempt }}) <> max({{ completing_attempt }})
                or max({{ workaudit.as_whole_number('attempt_id') }})
                > {{ workaudit.as_whole_number('max(' ~ completing_attempt ~ ')') }}
            {% else %}
                false
            {% endif %}
                as has_rival_attempt,
            {{ ('coalesce(min(' ~ completer ~ ') <> max(' ~ completer ~ '), false)') if has_workers else 'false' }}
                as has_two_workers,
            {{ 'max(task)' if 'task' in stated else no_text }} as task,
            {{ workaudit.labels_of_rows() }} as labels,
            {{ 'max(due_at)' if 'due_at' in stated else no_time }} as due_at
        from staged_events
        group by work_id, namespace, source_number
    ),

    logged as (
        select {{ workaudit.small('readings') }}
            logged_ids.*,
            readings.place,
            readings.has_acceptances,
            endings.work_id is not null as is_known,
            logged_ids.work_id <> '' and logged_ids.least_stage >= 0 and not logged_ids.has_two_workers
            and owed.work_id is null
            and logged_ids.last_at <= readings.cutoff_at and 'completed' in ({{ workaudit.outcomes_that_are('final') }})
                as is_regular,
            logged_ids.completed_at = logged_ids.last_at and logged_ids.least_stage > 0
            and not coalesce(logged_ids.has_rival_attempt, false) as completed_last,
            -- Rows that are read again tell nothing new of work that has completed.
            endings.outcome = 'completed' and logged_ids.last_at <= endings.heard_at and case
                when logged_ids.completed_at is null then not readings.has_new_completions
                else
                    logged_ids.completed_at = coalesce(endings.ended_at, logged_ids.last_at)
                    and coalesce(logged_ids.attempt_id = endings.attempt_id, true)
                    and coalesce(logged_ids.worker_id = endings.worker_id, true)
            end as is_old_news
        from logged_ids
        inner join readings
            on
                logged_ids.source_number = readings.source_number
                and case
                    when logged_ids.least_stage = {{ is_owed }} then readings.is_last
                    when logged_ids.first_at <= readings.previous_cutoff_at then false
                    when logged_ids.first_at <= readings.cutoff_at then true
                    else readings.is_last and (logged_ids.first_at is null or not readings.is_cutoff_typed)
                end
        left join endings on {{ workaudit.same_id('logged_ids', 'endings') }}
        left join owed on {{ workaudit.same_id('logged_ids', 'owed') }}
    ),
{% endif %}

ids as (
    {% if has_claims %}
        select {{ workaudit.small('sources') }}
            listed.source_number, listed.namespace, listed.work_id, listed.first_place, listed.last_place,
            listed.is_known,
            coalesce(
                sources.part <> 'incoherent' and listed.work_id is not null and listed.has_one_ending
                and listed.outcome is not null and listed.accepted_at <= listed.ended_at
                and {{ workaudit.ends_work('sources.source', 'listed.outcome') }}
                and case
                    when listed.has_lapsed_lease and listed.outcomes < listed.snapshots then false
                    when listed.is_known then listed.outcomes <= listed.snapshots
                    else listed.outcomes = listed.snapshots and listed.acceptances = listed.snapshots
                end,
                false
            ) as is_simple,
            sources.part = 'incoherent' and listed.work_id is not null as is_unjudged,
            listed.outcome, listed.accepted_at, listed.ended_at, {{ no_time }} as heard_at,
            listed.attempt_id, listed.worker_id,
            listed.task, listed.labels, listed.due_at
        from listed
        inner join sources on listed.source_number = sources.source_number
    {% endif %}
    {{ 'union all' if has_claims and workaudit.has_sources('events') }}
    {% if workaudit.has_sources('events') %}
        select
            source_number, namespace, work_id, place as first_place, place as last_place, is_known,
            coalesce(
                is_regular
                and case
                    when is_known then is_old_news
                    else completed_last and (accepted_at is not null or not has_acceptances)
                end,
                false
            ) as is_simple,
            false as is_unjudged,
            cast('completed' as {{ workaudit.sql_type('text') }}) as outcome,
            coalesce(accepted_at, enqueued_at, first_at) as accepted_at, completed_at as ended_at, last_at as heard_at,
            attempt_id, worker_id, task, labels, due_at
        from logged
    {% endif %}
),

-- What is owed of a source with no rows in this run, and each break in the evidence, which stands for ids unknown.
unlisted as (
    select owed.source_number, owed.namespace, owed.work_id
    from owed
    inner join sources on owed.source_number = sources.source_number
    {% if workaudit.has_sources('events') %}
        left join logs on owed.source_number = logs.source_number
    {% endif %}
    where
        owed.is_owed and (sources.is_log or {{ 'false' if has_claims else 'true' }})
        and {{ 'logs.source_number is null' if workaudit.has_sources('events') else 'true' }}
    union all
    select source_number, 'default', break_id from timeline
    where break_reason is not null and part <> 'incoherent'
)

-- The empty text stands for no id, so that the later joins find those rows too. An unlisted id may have an ending.
select
    source_number, namespace, coalesce(work_id, '') as work_id, first_place, last_place, is_known, is_simple,
    is_unjudged,
    not is_simple and not is_unjudged as is_followed,
    outcome, accepted_at, ended_at, heard_at, attempt_id, worker_id, task, labels, due_at
from ids
union all
select
    source_number, namespace, work_id, 0, 0, true, false, false, true,
    {{ no_text }}, {{ no_time }}, {{ no_time }}, {{ no_time }},
    {{ no_text }}, {{ no_text }}, {{ no_text }}, {{ no_text }}, {{ no_time }}
from unlisted
