{{ config(enabled=workaudit.reads_ledgers()) }}

{% for input in workaudit.inputs('accepted', required=['snapshot_id', 'work_id', 'accepted_at']) %}
    select
        {{ workaudit.ledger_columns(input) }},
        {{ workaudit.column(input, 'accepted_at', 'instant') }} as accepted_at,
        coalesce({{ workaudit.column(input, 'acknowledged', 'boolean') }}, true) as acknowledged
    from {{ input.relation }} as evidence
    {{ 'union all' if not loop.last }}
{% endfor %}
