{# The entries of a BullMQ queue's event stream. A job that waits is told so again when its delay or its children end. #}
{% macro preset_bullmq() %}
    {{ return({
        'kind': 'events',
        'known_by': ['event', 'jobId', 'prev'],
        'columns': {'work_id': ['jobId'], 'occurred_at': ['timestamp'], 'task': ['name'], 'available_at': ['delay']},
        'epochs': {'occurred_at': 'milliseconds', 'available_at': 'milliseconds'},
        'values': {
            'accepted': ['added'],
            'enqueued': ['waiting', 'delayed', 'waiting-children'],
            'cancelled': ['removed'],
            'ignored': ['drained', 'cleaned', 'paused', 'resumed', 'duplicated', 'deduplicated', 'debounced', 'retries-exhausted'],
        },
        'when': [
            ['heartbeat', {'event': ['waiting'], 'prev': ['delayed', 'waiting-children']}],
            ['reopened', {'event': ['waiting'], 'prev': ['completed']}],
            ['ignored', {'event': ['removed'], 'prev': ['completed', 'failed']}],
        ],
    }) }}
{% endmacro %}
