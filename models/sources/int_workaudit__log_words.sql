-- Each word that a log has for an event, what it means, and when it occurs.
-- depends_on: {{ ref('workaudit', 'hist_workaudit__steps') }}
{{ config(enabled=workaudit.has_sources('events')) }}

with

words as (
    select
        source_number,
        word,
        count(*) as row_count,
        count(occurred_at) as dated_rows,
        min(occurred_at) as first_row_at,
        max(occurred_at) as newest_row_at,
        max(loaded_at) as loaded_at,
        count(case when has_details then 1 end) as details
    from ({{ workaudit.event_outlines() }}) as events
    group by source_number, word
),

meant as (
    select
        *,
        {{ workaudit.plain_word('word') }} as plain_word,
        case source_number
            {% for source in workaudit.sources('events') %}
                when {{ source.number }} then {{ workaudit.meaning_of(source, 'word', {}) }}
            {% endfor %}
        end as meaning
    from words
),

compared as (
    select
        *,
        meaning = 'completed'
        and min(plain_word) over (partition by source_number, meaning)
        <> max(plain_word) over (partition by source_number, meaning)
        and case source_number
            {% for source in workaudit.sources('events') %}
                when {{ source.number }} then plain_word in ({{ workaudit.literals(workaudit.vague_words(source) or ['']) }})
            {% endfor %}
        end as is_vague
    from meant
)

-- As it is spelt, the claims would take a vague word for a completion again.
select *, case when is_vague then plain_word || '?' else meaning end as event
from compared
