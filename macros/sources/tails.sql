{# The logs that end where an export ended, each with its cutoff in seconds since 1970. #}
{% macro exported_logs(readings) %}
    {% set logs = [] %}
    {% set query %}
        select source_number, cast(floor({{ workaudit.seconds_between(workaudit.epoch(), 'cutoff_at') }}) as bigint)
        from {{ readings }}
        where is_last and is_log and not is_growing and flaw is null and cutoff_at is not null
    {% endset %}
    {% for number, seconds in (run_query(query) if workaudit.has_warehouse() else []) %}
        {% do logs.append({'number': number | int, 'cutoff': seconds | int, 'has_undated_rows': false}) %}
    {% endfor %}
    {{ return(logs) }}
{% endmacro %}


{# A query for what the audit before left unjudged, in each log that has rotated since. None if there is nothing. #}
{% macro rotated_tails() %}
    {% set readings = workaudit.whole(ref('workaudit', 'int_workaudit__readings')) %}
    {% set tails = workaudit.history_relation('tails') if workaudit.has_sources('events') else none %}
    {% set rows %}
        from {{ tails }} as tails
        inner join {{ readings }} as logs on tails.source = logs.source and tails.audit_id = logs.base_audit_id
        where logs.is_last and logs.first_row_at > tails.log_began_at
    {% endset %}
    {% if tails and run_query('select 1 ' ~ rows ~ ' limit 1') %}
        {{ return('select logs.source_number, tails.' ~ workaudit.event_columns() | join(', tails.') ~ rows) }}
    {% endif %}
    {{ return(none) }}
{% endmacro %}


{# The base's stay, in case this cutoff is audited again. #}
{% macro drop_old_tails() %}
    {% set readings = ref('workaudit', 'int_workaudit__readings') %}
    {% if workaudit.has_warehouse() and not workaudit.is_dry_run() and adapter.dispatch('can_delete', 'workaudit')() %}
        {% do adapter.dispatch('delete_rows', 'workaudit')(this, 'exists (select 1 from ' ~ readings ~ ' as logs'
            ~ ' where logs.source = kept.source and logs.flaw is null and logs.audit_id > kept.audit_id'
            ~ ' and coalesce(logs.base_audit_id, 0) <> kept.audit_id)') %}
    {% endif %}
{% endmacro %}
