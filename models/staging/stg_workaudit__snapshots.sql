{{ config(enabled=workaudit.reads_ledgers()) }}

{% for input in workaudit.inputs('snapshots', required=['snapshot_id', 'cutoff_at']) %}
    select distinct
        coalesce({{ workaudit.column(input, 'snapshot_id') }}, '') as snapshot_id,
        coalesce({{ workaudit.column(input, 'source') }}, 'default') as source,
        {{ workaudit.column(input, 'cutoff_at', 'instant') }} as cutoff_at,
        {{ workaudit.column(input, 'watermark') }} as watermark,
        {{ workaudit.column(input, 'note') }} as note,
        coalesce({{ workaudit.column(input, 'max_skew_seconds', 'seconds') }}, 0) as max_skew_seconds,
        {{ workaudit.column(input, 'distrust') }} as distrust,
        {{ workaudit.column(input, 'blind_spot') }} as blind_spot,
        {{ workaudit.column(input, 'generation') }} as generation,
        {{ workaudit.column(input, 'kept_since', 'instant') }} as kept_since,
        coalesce({{ workaudit.column(input, 'runs_unseen', 'boolean') }}, false) as runs_unseen,
        coalesce({{ workaudit.column(input, 'reuse_after_seconds', 'seconds') }}, 86400) as reuse_after_seconds,
        -- `workaudit load` fills these two.
        coalesce({{ workaudit.column(input, 'job') }}, {{ workaudit.project_job() }}) as job,
        coalesce({{ workaudit.max_age_seconds() }}, {{ workaudit.column(input, 'max_age_seconds', 'seconds') }})
            as max_age_seconds,
        {% for ledger in workaudit.ledgers() %}
            {{ workaudit.column(input, ledger ~ '_read_at', 'instant') }} as {{ ledger }}_read_at,
            {{ workaudit.column(input, ledger ~ '_rows', 'count') }} as stated_{{ ledger }}_rows,
        {% endfor %}
        {{ workaudit.column(input, 'terminal_complete_since', 'instant') }} as terminal_complete_since
    from {{ input.relation }} as evidence
    {{ 'union all' if not loop.last }}
{% endfor %}
