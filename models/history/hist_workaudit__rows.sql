-- The rows behind each change to a finding, and those with no id. Of an incoherent snapshot, only the ids are kept.
{% set columns = workaudit.history_columns('rows') %}

with

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
),

wanted as (
    select source_number, place, revision, namespace, work_id from {{ ref('workaudit', 'int_workaudit__judged') }}
    where is_new_state and is_finding and has_rows
),

kept as (
    select {{ workaudit.select_list(columns, {'revision': 'wanted.revision'}, 'evidence') }}
    from {{ ref('workaudit', 'int_workaudit__rows') }} as evidence
    inner join wanted on {{ workaudit.same_id('evidence', 'wanted') }} and evidence.place = wanted.place

    union all
    select {{ workaudit.small('timeline') }}
        {{ workaudit.select_list(columns, {'revision': 'timeline.revision'}, 'evidence') }}
    from {{ ref('workaudit', 'int_workaudit__rows') }} as evidence
    inner join timeline on evidence.source_number = timeline.source_number and evidence.place = timeline.place
    where evidence.work_id is null

    union all
    select {{ workaudit.small('timeline') }}
        {{ workaudit.select_list(columns, {
            'revision': 'timeline.revision', 'namespace': 'ids.namespace', 'work_id': 'ids.work_id',
            'counted_as': "'unjudged'",
        }) }}
    from {{ ref('workaudit', 'int_workaudit__ids') }} as ids
    inner join timeline on ids.source_number = timeline.source_number
    where ids.is_unjudged and timeline.is_newest
)

select * from kept
{{ workaudit.unless_stored('rows') }}
