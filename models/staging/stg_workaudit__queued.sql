{{ config(enabled=workaudit.reads_ledgers()) }}

{% for input in workaudit.inputs('queued', required=['snapshot_id', 'work_id']) %}
    select
        {{ workaudit.ledger_columns(input) }},
        {{ workaudit.column(input, 'attempt_id') }} as attempt_id,
        {{ workaudit.column(input, 'stranded') }} as stranded,
        {{ workaudit.column(input, 'enqueued_at', 'instant') }} as enqueued_at,
        {{ workaudit.column(input, 'available_at', 'instant') }} as available_at
    from {{ input.relation }} as evidence
    {{ 'union all' if not loop.last }}
{% endfor %}
