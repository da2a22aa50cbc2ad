-- What is remembered of each followed id: its last state, its last ending, or both.
{% set of_ending = {
    'outcome': 'outcome', 'ended_at': 'ended_at', 'ending_shown_at': 'stored_at', 'ended_attempt_id': 'attempt_id',
    'ended_worker_id': 'worker_id',
} %}
{% set of_ended_work = {
    'is_owed': 'false', 'verdict': "'CONSERVED'", 'reason': 'endings.outcome', 'bucket': "'terminal'",
    'last_seen_as': "'terminal'", 'is_promised': 'true', 'last_seen_at': 'endings.stored_at',
    'accepted_at': 'endings.accepted_at', 'task': 'endings.task', 'labels': 'endings.labels',
    'due_at': 'endings.due_at', 'reopened_at': 'endings.reopened_at', 'attention': 'endings.attention',
} %}
{% set is_unsettled = "(owed.is_owed or owed.verdict <> 'CONSERVED' or endings.revision is null)" %}

with

followed as (
    select source_number, namespace, work_id, is_known from {{ ref('workaudit', 'int_workaudit__ids') }}
    where is_followed
),

owed as (
    select owed.* from {{ workaudit.remembered('owed') }} as owed
    inner join followed on {{ workaudit.same_id('owed', 'followed') }}
),

endings as (
    select endings.* from {{ workaudit.remembered('endings') }} as endings
    inner join followed on {{ workaudit.same_id('endings', 'followed') }}
    where followed.is_known
)

select
    {% for column in ['source_number', 'namespace', 'work_id'] %}
        coalesce(owed.{{ column }}, endings.{{ column }}) as {{ column }},
    {% endfor %}
    {% for column in workaudit.state_columns() %}
        {% if column in of_ending %}
            case
                when {{ is_unsettled }} and coalesce(owed.revision >= endings.revision, true) then owed.{{ column }}
                else endings.{{ of_ending[column] }}
            end as {{ column }},
        {% elif column in of_ended_work %}
            case when {{ is_unsettled }} then owed.{{ column }} else {{ of_ended_work[column] }} end as {{ column }},
        {% else %}
            owed.{{ column }},
        {% endif %}
    {% endfor %}
    endings.heard_at,
    owed.revision is not null as has_state,
    endings.revision is not null as has_ending
from owed
full outer join endings on {{ workaudit.same_id('owed', 'endings') }}
