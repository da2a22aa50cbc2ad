{# A Celery worker's log at the level INFO. It has no line for a start, so a task is held from when it is received. #}
{% macro preset_celery() %}
    {% set prefix = '\\[(?P<asctime>\\d{4}-[\\d-]+ [\\d:,]+): \\w+/[^\\]]+\\] ' %}
    {% set task = '(?P<name>[^ \\[]+)\\[(?P<id>[^\\]]+)\\]' %}
    {% set wait = '(?:: Retry (?:in|at) |\\s+ETA:\\s*\\[)(?P<wait>\\d{4}-[\\d-]+[ T][\\d:.+-]*\\d|[\\d.]+)' %}
    {{ return({
        'kind': 'events',
        'columns': {'work_id': ['id'], 'event': ['verb'], 'occurred_at': ['asctime'], 'task': ['name']},
        'values': {
            'started': ['received'],
            'failed': ['raised', 'INTERNAL ERROR', 'reject requeue=False', 'Hard time limit'],
            'retried': ['reject requeue=True'],
            'cancelled': ['Discarding revoked task', 'Terminating', 'ignored'],
        },
        'wait': 'wait',
        'blind_without': ['received', 'Received', 'succeeded'],
        'lines': {
            'pattern': [
                prefix ~ 'Task ' ~ task ~ ' (?P<verb>INTERNAL ERROR|reject requeue=\\w+|\\w+)(?:,?' ~ wait ~ ')?',
                prefix ~ '(?P<verb>Received|Discarding revoked task|Hard time limit)(?: task:|:| .* exceeded for) '
                ~ task ~ '(?:' ~ wait ~ ')?',
                prefix ~ '(?P<verb>Terminating) (?P<id>[^ ]+) \\(',
            ],
            'ignore': [prefix, '^[\\w.]+(Error|Exception|Retry|Exceeded): '],
        },
    }) }}
{% endmacro %}
