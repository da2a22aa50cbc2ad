-- Each word that a log has for an event, what it means, and when it occurs.
-- depends_on: {{ ref('workaudit', 'hist_workaudit__steps') }}
{{ config(enabled=workaudit.has_sources('events')) }}
{% set no_time = workaudit.null_as('instant') %}

with

logs as (
    select
        sources.source_number,
        sources.source,
        lasts.newest_row_at,
        case when lasts.completions = sources.completions then lasts.completion_word end as completion_word
    from {{ ref('workaudit', 'stg_workaudit__sources') }} as sources
    left join ({{ workaudit.last_audited() }}) as lasts on sources.source = lasts.source
    where sources.is_log
),

counted as (
    select {{ workaudit.small('logs') }}
        events.source_number,
        events.word,
        count(*) as row_count,
        min(events.occurred_at) as first_row_at,
        min(case when coalesce(events.occurred_at > logs.newest_row_at, true) then events.occurred_at end)
            as first_new_row_at,
        max(events.occurred_at) as newest_row_at,
        max(events.loaded_at) as loaded_at
    from {{ ref('workaudit', 'stg_workaudit__events') }} as events
    inner join logs on events.source_number = logs.source_number
    group by events.source_number, events.word

    -- The events that were kept mean what the mapping says today.
    union all
    select distinct logs.source_number, kept.word, 0, {{ no_time }}, {{ no_time }}, {{ no_time }}, {{ no_time }}
    from {{ workaudit.stored('events') }} as kept
    inner join {{ workaudit.stored('snapshots') }} as snapshots on kept.revision = snapshots.revision
    inner join logs on snapshots.source = logs.source
    where kept.word is not null
),

words as (
    select
        source_number,
        word,
        sum(row_count) as row_count,
        min(first_row_at) as first_row_at,
        min(first_new_row_at) as first_new_row_at,
        max(newest_row_at) as newest_row_at,
        max(loaded_at) as loaded_at,
        {{ workaudit.plain_word('word') }} as plain_word
    from counted
    group by source_number, word
),

meant as (
    select
        *,
        case source_number
            {% for source in workaudit.sources('events') %}
                when {{ source.number }} then {{ workaudit.meaning_of(source, 'word') }}
            {% endfor %}
        end as meaning,
        case source_number
            {% for source in workaudit.sources('events') %}
                when {{ source.number }}
                    then plain_word in ({{ workaudit.literals(workaudit.vague_words(source) or ['']) }})
            {% endfor %}
        end as may_be_vague
    from words
),

-- Beside another word for a completion, `finished` may mark a step, or any ending.
compared as (
    select
        meant.*,
        meant.meaning = 'completed' and meant.may_be_vague and (
            meant.plain_word <> logs.completion_word
            or min(meant.plain_word) over (partition by meant.source_number, meant.meaning)
            <> max(meant.plain_word) over (partition by meant.source_number, meant.meaning)
        ) as is_vague
    from meant
    inner join logs on meant.source_number = logs.source_number
)

-- As it is spelt, the policy would take a vague word for a completion again.
select *, case when is_vague then plain_word || '?' else meaning end as event
from compared
