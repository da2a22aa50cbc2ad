-- Each id that has ended, unless that ending is known already.
{% set columns = workaudit.history_columns('endings') %}

with

forgotten as (
    select source, max(last_accepted_at) as counted_through from {{ workaudit.stored('days') }} as days
    group by source
),

timeline as (
    select timeline.source, timeline.source_number, timeline.place, timeline.revision, forgotten.counted_through
    from {{ ref('workaudit', 'int_workaudit__timeline') }} as timeline
    left join forgotten on timeline.source = forgotten.source
),

-- Evidence may show again an id that a prune forgot, and whose day has counted it.
endings as (
    select {{ workaudit.small('timeline') }}
        {{ workaudit.select_list(columns, {
            'revision': 'timeline.revision',
            'replaces': 'false',
            'attention': 'case when ids.outcome in (' ~ workaudit.outcomes_that_are('needs_attention')
                ~ ') then ids.outcome end',
            'reopened_at': workaudit.null_as('instant'),
            'due_at': workaudit.due_at(
                'timeline.source', 'ids.task', 'ids.due_at', 'ids.accepted_at', 'ids.accepted_at'
            ),
            'is_counted': 'coalesce(ids.accepted_at <= timeline.counted_through, false)',
        }, 'ids') }}
    from {{ ref('workaudit', 'int_workaudit__ids') }} as ids
    inner join timeline on ids.source_number = timeline.source_number and ids.first_place = timeline.place
    where ids.is_simple and not ids.is_known

    union all
    select {{ workaudit.small('timeline') }}
        {{ workaudit.select_list(columns, {
            'replaces': 'judged.has_ending',
            'attempt_id': 'judged.ended_attempt_id',
            'worker_id': 'judged.ended_worker_id',
            'is_counted': 'not judged.is_remembered
                and coalesce(judged.accepted_at <= timeline.counted_through, false)',
        }, 'judged') }}
    from {{ ref('workaudit', 'int_workaudit__judged') }} as judged
    inner join timeline on judged.revision = timeline.revision
    where judged.is_new_ending
)

select * from endings
{{ workaudit.unless_stored('endings') }}
