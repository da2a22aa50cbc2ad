{{ config(enabled=workaudit.has_sources('jobs')) }}
{% set times = [
    'accepted_at', 'updated_at', 'heartbeat_at', 'started_at', 'ended_at', 'lease_expires_at', 'available_at'
] %}

{% for source in workaudit.sources('jobs') %}
    {% for table in [source.table, source.accepted] + source.ended if table %}
        {% set input = workaudit.mapped(table) %}
        select
            {{ workaudit.identifying_columns(source, input) }},
            cast('{{ {'jobs': 'job', 'accepted': 'promise', 'ended': 'ending'}[table.kind] }}'
                as {{ workaudit.sql_type('text') }}) as role,
            {{ workaudit.meaning_of(source, workaudit.column(input, 'status'))
                if table.kind == 'jobs'
                else workaudit.as_text(workaudit.literal(table.outcome) if table.get('outcome') else 'null') }}
                as status,
            -- Some queues delete a job's row when it ends. `values` can say what that means.
            cast({{ workaudit.literal(source.words.deleted) if 'deleted' in source.words else 'null' }}
                as {{ workaudit.sql_type('text') }}) as status_if_deleted,
            {% for name in times %}
                {{ workaudit.column(input, name, 'instant') }} as {{ name }},
            {% endfor %}
            {{ workaudit.column(input, 'attempt_id') }} as attempt_id,
            {{ workaudit.column(input, 'worker_id') }} as worker_id,
            {{ workaudit.column(input, 'release') }} as release,
            {{ workaudit.authorizer(source, input) }} as authorized_by,
            {{ workaudit.version_columns(input) }}
        from {{ input.relation }} as jobs
        {{ 'union all' if not loop.last }}
    {% endfor %}
    {{ 'union all' if not loop.last }}
{% endfor %}
