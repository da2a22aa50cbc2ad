{# River's table river_job. By default it keeps a finished job for at least a day. #}
{% macro preset_river() %}
    {{ return({
        'kind': 'jobs',
        'known_by': ['id', 'state', 'kind', 'max_attempts', 'finalized_at'],
        'columns': {'task': ['kind']},
        'settings': {'retention': '1d'},
    }) }}
{% endmacro %}
