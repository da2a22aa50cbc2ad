{{ config(enabled=workaudit.has_sources('events')) }}

{% for source in workaudit.sources('events') %}
    {% set input = workaudit.mapped(source.table) %}
    select
        {{ workaudit.identifying_columns(source, input) }},
        {{ workaudit.column(input, 'event') }} as word,
        {% for name in ['occurred_at', 'lease_expires_at', 'available_at', 'loaded_at'] %}
            {{ workaudit.column(input, name, 'instant') }} as {{ name }},
        {% endfor %}
        {% for name in ['attempt_id', 'worker_id', 'release'] %}
            {{ workaudit.column(input, name) }} as {{ name }},
        {% endfor %}
        {{ workaudit.authorizer(source, input) }} as authorized_by
    from {{ input.relation }} as events
    {{ 'union all' if not loop.last }}
{% endfor %}
