-- The events of each followed id of a log: its new rows, those that were kept, and the completion that is remembered.
{{ config(enabled=workaudit.has_sources('events')) }}
{% set described = ['release', 'lease_expires_at', 'available_at', 'authorized_by'] + workaudit.descriptions() %}
{% set columns = [
    'source_number', 'namespace', 'work_id', 'word', 'event', 'may_be_vague', 'occurred_at', 'attempt_id', 'worker_id'
] + described %}
{% set final = workaudit.outcomes_that_are('final') %}
{% set no_text, no_time = workaudit.null_as('text'), workaudit.null_as('instant') %}

with

logs as (
    select * from ({{ workaudit.judged_readings() }}) as readings
    where is_last and is_log
),

followed as (
    select source_number, namespace, work_id from {{ ref('workaudit', 'int_workaudit__ids') }}
    where is_followed
),

recalled as (
    select recalled.*, logs.has_new_completions, logs.has_new_reading
    from {{ ref('workaudit', 'int_workaudit__recalled') }} as recalled
    inner join logs on recalled.source_number = logs.source_number
),

new_rows as (
    select {{ workaudit.smaller('followed') }}
        events.*
    from {{ ref('workaudit', 'stg_workaudit__events') }} as events
    inner join followed on {{ workaudit.same_id('events', 'followed') }}
),

gathered as (
    select {{ columns | join(', ') }}, 'new' as origin
    from ({{ workaudit.with_meanings('new_rows') }}) as events

    union all
    select {{ 'events.' ~ columns | join(', events.') }}, case when events.is_outdated then 'outdated' else 'kept' end
    from ({{ workaudit.kept_events() }}) as events
    inner join followed on {{ workaudit.same_id('events', 'followed') }}
    inner join logs on events.source_number = logs.source_number

    {% for event, time, attempt, worker in [
        ('outcome', 'ended_at', 'ended_attempt_id', 'ended_worker_id'), ("'reopened'", 'reopened_at', no_text, no_text),
    ] %}
        union all
        select
            source_number, namespace, work_id, {{ no_text }}, {{ event }}, false,
            {{ time }}, {{ attempt }}, {{ worker }},
            {% for column in described %}{{ no_time if column.endswith('_at') else no_text }}, {% endfor %}
            case when has_new_reading then 'outdated' when has_new_completions then 'doubted' else 'remembered' end
        from recalled
        where bucket = 'terminal' and outcome in ({{ final }}) and {{ time }} is not null
    {% endfor %}
),

read_now as (
    select source_number, namespace, work_id, min(occurred_at) as first_row_at from gathered
    where origin in ('new', 'kept') and coalesce(event <> 'ignored', true)
    group by work_id, namespace, source_number
),

-- What was read under another mapping gives way to the rows that can be read again.
keyed as (
    select
        gathered.*,
        gathered.work_id = '' and coalesce(gathered.event = 'heartbeat', false) as is_of_worker
    from gathered
    left join read_now on {{ workaudit.same_id('gathered', 'read_now') }}
    where not coalesce(
        gathered.event = 'ignored'
        or (gathered.origin = 'outdated' and read_now.work_id is not null)
        or (gathered.origin = 'doubted' and read_now.first_row_at <= gathered.occurred_at)
        -- A remembered reopening only matters to older rows that are read again.
        or (gathered.event = 'reopened' and gathered.word is null and read_now.first_row_at > gathered.occurred_at),
        false
    )
),

-- Rows that agree in event, time and attempt are one event, written again, unless two workers completed the work.
-- A heartbeat with no id renews all that its worker holds, so only each worker's last for each queue matters.
events as (
    select
        source_number,
        namespace,
        work_id,
        event,
        attempt_id,
        is_of_worker,
        max(occurred_at) as occurred_at,
        max(word) as word,
        {{ workaudit.any_row('may_be_vague') }} as may_be_vague,
        max(worker_id) as worker_id,
        {% for column in described %}
            max({{ column }}) as {{ column }},
        {% endfor %}
        {{ workaudit.labels_of_rows() }} as all_labels,
        {{ workaudit.any_row("origin in ('kept', 'outdated')") }} as is_kept
    from keyed
    group by
        work_id, namespace, source_number, event, attempt_id, is_of_worker,
        case when not is_of_worker then occurred_at end,
        case when is_of_worker or event in ({{ final }}) then worker_id end,
        case when is_of_worker then queue end
)

select events.*, recalled.accepted_at as known_accepted_at
from events
left join recalled on {{ workaudit.same_id('events', 'recalled') }}
