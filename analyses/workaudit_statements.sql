{# What the command runs around the compiled models, as JSON. Under dbt, hooks and operations run the same macros. #}
{{ config(enabled=workaudit.is_for_the_command()) }}
{% for name in ['snapshots', 'endings', 'owed'] %}{% do ref('workaudit', 'hist_workaudit__' ~ name) %}{% endfor %}
{% if execute %}
    {% set before = [] %}
    {% for name in workaudit.history_tables() %}
        {% do before.extend(adapter.dispatch('create_table', 'workaudit')(workaudit.history_place(name), workaudit.no_history(name))) %}
    {% endfor %}
    {{ tojson({
        'format_version': workaudit.history_format_version(),
        'create': before,
        'sweep': workaudit.sweep(),
        'trim': workaudit.trimming(),
    }) }}
{% endif %}
