{# Oban's table oban_jobs. Its `worker` is the job's module. #}
{% macro preset_oban() %}
    {{ return({
        'kind': 'jobs',
        'known_by': ['id', 'state', 'queue', 'worker', 'inserted_at'],
        'columns': {'task': ['worker'], 'ended_at': ['completed_at', 'discarded_at', 'cancelled_at']},
        'values': {'queued': ['suspended']},
    }) }}
{% endmacro %}
