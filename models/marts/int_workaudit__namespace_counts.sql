-- Tallies last for one run. This keeps them for the sources that a later run leaves out.
-- The sweep reads this run's snapshots, so it waits for {{ ref('workaudit', 'hist_workaudit__snapshots') }}.
{{ config(
    materialized='incremental',
    incremental_strategy='append',
    full_refresh=false,
    contract={'enforced': false},
    post_hook='{{ workaudit.sweep_namespace_counts() }}'
) }}
{% set last_kept = '(select coalesce(max(audit_id), 0) from ' ~ this ~ ')' %}

with

tallies as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__tallies')) }}
),

cuts as (
    select * from {{ ref('workaudit', 'int_workaudit__cuts') }}
)

select
    cuts.audit_id,
    cuts.source,
    cuts.snapshot_id,
    tallies.namespace,
    {% for column, names in {
        'bucket': ['queued', 'leased', 'terminal'],
        'verdict': workaudit.finding_verdicts(),
    }.items() %}
        {% for name in names %}
            cast(sum(case when tallies.{{ column }} = '{{ name }}' then tallies.ids else 0 end) as bigint)
                as {{ name | lower }}_count,
        {% endfor %}
    {% endfor %}
    cast(sum(case when tallies.attention is not null then tallies.ids else 0 end) as bigint) as attention_count
from tallies
inner join cuts on tallies.audit_id = cuts.audit_id and tallies.cut_number = cuts.cut_number
where
    cuts.is_newest
    and tallies.verdict is not null
    and cuts.audit_id > {{ last_kept if is_incremental() else 0 }}
group by cuts.audit_id, cuts.source, cuts.snapshot_id, tallies.namespace
