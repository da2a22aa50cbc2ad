{# A query: the newest coherent snapshot that history has of each source. #}
{% macro last_audited() -%}
    select *
    from (
        select *, row_number() over (partition by source order by cutoff_at desc, revision desc) as recency
        from ({{ workaudit.current_snapshots(workaudit.stored('snapshots')) }}) as snapshots
        where is_coherent and pruned is null
    ) as ranked
    where recency = 1
{%- endmacro %}


{# A query: each cutoff at which a log or a status table is judged, with the source's settings. #}
{% macro judged_readings() -%}
    select readings.*, timeline.place, timeline.part, timeline.revision, timeline.has_new_reading, timeline.has_new_completions
    from {{ ref('workaudit', 'int_workaudit__readings') }} as readings
    inner join {{ ref('workaudit', 'int_workaudit__timeline') }} as timeline on readings.snapshot_id = timeline.snapshot_id
    where timeline.part in ('late', 'read')
{%- endmacro %}


{# A query: the events that earlier audits kept, with the meaning that each has now. #}
{% macro kept_events() -%}
    select {{ workaudit.small('revisions, words') }}
        revisions.source_number,
        revisions.is_outdated,
        coalesce(words.event, kept.event) as event,
        coalesce(words.may_be_vague, false) as may_be_vague,
        {{ 'kept.' ~ workaudit.history_columns('events') | reject('eq', 'event') | join(', kept.') }}
        {%- for _ in workaudit.labels() %},
        {{ workaudit.null_as('text') }} as label_{{ loop.index }}
        {%- endfor %}
    from {{ workaudit.stored('events') }} as kept
    inner join {{ ref('workaudit', 'int_workaudit__revisions') }} as revisions on kept.revision = revisions.revision
    left join {{ ref('workaudit', 'int_workaudit__log_words') }} as words
        on revisions.source_number = words.source_number and kept.word = words.word
{%- endmacro %}


{# A query: these rows of stg_workaudit__events, with their meanings. #}
{% macro with_meanings(events) -%}
    select {{ workaudit.small('words') }}
        events.*,
        coalesce(words.event, events.word) as event,
        coalesce(words.may_be_vague, false) as may_be_vague
    from {{ events }} as events
    left join {{ ref('workaudit', 'int_workaudit__log_words') }} as words
        on events.source_number = words.source_number and events.word = words.word
{%- endmacro %}


{# Those of these columns that a log, or a status table, has. An aggregate of another would still cost its room. #}
{% macro columns_of_sources(kind, wanted) %}
    {% set names = [] if workaudit.is_running() else wanted | list %}
    {% for source in workaudit.sources(kind) %}
        {% for table in [source.table, source.accepted] + source.ended if table %}
            {% do names.extend(workaudit.mapped(table).columns) %}
        {% endfor %}
    {% endfor %}
    {{ return(wanted | select('in', names) | list) }}
{% endmacro %}
