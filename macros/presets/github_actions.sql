{# Workflow runs, from GitHub's API or `gh run list --json`. A run that someone starts again is new work. #}
{% macro preset_github_actions() %}
    {{ return({
        'kind': 'jobs',
        'known_by': ['conclusion', 'created_at'],
        'columns': {
            'work_id': ['id', 'databaseId'],
            'status': ['conclusion', 'status'],
            'task': ['workflowName', 'name'],
            'accepted_at': ['run_started_at', 'startedAt', 'created_at'],
            'attempt_id': ['run_attempt', 'attempt'],
        },
        'values': {
            'queued': ['requested'],
            'completed': ['skipped', 'neutral'],
            'failed': ['startup_failure', 'stale', 'action_required'],
        },
        'settings': {'lease': '6h', 'reuse_after': 0},
    }) }}
{% endmacro %}
