-- Tallies last for one run. This keeps the newest for the sources that a later run leaves out.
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
where cuts.is_newest and tallies.verdict is not null
group by cuts.audit_id, cuts.source, cuts.snapshot_id, tallies.namespace
