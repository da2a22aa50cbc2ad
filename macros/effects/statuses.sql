{# Each status of a call, with the other words that logs use for it. #}
{% macro call_statuses() %}
    {{ return({
        'completed': ['complete', 'success', 'succeeded', 'ok'],
        'error': ['failed', 'failure'],
        'timeout': ['timed_out'],
        'unknown': ['cancelled', 'canceled'],
        'running': [],
        'replayed': [],
        'no_effect': [],
        'refused': [],
    }) }}
{% endmacro %}
