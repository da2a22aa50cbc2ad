-- The state of each id that is open or wrong, where it has changed, and a last row once it is neither.
{% set columns = workaudit.history_columns('owed') %}
{% set of_plain_work = [
    'namespace', 'work_id', 'attention', 'task', 'queue', 'parent_id', 'labels', 'retention_seconds', 'runs_unseen',
    'accepted_at', 'is_promised', 'is_listed', 'first_available_at', 'stated_due_at', 'due_at', 'since', 'available_at',
    'attempt_id', 'worker_id', 'release', 'had_incident',
] %}
{% set stated = {} %}
{% for column in of_plain_work %}{% do stated.update({column: 'sightings.' ~ column}) %}{% endfor %}

with

states as (
    select
        {{ workaudit.select_list(columns, {
            'replaces': 'judged.has_state
                or row_number() over (partition by source_number, namespace, work_id order by place) > 1',
        }, 'judged') }}
    from {{ ref('workaudit', 'int_workaudit__judged') }} as judged
    where judged.is_new_state

    union all
    select {{ workaudit.small('timeline') }}
        {{ workaudit.select_list(columns, dict(
            stated,
            revision='timeline.revision',
            replaces='sightings.has_state',
            is_owed='true',
            verdict="'CONSERVED'",
            reason="case when sightings.seen_as = 'leased' then 'valid_lease' else 'in_queue' end",
            bucket="case when sightings.seen_as = 'leased' then 'leased' else 'queued' end",
            last_seen_as='sightings.seen_as',
            was_listed_while_silent='false',
            is_proven_lost='false',
            is_acknowledged='false',
        )) }}
    from {{ ref('workaudit', 'int_workaudit__sightings') }} as sightings
    inner join {{ ref('workaudit', 'int_workaudit__timeline') }} as timeline
        on sightings.source_number = timeline.source_number and sightings.place = timeline.place
    where sightings.is_plain and not sightings.is_as_stored
)

select * from states
{{ workaudit.unless_stored('owed') }}
