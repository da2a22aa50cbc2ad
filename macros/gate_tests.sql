{# A test's rows of the gate. dbt would print only how many there are, so this prints what they say. #}
{% macro gate_rows(condition) %}
    {% set query = 'select * from ' ~ ref('workaudit', 'workaudit__gate') ~ ' where ' ~ condition %}
    {% if workaudit.is_dry_run() %}
        {{ return(query ~ ' limit 0') }}
    {% elif workaudit.is_running() and flags.WHICH in ['build', 'test', 'retry'] %}
        {% for row in workaudit.rows_of(query ~ ' order by occurrences desc, source, reason limit 20') %}
            {% set state = '' if row.fails_job else 'attention: ' if row.verdict == 'CONSERVED' else 'pending: ' %}
            {{ log(workaudit.printable(
                'workaudit: ' ~ state ~ ('source ' ~ row.source ~ ': ' if row.source is not none else '')
                ~ ('' if row.verdict == 'CONSERVED' else row.verdict ~ ' ')
                ~ row.reason ~ (' (' ~ row.detail ~ ')' if row.detail is not none else '')
                ~ (', ' ~ row.occurrences ~ ' id(s): ' ~ row.first_ids if row.first_ids is not none else '')
                ~ (', ...' if row.first_ids is not none and row.occurrences > 5 else '')
                ~ ('. Next: ' ~ row.next_step if row.next_step else '')
            ), info=true) }}
        {% endfor %}
    {% endif %}
    {{ return(query) }}
{% endmacro %}
