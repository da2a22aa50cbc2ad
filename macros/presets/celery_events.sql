{# Celery's events, one JSON object for each, as `app.events.Receiver` hands them over. #}
{% macro preset_celery_events() %}
    {{ return({
        'kind': 'events',
        'known_by': ['type', 'uuid', 'timestamp', 'clock'],
        'columns': {
            'work_id': ['uuid'], 'event': ['type'], 'occurred_at': ['timestamp'], 'task': ['name'], 'available_at': ['eta'],
        },
        'epochs': {'occurred_at': 'seconds'},
        'values': {
            'enqueued': ['task-sent'],
            'heartbeat': ['task-received'],
            'retried': ['task-cancelled'],
            'failed': ['task-rejected'],
            'ignored': ['worker-online', 'worker-heartbeat', 'worker-offline'],
        },
        'when': [['retried', {'type': ['task-rejected'], 'requeue': ['true', 'True']}]],
    }) }}
{% endmacro %}
