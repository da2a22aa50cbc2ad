{# The logs that end where an export ended, each with its cutoff in seconds since 1970. #}
{% macro exported_logs(readings) %}
    {% set logs = [] %}
    {% set query %}
        select source_number, cast(floor({{ workaudit.seconds_between(workaudit.epoch(), 'cutoff_at') }}) as bigint)
        from ({{ workaudit.export_readings(readings) }}) as logs
    {% endset %}
    {% for number, seconds in (run_query(query) if workaudit.has_warehouse() else []) %}
        {% do logs.append({'number': number | int, 'cutoff': seconds | int, 'has_undated_rows': false}) %}
    {% endfor %}
    {{ return(logs) }}
{% endmacro %}


{% macro export_readings(readings) -%}
    select * from {{ readings }}
    where is_last and is_log and not is_growing and flaw is null and cutoff_at is not null
{%- endmacro %}


{# Labels are left out, since the next audit may have others. #}
{% macro tail_columns() %}
    {% set labels = (workaudit.descriptions() | list)[2:] %}
    {{ return(workaudit.event_columns() | reject('in', labels) | list) }}
{% endmacro %}


{# For each log, the audit of its last earlier cutoff, and whether the log has rotated since. #}
{% macro tails_before(tails) -%}
    select source_number, source, audit_id, has_rotated
    from (
        select
            logs.source_number,
            logs.source,
            marks.audit_id,
            logs.first_row_at > marks.log_began_at as has_rotated,
            row_number() over (partition by logs.source order by marks.cutoff_at desc, marks.audit_id desc) as recency
        from {{ tails }} as marks
        inner join ({{ workaudit.export_readings(workaudit.whole(ref('workaudit', 'int_workaudit__readings'))) }}) as logs
            on marks.source = logs.source and marks.cutoff_at < logs.cutoff_at
        where marks.work_id is null
    ) as earlier
    where recency = 1
{%- endmacro %}


{# A query for the events that those audits left unjudged, where a log has rotated. None if no log has. #}
{% macro rotated_tails() %}
    {% set tails = workaudit.history_relation('tails') if workaudit.has_sources('events') else none %}
    {% set rotated = '(select * from (' ~ workaudit.tails_before(tails) ~ ') as earlier where has_rotated) as rotated' %}
    {% set query %}
        select
            rotated.source_number
            {%- for column in workaudit.event_columns() %},
            {{ 'tails.' ~ column if column in workaudit.tail_columns() else workaudit.null_as('text') }}
            {%- endfor %}
        from {{ tails }} as tails
        inner join {{ rotated }} on tails.source = rotated.source and tails.audit_id = rotated.audit_id
        where tails.work_id is not null
    {% endset %}
    {{ return(query if tails and run_query('select 1 from ' ~ rotated) else none) }}
{% endmacro %}


{# The last earlier tail stays, in case this cutoff is audited again. #}
{% macro drop_old_tails() %}
    {% set readings = ref('workaudit', 'int_workaudit__readings') %}
    {% set is_old %}
        exists (
            select 1 from ({{ workaudit.export_readings(readings) }}) as logs
            where logs.source = kept.source and logs.audit_id > kept.audit_id and logs.cutoff_at >= kept.cutoff_at
        )
        and not exists (
            select 1 from ({{ workaudit.tails_before(this) }}) as earlier
            where earlier.source = kept.source and earlier.audit_id = kept.audit_id
        )
    {% endset %}
    {% if adapter.dispatch('can_delete', 'workaudit')() %}
        {% do workaudit.delete_history('tails', is_old) %}
    {% endif %}
{% endmacro %}
