{# DBOS's table workflow_status. PENDING means that a process has the workflow, or had it when it died. #}
{% macro preset_dbos() %}
    {{ return({
        'kind': 'jobs',
        'known_by': ['workflow_uuid', 'status', 'executor_id', 'recovery_attempts'],
        'columns': {
            'work_id': ['workflow_uuid'],
            'task': ['name'],
            'attempt_id': ['recovery_attempts'],
            'worker_id': ['executor_id'],
            'available_at': ['delay_until_epoch_ms'],
            'accepted_at': ['created_at'],
            'updated_at': ['updated_at'],
            'started_at': ['started_at_epoch_ms'],
            'ended_at': ['completed_at'],
        },
        'epochs': {
            'available_at': 'milliseconds', 'accepted_at': 'milliseconds', 'updated_at': 'milliseconds',
            'started_at': 'milliseconds', 'ended_at': 'milliseconds',
        },
        'values': {
            'queued': ['SUSPENDED'],
            'leased': ['PENDING'],
            'dead_lettered': ['MAX_RECOVERY_ATTEMPTS_EXCEEDED', 'RETRIES_EXCEEDED'],
        },
    }) }}
{% endmacro %}
