{% set input = workaudit.input('snapshots', required=['snapshot_id', 'cutoff_at']) %}

select distinct
    coalesce({{ workaudit.column(input, 'snapshot_id') }}, '') as snapshot_id,
    coalesce({{ workaudit.column(input, 'source') }}, 'default') as source,
    {{ workaudit.column(input, 'cutoff_at', 'instant') }} as cutoff_at,
    {{ workaudit.column(input, 'watermark') }} as watermark,
    {{ workaudit.column(input, 'note') }} as note,
    coalesce({{ workaudit.column(input, 'max_skew_seconds', 'seconds') }}, 0) as max_skew_seconds,
    -- `workaudit load` says how many folders it had to leave out.
    coalesce({{ workaudit.column(input, 'unreadable_folders', 'count') }}, 0) as unreadable_folders,
    {% for ledger in workaudit.ledgers() %}
        {{ workaudit.column(input, ledger ~ '_read_at', 'instant') }} as {{ ledger }}_read_at,
        {{ workaudit.column(input, ledger ~ '_rows', 'count') }} as stated_{{ ledger }}_rows,
    {% endfor %}
    {{ workaudit.column(input, 'terminal_complete_since', 'instant') }} as terminal_complete_since
from {{ input.relation }} as evidence
