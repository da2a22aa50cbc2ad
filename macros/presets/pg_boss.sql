{# pg-boss's table job. Before version 10 its headings had no underscores, which match all the same. #}
{% macro preset_pg_boss() %}
    {{ return({
        'kind': 'jobs',
        'known_by': ['id', 'name', 'state', 'retry_count', 'start_after', 'created_on'],
        'columns': {
            'task': ['name'],
            'queue': ['name'],
            'accepted_at': ['created_on'],
            'available_at': ['start_after'],
            'started_at': ['started_on'],
            'ended_at': ['completed_on'],
            'attempt_id': ['retry_count'],
        },
        'values': {'failed': ['expired']},
        'settings': {'retention': '12h'},
    }) }}
{% endmacro %}
