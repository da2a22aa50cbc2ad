-- Cases last for one run. This keeps the newest for the sources that a later run leaves out.
with

cases as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__disjoint_union')) }}
),

cuts as (
    select * from {{ ref('workaudit', 'int_workaudit__cuts') }}
)

select
    cuts.audit_id,
    cuts.source,
    cuts.snapshot_id,
    cases.namespace,
    {% for column, names in {
        'bucket': ['queued', 'leased', 'terminal'],
        'verdict': workaudit.finding_verdicts(),
    }.items() %}
        {% for name in names %}
            cast(sum(case when cases.{{ column }} = '{{ name }}' then cases.ids else 0 end) as bigint)
                as {{ name | lower }}_count,
        {% endfor %}
    {% endfor %}
    cast(sum(case when cases.attention is not null then cases.ids else 0 end) as bigint) as attention_count
from cases
inner join cuts on cases.audit_id = cuts.audit_id and cases.cut_number = cuts.cut_number
where cuts.is_newest and cases.verdict is not null
group by cuts.audit_id, cuts.source, cuts.snapshot_id, cases.namespace
