{# GoodJob's table good_jobs, since version 4. It has no status: its times and its error tell that. #}
{% macro preset_good_job() %}
    {{ return({
        'kind': 'jobs',
        'known_by': ['id', 'active_job_id', 'performed_at', 'finished_at', 'error'],
        'columns': {
            'work_id': ['id'],
            'status': ['finished_at'],
            'started_at': ['performed_at'],
            'attempt_id': ['executions_count'],
            'worker_id': ['locked_by_id'],
        },
        'when': [
            ['dead_lettered', {'finished_at': true, 'error': true}],
            ['completed', {'finished_at': true}],
            ['leased', {'performed_at': true}],
            ['queued', {}],
        ],
    }) }}
{% endmacro %}
