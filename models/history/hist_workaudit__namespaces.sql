-- Counts by namespace: the ids that a snapshot lists, and all that are owed. A log counts all that it ever held.
{% set no_text, no_time = workaudit.null_as('text'), workaudit.null_as('instant') %}
{% set worrying = workaudit.outcomes_that_are('needs_attention') %}

with

timeline as (
    select * from {{ ref('workaudit', 'int_workaudit__timeline') }}
),

simple as (
    select
        source_number, namespace, first_place, last_place, is_known, is_simple, outcome,
        count(*) as ids,
        min(accepted_at) as accepted_at
    from {{ ref('workaudit', 'int_workaudit__ids') }}
    where not is_followed
    group by source_number, namespace, first_place, last_place, is_known, is_simple, outcome
),

-- Each row counts `ids` ids. Those with no verdict were left out.
tallies as (
    select {{ workaudit.small('timeline') }}
        timeline.revision,
        simple.namespace,
        case when simple.is_simple then 'CONSERVED' else 'UNVERIFIABLE' end as verdict,
        case when simple.is_simple then 'terminal' end as bucket,
        simple.is_simple and simple.outcome in ({{ worrying }}) as needs_attention,
        {{ no_text }} as state,
        {{ no_time }} as opened_at,
        case when simple.is_simple then simple.accepted_at end as listed_since,
        simple.ids
    from simple
    inner join timeline on simple.source_number = timeline.source_number and simple.first_place <= timeline.place
    where
        case
            when timeline.is_log then timeline.part = 'late' or (timeline.part = 'read' and not simple.is_known)
            else timeline.place <= simple.last_place
        end

    union all
    select
        revision, namespace, verdict, bucket,
        attention is not null and (not is_log or not is_settled or is_new_ending),
        case
            when is_acknowledged then 'acknowledged'
            when confirmed_at is not null and is_finding then 'open'
            when is_finding then 'pending'
        end,
        opened_at,
        case when is_settled then accepted_at end,
        1
    from {{ ref('workaudit', 'int_workaudit__judged') }}
    where
        case
            when is_finding then is_owed
            else part <> 'restated' and (is_owed or has_rows or (is_log and is_settled))
        end

    {% if workaudit.has_sources('events') %}
        -- A log's ids that had ended, less those that are judged again.
        union all
        select
            timeline.revision, ended.namespace, 'CONSERVED', 'terminal', false,
            {{ no_text }}, {{ no_time }}, {{ no_time }}, ended.ids
        from (
            select revisions.source_number, endings.namespace, endings.ids
            from (
                select revision, namespace, count(*) as ids from {{ workaudit.stored('endings') }} as stored
                where not replaces
                group by revision, namespace
            ) as endings
            inner join {{ ref('workaudit', 'int_workaudit__revisions') }} as revisions
                on endings.revision = revisions.revision
            union all
            select source_number, namespace, -count(*) from {{ ref('workaudit', 'int_workaudit__recalled') }}
            where has_ending
            group by source_number, namespace
        ) as ended
        inner join timeline on ended.source_number = timeline.source_number
        where timeline.is_log and timeline.part = 'read'
    {% endif %}
),

counts as (
    select
        revision,
        namespace,
        {% set conditions = {
            'queued': "bucket = 'queued'", 'leased': "bucket = 'leased'", 'terminal': "bucket = 'terminal'",
            'attention': 'needs_attention', 'open': "state = 'open'",
            'failing': "state = 'open' and verdict <> 'UNVERIFIABLE'",
            'pending': "state = 'pending'", 'acknowledged': "state = 'acknowledged'",
            'left_out': 'verdict is null',
        } %}
        {% for name in workaudit.stored_counts() %}
            {% set is_counted = conditions.get(name[:-6], "verdict = '" ~ name[:-6] | upper ~ "'") %}
            cast(sum(case when {{ is_counted }} then ids else 0 end) as bigint) as {{ name }},
        {% endfor %}
        min(case when state = 'open' then opened_at end) as oldest_open_at,
        min(listed_since) as listed_since
    from tallies
    group by revision, namespace
    having sum(ids) > 0
),

summed as (
    select
        revision,
        namespace,
        {% for name in workaudit.stored_counts() %}
            cast(sum({{ name }}) as bigint) as {{ name }},
        {% endfor %}
        min(oldest_open_at) as oldest_open_at,
        min(listed_since) as listed_since
    from (
        select * from counts
        -- A restated snapshot has the conserved work that it had before.
        union all
        select
            timeline.revision,
            stored.namespace,
            {% for name in workaudit.stored_counts() %}
                {{ 'stored.' ~ name if name[:-6] in ['queued', 'leased', 'terminal', 'attention'] else 0 }},
            {% endfor %}
            {{ no_time }},
            stored.listed_since
        from {{ workaudit.stored('namespaces') }} as stored
        inner join timeline on stored.revision = timeline.base_revision
        where timeline.part = 'restated'
    ) as parts
    group by revision, namespace
)

select * from summed
{{ workaudit.unless_stored('namespaces') }}
