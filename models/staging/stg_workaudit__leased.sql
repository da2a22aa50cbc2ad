{{ config(enabled=workaudit.reads_ledgers()) }}

{% for input in workaudit.inputs('leased', required=['snapshot_id', 'work_id', 'lease_expires_at']) %}
    select
        {{ workaudit.ledger_columns(input) }},
        {{ workaudit.column(input, 'attempt_id') }} as attempt_id,
        {{ workaudit.column(input, 'worker_id') }} as worker_id,
        {{ workaudit.column(input, 'release') }} as release,
        {{ workaudit.column(input, 'leased_at', 'instant') }} as leased_at,
        {{ workaudit.column(input, 'lease_expires_at', 'instant') }} as lease_expires_at
    from {{ input.relation }} as evidence
    {{ 'union all' if not loop.last }}
{% endfor %}
