{# Airflow's table task_instance. A task that is cleared runs again under its id. #}
{% macro preset_airflow() %}
    {{ return({
        'kind': 'jobs',
        'known_by': ['dag_id', 'run_id', 'task_id', 'state', 'queued_dttm'],
        'columns': {
            'work_id': ['dag_id', 'run_id', 'task_id', 'map_index'],
            'task': ['task_id'],
            'accepted_at': ['queued_dttm', 'updated_at', 'start_date'],
            'heartbeat_at': ['last_heartbeat_at'],
        },
        'values': {'queued': [none, 'restarting'], 'leased': ['shutdown'], 'completed': ['skipped'], 'cancelled': ['removed']},
        'settings': {'reuse_after': 0},
    }) }}
{% endmacro %}
